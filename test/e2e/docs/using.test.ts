// The shell, JavaScript, Python and MCP examples on the pages for users. examples.test.ts runs the JSON and TypeScript ones.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { parseConfig } from '../../../src/core/config/config.js';
import { NO_POOL, useServer } from '../../support/deployment.js';
import { blocks, table } from '../../support/doc-pages.js';
import { DEFAULT_URL, examplesOn, expectOutput, makeClone, runInBash } from './page-examples.js';

const PAGES = ['executions', 'batches', 'examples', 'cli', 'mcp', 'e2b', 'state', 'code-interpreter', 'languages'];
const COMMAND_BY_TAG = { sh: '. ./example', js: 'node --input-type=module <example', python: '"$PYTHON" example' };
const EXPORTS = ['e2b', 'state'].map((name) => blocks(`docs/${name}.md`, 'sh')[0]);

const server = useServer({
  only: ['python', 'node', 'bash', 'python-data', 'base', 'code-interpreter-v1'],
  config: NO_POOL,
});
let PATH: string;

beforeAll(() => {
  const bin = join(server.deployment.dir, 'bin');
  mkdirSync(bin);
  symlinkSync(resolve('dist/cli/main.js'), join(bin, 'fumehood'));
  PATH = `${bin}:${process.env.PATH}`;
});

// The set-up of the tests has built the images already.
const examples = PAGES.flatMap((name) =>
  examplesOn(`docs/${name}.md`)
    .filter(({ tag, source }) => tag in COMMAND_BY_TAG && !EXPORTS.includes(source) && !source.includes('images build'))
    .map((example, index) => ({ ...example, name, number: index + 1 })),
);

it.each(examples)('example $number of $name, in $tag, prints what the page shows', async ({ tag, source, output }) => {
  const PYTHON = process.env.TEST_PYTHON;
  if (tag === 'python' && !PYTHON) throw new Error("This test needs E2B's Python SDKs. Run it with: npm test");
  const clone = makeClone(server.deployment.dir);
  writeFileSync(join(clone, 'example'), `${source}\n`);
  const env = { PATH, PYTHON, HOME: clone, FUMEHOOD_URL: server.service.url, FUMEHOOD_API_KEY: server.client.key };

  const printed = await runInBash(`${EXPORTS.join('\n')}\n${COMMAND_BY_TAG[tag]}`, clone, env);
  expectOutput(printed, output ?? expect.unreachable('The page shows no output.'));
  expect(await server.client.json('/v2/sandboxes')).toEqual([]);
});

it('grades a data set as its guide says', async () => {
  const clone = makeClone(server.deployment.dir);
  const env = { PATH, FUMEHOOD_URL: server.service.url, FUMEHOOD_API_KEY: server.client.key };
  const steps = examplesOn('docs/grading.md');
  expect(steps.map(({ tag }) => tag)).toEqual(['python', 'sh', 'python', 'sh']);
  for (const { filename, source, output } of steps) {
    if (filename) writeFileSync(join(clone, filename), source);
    else expectOutput(await runInBash(source, clone, env), output ?? expect.unreachable('The page shows no output.'));
  }
});

it.each([0, 1])('gives an MCP client its tools, with configuration %i', async (index) => {
  const text = blocks('docs/mcp.md', 'jsonc')[index];
  expect(text).toContain(DEFAULT_URL);
  const filledIn = text.replace(DEFAULT_URL, server.service.url).replace(/\bKEY\b/, server.client.key);
  const { url, headers, command, args, env } = JSON.parse(filledIn).mcpServers.fumehood;
  const client = new Client({ name: 'test', version: '1' });
  onTestFinished(() => client.close());
  await client.connect(
    url
      ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
      : new StdioClientTransport({ command, args, env: { ...env, PATH } }),
  );

  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(table('docs/mcp.md', 'Tool').map(([name]) => name));
  const answer = await client.callTool({ name: 'run_code', arguments: { language: 'bash', code: 'true' } });
  expect(answer.isError).toBe(false);
});

it('extends the built-in base with `from`, and replaces it without', () => {
  const [extended, replaced] = blocks('docs/e2b.md', 'yaml')
    .slice(-2)
    .map((yaml) => parseConfig(yaml, 'e2b.md').templates.get('base')?.packages);
  expect(extended).toMatchObject({ pip: ['requests'], apt: expect.arrayContaining(['git']) });
  expect(replaced).toMatchObject({ pip: ['requests'], apt: expect.not.arrayContaining(['git']) });
});
