import { execSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { generateKey } from '../../../src/core/store/key-records.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { loadDefaultKey } from '../../../src/server/default-key.js';
import { readSettings } from '../../../src/server/settings.js';
import { bareHost } from '../../support/bare-host.js';
import { Client } from '../../support/client.js';
import { until } from '../../support/deployment.js';

const statusOf = async (url: string, key: string) => (await new Client(url, key).fetch('/v1/executions')).status;

it('is kept out of a log, which gives the command that prints it', async () => {
  const host = bareHost();
  const api = await host.startApi({ FUMEHOOD_DATA_DIR: join(host.dir, "it's data") });
  await until('the line about the key', () => api.stderr.includes('default API key'));
  expect(api.stderr + JSON.stringify(api.logs)).not.toMatch(/e2b_[0-9a-f]{40}/);
  const command = /^ +(cat .*)$/m.exec(api.stderr)?.[1] ?? '';
  const key = execSync(command, { encoding: 'utf8' }).trim();
  await expect.poll(() => statusOf(api.url, key)).toBe(200);
});

it('is shown on a terminal, at the start that made it', async () => {
  const settings = readSettings({ FUMEHOOD_DATA_DIR: bareHost().dataDir });
  const write = vi.fn();
  const stderr = vi.spyOn(process, 'stderr', 'get').mockReturnValue({ isTTY: true, write } as never);
  onTestFinished(() => stderr.mockRestore());
  const first = await loadDefaultKey(settings, createLog('silent'));
  const second = await loadDefaultKey(settings, createLog('silent'));
  expect(write.mock.calls).toEqual([[expect.stringContaining(first.value)]]);
  expect(first.shellExpression).toBe(first.value);
  expect(second.value).toBe(first.value);
  expect(second.shellExpression).not.toContain(first.value);
});

it('is replaced by a new one, and stays revoked across a restart', async () => {
  const host = bareHost();
  const firstKey = generateKey();
  const secondKey = 'the-second-default-key';
  await (await host.startApi({ FUMEHOOD_API_KEY: firstKey })).stop();
  const second = await host.startApi({ FUMEHOOD_API_KEY: secondKey });
  expect([await statusOf(second.url, firstKey), await statusOf(second.url, secondKey)]).toEqual([401, 200]);

  await host.cli(['keys', 'revoke', 'default']);
  await second.stop();
  const third = await host.startApi({ FUMEHOOD_API_KEY: secondKey });
  await until('the warning', () => third.logs.some(({ msg }) => String(msg).includes('revoked')));
  expect(await statusOf(third.url, secondKey)).toBe(401);
});
