import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Fumehood } from '../../../src/client/index.js';
import { numbered, upTo } from '../../support/batches.js';
import { all } from '../../support/client.js';
import { CLI, until } from '../../support/deployment.js';
import { temporaryFolder } from '../../support/servers.js';
import { HELLO, startRig } from '../rig.js';

async function setUp(count: number) {
  const rig = await startRig();
  const folder = temporaryFolder();
  const file = join(folder, 'set.jsonl');
  const out = join(folder, 'set.results.jsonl');
  writeFileSync(file, `\uFEFF${`${JSON.stringify(HELLO)}\r\n\r\n`.repeat(count)}`);
  const env = { FUMEHOOD_URL: rig.api.url };
  const lines = () => (existsSync(out) ? readFileSync(out, 'utf8').split('\n').slice(0, -1) : []);
  const runJobs = async (jobs: number, status?: 'failed') => {
    for (let done = 0; done < jobs; done++) await rig.worker.run('out', {}, status);
  };
  /** Starts the command, and signals it once it has saved this many results. */
  const interruptAfter = async (results: number, signal: NodeJS.Signals) => {
    const child = spawn(process.execPath, [CLI, 'batch', file], {
      env: { ...rig.deployment.env, ...env },
      stdio: 'ignore',
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    await runJobs(results - lines().length);
    await until('the results', () => lines().length === results);
    child.kill(signal);
    return (await once(child, 'exit'))[0];
  };
  const cli = (...flags: string[]) => rig.deployment.cli(['batch', file, ...flags], env);
  return { ...rig, folder, file, out, lines, runJobs, interruptAfter, cli };
}

it('carries on after an interruption and after a kill in the middle of a line, and sends the batch once', async () => {
  const { client, folder, out, lines, runJobs, interruptAfter, cli } = await setUp(20);
  expect(await interruptAfter(5, 'SIGINT')).toBe(130);
  await interruptAfter(10, 'SIGKILL');
  appendFileSync(out, '{"id":"ex_');
  await runJobs(10, 'failed');

  const { code, stdout, stderr } = await cli('--overwrite');
  expect([code, stdout]).toEqual([0, 'succeeded  10  50.0%\nfailed     10  50.0%\ntotal      20  100.0%\n']);
  expect(stderr).toContain('after 10 of 20 results');
  expect(lines().map((line) => JSON.parse(line).index)).toEqual(upTo(20));
  expect((await client.json('/v1/batches')).batches).toHaveLength(1);
  expect(readdirSync(folder).sort()).toEqual(['set.jsonl', 'set.results.jsonl']);
  expect(await cli()).toMatchObject({ code: 125, stderr: expect.stringContaining('exists already') });
});

it('cancels what an interrupted command left, but not for a file that has changed since', async () => {
  const { file, lines, interruptAfter, cli } = await setUp(20);
  expect(await cli('--cancel')).toMatchObject({ code: 125, stderr: expect.stringContaining('there is none') });
  await interruptAfter(2, 'SIGTERM');
  const original = readFileSync(file);
  appendFileSync(file, JSON.stringify(HELLO));
  expect(await cli()).toMatchObject({ code: 125, stderr: expect.stringContaining('other executions') });
  expect(await cli('--cancel', '--overwrite')).toMatchObject({ code: 125, stderr: expect.stringContaining('changed') });

  writeFileSync(file, original);
  const { code, stdout } = await cli('--cancel', '--json');
  expect([code, JSON.parse(stdout).counts, lines().length]).toEqual([1, { succeeded: 2, cancelled: 18 }, 20]);
});

it('names the line that is wrong, and leaves no file and loses no earlier result', async () => {
  const { folder, file, out, cli } = await setUp(2);
  appendFileSync(file, '{"language": "bash"}');
  expect(await cli()).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('set.jsonl: Line 5 (executions[2]): code:'),
  });
  expect(readdirSync(folder)).toEqual(['set.jsonl']);
  writeFileSync(out, 'earlier\n');
  expect((await cli('--overwrite')).code).toBe(125);
  expect(readFileSync(out, 'utf8')).toBe('earlier\n');
});

it('has a client that resumes a stream which is cut, even cleanly, and yields each result once', async () => {
  const { api, client, runJobs } = await setUp(1);
  let cuts = 0;
  const cuttingFetch = async (url: string, init: RequestInit) => {
    const response = await fetch(url, init);
    if (!url.includes('/results') || ++cuts > 2) return response;
    return new Response((await response.text()).slice(0, 2500));
  };
  const { batches } = new Fumehood({ url: api.url, apiKey: client.key, fetch: cuttingFetch });
  const { id } = await batches.create(numbered(12));
  await runJobs(10);
  await runJobs(2, 'failed');
  expect(await batches.wait(id)).toMatchObject({ status: 'ended', counts: { succeeded: 10, failed: 2 } });
  expect((await all(batches.results(id))).map(({ index }) => index)).toEqual(upTo(12));
  expect(cuts).toBe(3);
  expect((await all(batches.results(id, { status: 'failed', offset: 1 }))).map(({ index }) => index)).toEqual([11]);
  await batches.delete(id);
  await expect(batches.get(id)).rejects.toMatchObject({ code: 'not_found' });
});
