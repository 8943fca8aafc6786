import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { BUILT_IN_TEMPLATES } from '../../src/config/built-in-templates.js';
import { executionSchema } from '../../src/contract/execution.js';
import { until, useServer } from '../support/deployment.js';
import { blocks, PAGES, read, table } from './pages.js';

const server = useServer({
  templates: BUILT_IN_TEMPLATES.map(({ name }) => name),
  config: blocks('docs/templates.md', 'yaml')[0],
});

beforeAll(async () => {
  const [[, command]] = table('docs/templates.md', 'Where');
  expect((await server.deployment.cli(command.split(' ').slice(1))).code).toBe(0);
  await until('the template', async () =>
    (await server.client.json('/v1/templates')).templates.some(({ name }) => command.endsWith(` ${name}`)),
  );
}, 900_000);

const examples = PAGES.flatMap((page) =>
  blocks(page, 'json').flatMap((text, index, all) =>
    index % 2 ? [] : [{ page, number: index / 2 + 1, text, answer: all[index + 1] }],
  ),
);

it.each(examples)('example $number of $page gives what it says', async ({ text, answer }) => {
  expect(await server.client.run(JSON.parse(text))).toMatchObject(JSON.parse(answer));
});

it("answers the README's curl line", async () => {
  const line = blocks('README.md', 'sh')
    .find((text) => text.startsWith('curl'))
    ?.replace('http://127.0.0.1:8080', server.service.url);
  const { stdout } = await promisify(execFile)('sh', ['-c', line ?? ''], {
    env: { ...process.env, KEY: server.client.key },
  });
  expect(JSON.parse(stdout).stdout).toBe('5050\n');
});

it('runs the curl lines for a sandbox', async () => {
  const script = blocks('docs/e2b.md', 'sh').find((text) => text.startsWith('handle=')) ?? '';
  const { stdout } = await promisify(execFile)('bash', ['-c', script], {
    env: { ...process.env, E2B_API_URL: server.service.url, E2B_API_KEY: server.client.key },
  });
  expect(stdout).toContain('Hello, Ada');
  expect(await server.client.json('/v2/sandboxes')).toEqual([]);
});

it('serves what openapi.yaml says (npm run openapi writes it again), and its examples are true', async () => {
  const document = parse(read('openapi.yaml'));
  expect(await server.client.json('/openapi.json')).toEqual(document);
  const { ExecutionRequest, Execution } = document.components.schemas;
  const statuses = await Promise.all(
    ExecutionRequest.examples.map(async (request) => (await server.client.run(request)).status),
  );
  expect(statuses).toEqual(['succeeded', 'succeeded', 'timed_out', 'succeeded']);
  expect(executionSchema.parse(Execution.examples[0])).toEqual(Execution.examples[0]);
  expect(
    table('docs/executions.md', 'Route')
      .map(([route]) => route)
      .sort(),
  ).toEqual(
    Object.entries<object>(document.paths)
      .flatMap(([path, methods]) =>
        path.startsWith('/v1') ? Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`) : [],
      )
      .sort(),
  );
});
