// A client that closes its sending side after its request gets the reply. One that hangs up cancels its call.
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { generateKey } from '../../../src/core/store/key-records.js';
import { BareHost } from '../../support/bare-host.js';
import { Client } from '../../support/client.js';
import { type Service, until } from '../../support/deployment.js';

const host = new BareHost();
const key = generateKey();
const BODY = JSON.stringify({ language: 'bash', code: ':' });
let api: Service;
let client: Client;

beforeAll(async () => {
  api = await host.startApi({ FUMEHOOD_API_KEY: key, FUMEHOOD_PREVIEW_DOMAIN: 'preview.test' });
  client = new Client(api.url, key);
  await until('the key', async () => (await client.fetch('/v1/executions')).ok);
});
afterAll(() => host.close());

const connectTo = (url: string) => connect({ host: '127.0.0.1', port: Number(new URL(url).port), allowHalfOpen: true });
const waitForQueued = () =>
  until('the execution', async () => (await client.json('/v1/executions?status=queued')).executions[0]);

it.each([
  ['url', '/v1/executions', 200],
  ['previewUrl', '/', 502],
  ['metricsUrl', '/metrics', 200],
] as const)('answers at its %s', async (urlField, path, status) => {
  const headers = `Host: 80-${'a'.repeat(24)}.preview.test\r\nX-API-Key: ${key}`;
  const reply = await text(connectTo(api[urlField]).end(`GET ${path} HTTP/1.1\r\n${headers}\r\n\r\n`));
  expect(reply).toMatch(new RegExp(`^HTTP/1.1 ${status} `));
});

describe.each(['1.0', '1.1'])('a waiting call in HTTP/%s', (version) => {
  const request = `POST /v1/executions HTTP/${version}\r\nHost: a\r\nX-API-Key: ${key}\r\nContent-Length: ${BODY.length}\r\n\r\n${BODY}`;

  it('goes on after a half-close, and gets its whole reply', async () => {
    const socket = connectTo(api.url).end(request);
    const { id } = await waitForQueued();
    // The api sends the reply's first byte early, to find out whether the caller is still there.
    await once(socket, 'readable');
    expect((await client.get(id)).status).toBe('queued');
    await client.cancel(id);
    const [head, body] = (await text(socket)).split('\r\n\r\n');
    expect(head).toMatch(/^HTTP\/1\.1 200 OK\r\n/);
    expect(JSON.parse(body)).toMatchObject({ id, status: 'cancelled' });
  });

  it('is cancelled when its caller hangs up', async () => {
    const socket = connectTo(api.url);
    socket.write(request);
    const { id } = await waitForQueued();
    socket.destroy();
    expect((await client.get(id, 20_000)).status).toBe('cancelled');
  });
});
