// The examples on the pages for operators. The commands for Compose are run by test/system/compose.
import { execFile } from 'node:child_process';
import { chmodSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { formatFinding } from '../../../src/cli/doctor/finding.js';
import { findingsFromRedisInfo } from '../../../src/cli/doctor/redis.js';
import { parseConfig } from '../../../src/core/config/config.js';
import { CLI, NO_POOL, NODE_FLAGS, useServer } from '../../support/deployment.js';
import { blocks, read } from '../../support/doc-pages.js';

const ALLOWANCES = 'docs/allowances.md';
const BUBBLEWRAP = 'docs/bubblewrap.md';
const DEPLOYMENT = 'docs/deployment.md';
const HOSTS = 'docs/hosts.md';
const ISOLATION = 'docs/isolation.md';
const MONITORING = 'docs/monitoring.md';
const OPERATIONS = 'docs/operations.md';
const SECURITY = 'docs/security.md';

const server = useServer({ config: NO_POOL });

beforeAll(() => {
  const command = [process.execPath, ...NODE_FLAGS, CLI].map((word) => `'${word}'`);
  chmodSync(server.deployment.write('fumehood', `#!/bin/sh\nexec ${command.join(' ')} "$@"\n`), 0o755);
});

/** The page's first block with this tag that contains `words`. */
function block(page: string, tag: string, words = '') {
  const found = blocks(page, tag).find((text) => text.includes(words));
  return found ?? expect.fail(`${page} has no ${tag} block with "${words}".`);
}

/** Runs commands as the reader would, but against this file's server. Rejects if one of them fails. */
async function shell(script: string) {
  const { deployment, service } = server;
  const local = script
    .replaceAll('http://127.0.0.1:8080', service.url)
    .replaceAll('http://127.0.0.1:9464', service.metricsUrl)
    // `npm test` has already given the tests a cgroup that they may divide.
    .replaceAll('systemd-run --user --scope -p Delegate=yes ', '');
  const env = {
    ...deployment.env,
    PATH: `${deployment.dir}:${process.env.PATH}`,
    KEY: deployment.key,
    FUMEHOOD_URL: service.url,
    no_proxy: '127.0.0.1',
  };
  return (await promisify(execFile)('bash', ['-ec', local], { cwd: deployment.dir, env })).stdout;
}

/** Each line that the page shows must be a whole line of the output. An ellipsis stands for any text. */
function expectLines(output: string, shown: string) {
  for (const line of shown.split('\n')) {
    const parts = line.split('…').map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
    expect(output).toMatch(new RegExp(`^${parts.join('.*')}$`, 'm'));
  }
}

describe('the opening example', () => {
  it.each([
    [DEPLOYMENT, 'curl'],
    [OPERATIONS, 'curl'],
    [MONITORING, 'curl'],
    [SECURITY, 'fumehood run'],
    [ALLOWANCES, 'fumehood run'],
    ['docs/administration.md', '--admin'],
    [HOSTS, 'fumehood doctor'],
    [BUBBLEWRAP, 'fumehood doctor'],
  ])('of %s prints what the page shows', async (page, command) => {
    expectLines(await shell(block(page, 'sh', command)), block(page, 'text'));
  });
});

it('lists a request that waits for a person, as approvals.md shows', async () => {
  const page = 'docs/approvals.md';
  const { deployment, client } = server;
  deployment.write('fumehood.yaml', `${NO_POOL}\n${block(page, 'yaml')}`);
  onTestFinished(() => void deployment.write('fumehood.yaml', NO_POOL));
  const heldId = async () => {
    const { id, approvalId } = await client.submit({ template: 'bash', command: ['git', 'push'] });
    return (await client.cancel(id)) && approvalId;
  };
  await expect.poll(heldId).toBeDefined();
  expectLines(await shell(block(page, 'sh')), block(page, 'text'));
});

it('logs the two lines that operations.md shows, under the id in the reply', async () => {
  const reply = await server.client.post({ language: 'python', code: 'print(1)' });
  await reply.text();
  const requestId = reply.headers.get('x-request-id');
  const lines = () => server.service.logs.filter((line) => line.requestId === requestId);
  await expect.poll(lines).toHaveLength(2);
  const log = lines().map((line) => JSON.stringify(line));
  expectLines(log.join('\n'), block(OPERATIONS, 'text', 'requestId'));
});

it('words a failed check as hosts.md shows', () => {
  const report = findingsFromRedisInfo('maxmemory_policy:allkeys-lru').map(formatFinding);
  expectLines(report.join('\n'), block(HOSTS, 'text', 'FAIL'));
});

it('saves the archive that bubblewrap.md carries to a host with no Docker', async () => {
  const output = await shell(`${block(BUBBLEWRAP, 'sh', 'images save')} 2>&1`);
  expect(output).toContain('Saved guest, python, node, bash in images.tar');
  expect(statSync(join(server.deployment.dir, 'images.tar')).size).toBeGreaterThan(0);
});

it('gives templates the runtimes and the pool that the config examples say', () => {
  const template = (page: string, words: string, name: string) =>
    parseConfig(block(page, 'yaml', words), page).templates.get(name);
  expect(template(HOSTS, 'runtime', 'python')?.runtime).toBe('runsc');
  expect(template(ISOLATION, 'runtime', 'python')?.runtime).toBe('microvm');
  expect(template(HOSTS, 'pool', 'rust')?.pool).toMatchObject({ min: 0 });
});

it("has the jobs and the rules of Compose's Prometheus in the example for another", () => {
  const essentials = (text: string) => {
    const { rule_files, scrape_configs } = parse(text);
    return { rule_files, jobs: scrape_configs.map(({ job_name }) => job_name) };
  };
  expect(essentials(block(MONITORING, 'yml'))).toEqual(essentials(read('deploy/prometheus/prometheus.yml')));
});
