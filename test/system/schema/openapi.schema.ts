// Schemathesis makes requests from openapi.yaml, valid and not, and holds each reply against it.
// For a longer hunt, with other requests: TEST_SEED=$RANDOM TEST_EXAMPLES=1000 npm run test:system -- schema
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { packageFile } from '../../../src/core/system/package-files.js';
import { Client } from '../../support/client.js';
import { useServer } from '../../support/deployment.js';
import { read } from '../../support/doc-pages.js';

const LONG_MS = 60 * 60_000;
const REPLY_CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
];

const server = useServer({
  only: ['bash', 'python', 'node', 'base'],
  // Schemathesis may give an example that never ends the longest timeout there is, and then waits for the reply.
  config: `
keys: { default: { hosts: [allowed.invalid] }, asker: { commands: { ask: [touch] } } }
limits: { max: { timeoutMs: 20000, totalTimeoutMs: 60000 } }
`,
});

async function schemathesis(
  checks: string[],
  more: string[],
  { env = {}, key = server.client.key, paths = '^/v1/' } = {},
) {
  const python = process.env.TEST_SCHEMATHESIS_PYTHON;
  if (!python) throw new Error('These tests need Schemathesis. Run them with: npm run test:system -- schema');
  const child = spawn(
    python,
    [
      ...['-B', '-m', 'schemathesis.cli', 'run', packageFile('openapi.yaml'), '--url', server.service.url],
      ...['--include-path-regex', paths, '--header', `Authorization: Bearer ${key}`],
      ...['--checks', checks.join(), '--continue-on-failure', '--max-redirects', '0', '--request-timeout', '120'],
      ...['--seed', process.env.TEST_SEED ?? '1', '--max-examples', process.env.TEST_EXAMPLES ?? '100'],
      ...['--generation-database', 'none', '--suppress-health-check', 'too_slow', '--no-color', ...more],
    ],
    // Schemathesis leaves caches where it runs. It inherits no variable, so no proxy setting can send a call elsewhere.
    { cwd: server.deployment.dir, env: { PYTHONUTF8: '1', ...env }, stdio: ['ignore', 'pipe', 'pipe'] },
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  const [stdout, stderr, [exitCode]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (exitCode !== 0) expect.fail(`Schemathesis ended with ${exitCode}:\n${stdout}${stderr}`);
  return stdout.slice(stdout.lastIndexOf('API Operations:'));
}

/** Returns the api's own log lines for the requests to /v1. */
function replies() {
  return server.service.logs.filter(({ msg, route }) => msg === 'request' && String(route).startsWith('/v1/'));
}

async function createKey(...args: string[]) {
  const { stdout } = await server.deployment.cli(['keys', 'create', ...args]);
  return new Client(server.client.url, stdout.trim());
}

/**
 * Makes the things that no generated request can, and gives each operation the id of one in Schemathesis's config file.
 * Fixed names also keep it from revoking the key that it calls with.
 */
async function seedOperations(admin: Client) {
  const asker = await createKey('asker');
  await Promise.all([createKey('changed'), createKey('revoked')]);
  const ask = () => asker.submit({ template: 'bash', command: ['touch', 'file'] });
  const [shown, approved, denied, cancelled] = await Promise.all([ask(), ask(), ask(), ask()]);
  const kept = await admin.bash('echo kept >out.txt', { artifacts: ['out.txt'], keepRequest: true });
  const create = { method: 'POST', body: JSON.stringify({ templateID: 'base', timeout: 3600 }) };
  const { sandboxID } = await asker.json('/sandboxes', create);
  const operations = {
    'GET /v1/executions/{id}/request': { id: kept.id },
    'GET /v1/executions/{id}/artifacts/{path}': { id: kept.id, path: 'out.txt' },
    'PATCH /v1/admin/keys/{name}': { name: 'changed' },
    'POST /v1/admin/keys/{name}/rotate': { name: 'changed' },
    'DELETE /v1/admin/keys/{name}': { name: 'revoked' },
    'GET /v1/admin/executions/{id}': { id: kept.id },
    'POST /v1/admin/executions/{id}/cancel': { id: cancelled.id },
    'DELETE /v1/admin/sandboxes/{sandboxID}': { sandboxID },
    'GET /v1/admin/approvals/{id}': { id: shown.approvalId },
    'GET /v1/admin/approvals/{id}/request': { id: shown.approvalId },
    'POST /v1/admin/approvals/{id}/approve': { id: approved.approvalId },
    'POST /v1/admin/approvals/{id}/deny': { id: denied.approvalId },
  };
  const tables = Object.entries(operations).flatMap(([name, parameters]) => [
    '[[operations]]',
    `include-name = "${name}"`,
    ...Object.entries(parameters).map(([field, value]) => `parameters."path.${field}" = "${value}"`),
  ]);
  const file = join(server.deployment.dir, 'schemathesis.toml');
  writeFileSync(file, tables.join('\n'));
  onTestFinished(() => rmSync(file));
}

it('answers every request within openapi.yaml, on every route', { timeout: LONG_MS }, async ({ annotate }) => {
  // This gives the egress log an entry to show. A name that no rule allows is never resolved.
  await server.client.python('import urllib.request; urllib.request.urlopen("http://denied.invalid")', {
    network: { allow: ['allowed.invalid'] },
  });
  expect((await server.client.json('/v1/egress-log')).entries).toHaveLength(1);

  const checks = [...REPLY_CHECKS, 'negative_data_rejection', 'ignored_auth', 'use_after_free'];
  await annotate(await schemathesis(checks, []));
  const admin = await createKey('boss', '--admin');
  await seedOperations(admin);
  const paths = '^/v1/(admin/|executions/.*/(request|artifacts))';
  await annotate(await schemathesis(checks, ['--phases', 'examples,coverage,fuzzing'], { key: admin.key, paths }));

  // Refusals alone would pass all of those checks.
  const served = replies().flatMap(({ method, route, status }) => (Number(status) < 300 ? `${method} ${route}` : []));
  const operations = Object.entries<object>(parse(read('openapi.yaml')).paths)
    .filter(([path]) => path.startsWith('/v1/'))
    .flatMap(([path, methods]) =>
      Object.keys(methods).map(
        (method) => `${method.toUpperCase()} ${path.replace('{path}', '*').replace(/\{(\w+)\}/g, ':$1')}`,
      ),
    );
  expect(operations.filter((operation) => !served.includes(operation))).toEqual([]);
});

it.for(['application/json', 'text/event-stream'])(
  'runs a program with any options, answers in %s, and never ends it in an error',
  { timeout: LONG_MS },
  async (type, { annotate }) => {
    const ended = () => server.service.logs.filter(({ msg }) => msg === 'execution ended');
    const before = ended().length;
    const only = ['--mode', 'positive', '--phases', 'coverage,fuzzing', '--header', `Accept: ${type}`];
    const hook = { SCHEMATHESIS_HOOKS: packageFile('test/system/schema/schemathesis/runnable.py') };
    await annotate(await schemathesis(REPLY_CHECKS, only, { env: hook }));
    expect(ended().length - before).toBeGreaterThan(20);
    // A generated queueTimeoutMs can be a millisecond, and the first test has an admin deny one execution.
    const expectedFaults: unknown[] = ['queue_timeout', 'not_approved'];
    expect(ended().filter(({ status, fault }) => status === 'error' && !expectedFaults.includes(fault))).toEqual([]);
    expect(server.service.logs.filter(({ level }) => level === 'error')).toEqual([]);
  },
);
