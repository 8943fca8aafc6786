import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { executionSchema } from '../../../src/core/contract/execution.js';
import { until, useServer } from '../../support/deployment.js';
import { blocks, PAGES, read, table } from '../../support/doc-pages.js';

const server = useServer({
  templates: [...DEFAULT_CONFIG.templates.keys()],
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
    ['docs/executions.md', 'docs/administration.md']
      .flatMap((page) => table(page, 'Route'))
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

describe('the TypeScript examples', () => {
  const [typescript, loop] = blocks('docs/examples.md', 'ts');
  // Each example on the client's page continues the one before it.
  const sources = { typescript, loop, client: `${blocks('docs/client.md', 'ts').join('\n')}\n` };
  const project = () => join(server.deployment.dir, 'project');
  const run = async (program: string, args: string[], more = {}) => {
    const env = { ...process.env, FUMEHOOD_URL: server.service.url, FUMEHOOD_API_KEY: server.client.key, ...more };
    return (await promisify(execFile)(program, args, { cwd: project(), env })).stdout;
  };
  /** What its comments at the ends of lines say that it prints. */
  const promised = (source: string) => [...source.matchAll(/\S +(?:#|\/\/) (.*\n?)/g)].map(([, text]) => text).join('');

  // A user's project, which checks the examples against the published types.
  beforeAll(async () => {
    const installed = join(project(), 'node_modules/fumehood');
    mkdirSync(installed, { recursive: true });
    symlinkSync(resolve('dist'), join(installed, 'dist'));
    writeFileSync(join(installed, 'package.json'), read('package.json'));
    for (const [name, source] of Object.entries(sources)) writeFileSync(join(project(), `${name}.mts`), source);
    const compilerOptions = {
      strict: true,
      module: 'nodenext',
      types: ['node'],
      typeRoots: [resolve('node_modules/@types')],
    };
    writeFileSync(join(project(), 'tsconfig.json'), JSON.stringify({ compilerOptions }));
    expect(await run(resolve('node_modules/.bin/tsc'), []).catch((error) => error.stdout || error)).toBe('');
  });

  it.each(['typescript', 'client'] as const)('print what their comments say: %s', async (name) => {
    expect(await run(process.execPath, [`${name}.mjs`])).toBe(promised(sources[name]));
  });

  it('let a model mend its mistakes, and answer from what its code printed', async () => {
    const script = [
      '{"code": ',
      '{}',
      '{"code": "print(input())"}',
      '{"code": "import math; print(len(str(math.factorial(100))))"}',
    ];
    let heard: string[] = [];
    const model = createServer(async (request, response) => {
      const { messages } = (await json(request)) as { messages: { role: string; content: string }[] };
      heard = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
      const next = script[heard.length];
      const message = next
        ? { content: null, tool_calls: [{ id: `call_${heard.length}`, function: { arguments: next } }] }
        : { content: `It has ${JSON.parse(heard[3]).stdout.trim()}.` };
      response.end(JSON.stringify({ choices: [{ message: { role: 'assistant', ...message } }] }));
    });
    await once(model.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => model.close().closeAllConnections());
    const MODEL_URL = `http://127.0.0.1:${(model.address() as AddressInfo).port}`;
    expect(await run(process.execPath, ['loop.mjs'], { MODEL_URL })).toBe('It has 158.\n');
    expect(heard.slice(0, 3)).toEqual(
      ['JSON', 'code: is required', 'no_stdin'].map((words) => expect.stringContaining(words)),
    );
  });
});
