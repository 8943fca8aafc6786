import { execFile } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { Client, problemOf } from '../support/client.js';
import { deploy, until, useServer } from '../support/deployment.js';

const server = useServer();

async function newClient(name: string) {
  const { stdout } = await server.deployment.cli(['keys', 'create', name]);
  expect(stdout).toMatch(/^e2b_[0-9a-f]{40}\n$/);
  return new Client(server.service.url, stdout.trim());
}

// Those that take a sandbox's token are in test/e2b/lifecycle.test.ts.
it('wants a key on every route but the two probes', async () => {
  const { paths } = await (await fetch(`${server.service.url}/openapi.json`)).json();
  const routes = Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { security }]) => (security?.[0]?.accessToken ? [] : [[path, method]])),
  );
  expect(routes.length).toBeGreaterThan(8);
  for (const [path, method] of routes) {
    for (const headers of [{}, { authorization: 'Bearer wrong' }, { 'x-api-key': '' }] as Record<string, string>[]) {
      const response = await fetch(server.service.url + path, { method: method.toUpperCase(), headers });
      expect([path, response.status]).toEqual([path, ['/healthz', '/readyz'].includes(path) ? 200 : 401]);
    }
  }
});

it('takes the key in either header', async () => {
  for (const headers of [
    { 'x-api-key': server.client.key },
    { authorization: `bearer ${server.client.key}` },
  ] as Record<string, string>[]) {
    expect((await fetch(`${server.service.url}/v1/languages`, { headers })).status).toBe(200);
  }
});

it("shows a key none of another's executions", async () => {
  const other = await newClient('other');
  const { id } = await server.client.bash('echo mine');
  for (const [method, suffix] of [
    ['GET', ''],
    ['GET', '/events'],
    ['POST', '/cancel'],
    ['DELETE', ''],
  ]) {
    await problemOf(await other.fetch(`/v1/executions/${id}${suffix}`, { method }), 404);
  }
  expect((await other.json('/v1/executions')).executions).toEqual([]);
  expect((await server.client.get(id)).stdout).toBe('mine\n');
});

it('creates, lists and revokes, and stores no key', async () => {
  const cli = (args: string[]) => server.deployment.cli(args);
  const agent = await newClient('agent');
  const { id } = await agent.bash('true');
  expect((await cli(['keys', 'list'])).stdout).toMatch(/^NAME.*\nagent +key_\w+ .*\ndefault /);
  expect(await cli(['keys', 'create', 'agent'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already a key named "agent"'),
  });

  const redis = server.deployment.redis();
  const stored = JSON.stringify([await redis.hgetall('fumehood:keys'), await redis.hgetall('fumehood:key-owners')]);
  expect(stored).toContain('agent');
  for (const { key } of [agent, server.client]) expect(stored).not.toContain(key.slice(4));

  expect((await cli(['keys', 'revoke', 'agent'])).code).toBe(0);
  expect((await problemOf(await agent.fetch('/v1/languages'), 401)).detail).toContain('revoked');
  expect(await cli(['keys', 'revoke', 'agent'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no key named'),
  });
  await problemOf(await (await newClient('agent')).fetch(`/v1/executions/${id}`), 404);
});

describe('the default key', () => {
  it('is made and shown once, and each start ends with a curl line that works', async () => {
    const deployment = deploy({ env: { FUMEHOOD_API_KEY: '' } });
    for (const isFirst of [true, false]) {
      const service = await deployment.start('serve');
      const curl = await until('the curl line', () => /\n(curl .*)\n$/.exec(service.stderr)?.[1]);
      expect(JSON.parse((await promisify(execFile)('sh', ['-c', curl])).stdout).stdout).toBe('5050\n');
      const path = join(deployment.dir, 'api-key');
      expect(service.stderr.includes(readFileSync(path, 'utf8').trim())).toBe(isFirst);
      expect(statSync(path).mode & 0o777).toBe(0o600);
      await service.stop();
      expect(service.child.exitCode).toBe(0);
    }
  });

  it('is replaced by a new one, and stays revoked across a restart', async () => {
    const deployment = deploy();
    const statusOf = async (url: string, key: string) => (await new Client(url, key).fetch('/v1/executions')).status;
    await (await deployment.start('api')).stop();
    const second = await deployment.start('api', { FUMEHOOD_API_KEY: 'the-second-default-key' });
    expect([await statusOf(second.url, deployment.key), await statusOf(second.url, 'the-second-default-key')]).toEqual([
      401, 200,
    ]);

    await deployment.cli(['keys', 'revoke', 'default']);
    await second.stop();
    const third = await deployment.start('api', { FUMEHOOD_API_KEY: 'the-second-default-key' });
    await until('the warning', () => third.logs.some(({ msg }) => String(msg).includes('revoked')));
    expect(await statusOf(third.url, 'the-second-default-key')).toBe(401);
  });
});
