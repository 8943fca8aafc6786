// Runs the playground's snippets against a real api, and compares what arrives with what was typed.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { toSnippet } from '../../../src/console/screens/playground/snippets.js';
import { startRig } from '../rig.js';

const AWKWARD = `END\n'\nEND\n"""$(touch expanded) \`touch expanded\` $HOME !! \\n \\\n\t\r\u001b[2J\u007f é 😀 \u202e\u2028 {x} %s\\`;
const REQUEST = {
  language: 'bash',
  code: AWKWARD,
  format: 'plain',
  stdin: 'line\n'.repeat(5000),
  args: ['', AWKWARD],
  metadata: { [AWKWARD]: AWKWARD, 'a-b': '1' },
  cases: [{ name: null }, {}],
  stopOnFailure: false,
  compare: { floatTolerance: 1e-7 },
  files: [],
  keepRequest: true,
};

it.each([
  ['curl', 'call.sh', ['sh'], '"status":"succeeded"'],
  ['python', 'call.py', ['python3'], 'succeeded done'],
  ['typescript', 'call.mts', [resolve('node_modules/.bin/tsx')], 'succeeded done'],
] as const)('%s sends exactly the request', async (kind, file, [program], printed) => {
  const { api, client, worker, deployment } = await startRig();
  const snippet = toSnippet(kind, REQUEST, api.url);
  expect(snippet).toMatch(/^[\n -~]+$/);
  const cwd = join(deployment.dir, 'project');
  mkdirSync(join(cwd, 'node_modules'), { recursive: true });
  symlinkSync(resolve('.'), join(cwd, 'node_modules/fumehood'));
  writeFileSync(join(cwd, file), snippet);

  const env = { PATH: process.env.PATH, FUMEHOOD_API_KEY: client.key };
  const [{ stdout }, id] = await Promise.all([promisify(execFile)(program, [file], { cwd, env }), worker.run('done')]);
  expect(stdout).toContain(printed);
  expect(await client.json(`/v1/executions/${id}/request`)).toMatchObject(REQUEST);
  expect(existsSync(join(cwd, 'expanded'))).toBe(false);
});
