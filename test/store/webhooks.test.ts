import { expect, it, onTestFinished } from 'vitest';
import { parseConfig } from '../../src/core/config/config.js';
import { Deliveries } from '../../src/core/store/deliveries.js';
import { EgressLog } from '../../src/core/store/egress-log.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { PubSub } from '../../src/core/store/pub-sub.js';
import { Metrics } from '../../src/core/telemetry/metrics.js';
import { Egress } from '../../src/worker/egress/egress.js';
import { SYSTEM_NETWORK_ACCESS } from '../../src/worker/egress/network-access.js';
import { WebhookSender } from '../../src/worker/webhooks/sender.js';
import { createBatch, endedBatch, numbered, postBatch } from '../support/batches.js';
import { problemOf } from '../support/client.js';
import { startReceiver } from '../support/webhook-receiver.js';
import { connectForTest, HELLO, startRig } from './rig.js';

const grant = (host: string) => `keys: { "*": { webhookHosts: ["${host}"] } }`;

/** Starts a worker's sender, with no worker around it. */
async function startSender(url: string, yaml: string) {
  const redis = await connectForTest(url);
  const config = parseConfig(yaml, 'config.yaml');
  const warnings: { outcome: string; reason: string }[] = [];
  const log = { warn: (fields) => warnings.push(fields) };
  const shared = { config: () => config, metrics: new Metrics(), log: log as never };
  const { dialler } = new Egress({
    ...shared,
    store: new EgressLog(redis),
    networkAccess: SYSTEM_NETWORK_ACCESS,
    readVariable: () => undefined,
  });
  const pubSub = new PubSub(await connectForTest(url), ['deliveries']);
  const sender = new WebhookSender({ ...shared, dialler, pubSub, deliveries: new Deliveries(redis) });
  const stop = () => sender.stop(AbortSignal.abort());
  onTestFinished(stop);
  return { warnings, stop, pending: async () => (await redis.keys('*deliver*')).length, redis };
}

it('reports an execution, a cancelled one and a batch, each once and as the API shows it', async () => {
  const { received, host, webhook } = await startReceiver();
  const { client, worker, url } = await startRig({ config: grant(host) });
  const { pending, redis } = await startSender(url, grant(host));

  const cancelled = await client.cancel((await client.submit({ ...HELLO, webhook })).id);
  const { id } = await client.submit({ ...HELLO, webhook, metadata: { note: 'é' } });
  const { attempt, print, finish } = await worker.start();
  expect(await worker.attempts.readInput(attempt)).not.toContain(webhook.secret);
  print('héllo');
  await finish();
  const batch = await createBatch(client, { ...numbered(1), webhook });
  await worker.run('');

  const expected = [cancelled, await client.get(id), await endedBatch(client, batch.id)].map((data) => ({
    id: `msg_${data.id}`,
    path: '/hook?a=1',
    event: { type: 'total' in data ? 'batch.ended' : 'execution.ended', timestamp: data.finishedAt, data },
  }));
  await expect.poll(pending).toBe(0);
  expect(received).toHaveLength(3);
  expect(received).toEqual(expect.arrayContaining(expected));
  expect(JSON.stringify(await redis.hgetall(redisKeys.execution(id)))).not.toContain(webhook.secret);
});

it('tries again under the same id, from another sender and after the record has expired, and follows no redirect', async () => {
  const { received, host, webhook } = await startReceiver([302, 500]);
  const { client, worker, url } = await startRig({ config: grant(host) });
  const first = await startSender(url, grant(host));
  const { id } = await client.submit({ ...HELLO, webhook, retentionMs: 1000 });
  await worker.run('out');
  await expect.poll(() => first.warnings.length).toBeGreaterThan(0);
  await first.stop();
  await expect.poll(async () => (await client.fetch(`/v1/executions/${id}`)).status).toBe(404);

  const second = await startSender(url, grant(host));
  await expect.poll(second.pending).toBe(0);
  expect(received.map((each) => [each.id, each.path, each.event.data.stdout])).toEqual(
    Array(3).fill([`msg_${id}`, '/hook?a=1', 'out']),
  );
  await expect.poll(() => second.redis.hgetall(redisKeys.usage)).toEqual({});
});

it('gives up at a 410, and after the last try', async () => {
  const { received, host, webhook } = await startReceiver([410, 503]);
  const { client, worker, url } = await startRig({ config: grant(host) });
  const redis = await connectForTest(url);
  for (const earlierTries of [0, 10]) {
    await client.submit({ ...HELLO, webhook });
    await redis.hset(redisKeys.delivery(await worker.run('')), 'tries', earlierTries);
    const { warnings, pending, stop } = await startSender(url, grant(host));
    await expect.poll(() => warnings.map(({ outcome }) => outcome)).toEqual(['given_up']);
    expect(await pending()).toBe(0);
    await stop();
  }
  expect(received).toHaveLength(2);
});

it('does not dial a granted name that has a private address, nor a host that has lost its grant', async () => {
  const { received, port, webhook } = await startReceiver();
  const named = `${grant(`hooks.test:${port}`)}\negress: { addresses: { hooks.test: [127.0.0.1] } }`;
  const { client, worker, url } = await startRig({ config: named });
  const { id } = await client.submit({ ...HELLO, webhook: { ...webhook, url: `http://hooks.test:${port}/` } });
  await worker.run('');
  for (const [yaml, reason] of [
    [named, 'the host has no public address'],
    ['', "its host is no longer in the key's webhookHosts"],
  ]) {
    const { warnings, stop } = await startSender(url, yaml);
    await expect.poll(() => warnings[0]?.reason).toBe(reason);
    await stop();
  }
  expect(received).toEqual([]);

  await client.fetch(`/v1/executions/${id}`, { method: 'DELETE' });
  expect(await (await connectForTest(url)).keys('*deliver*')).toEqual([]);
});

it('refuses a host that is not granted, with the lines that would grant it, and a secret or URL that is no good', async () => {
  const { client } = await startRig({ config: 'keys: { default: { hosts: [example.com] } }' });
  const webhook = { url: 'https://Example.com/hook', secret: `whsec_${'A'.repeat(32)}` };
  const remedy = 'keys: { "default": { webhookHosts: ["example.com:443"] } }';
  expect((await client.refusal({ ...HELLO, webhook }, 403)).detail).toContain(remedy);
  expect((await problemOf(await postBatch(client, { ...numbered(1), webhook }), 403)).detail).toContain(remedy);
  expect(() => parseConfig(remedy, 'config.yaml')).not.toThrow();
  for (const bad of [
    { secret: 'hunter2' },
    { secret: 'whsec_AAAA' },
    { url: 'file:///x' },
    { url: 'http://a:b@example.com' },
  ]) {
    const { detail } = await client.refusal({ ...HELLO, webhook: { ...webhook, ...bad } });
    expect(detail).toContain(`webhook.${Object.keys(bad)[0]}: must be`);
  }
});
