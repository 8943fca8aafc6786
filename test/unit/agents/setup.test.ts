// `fumehood agent setup`, as a process.
import { execFile } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parseConfig } from '../../../src/core/config/config.js';
import { temporaryFolder } from '../../support/servers.js';

const KEY = 'sk-real-0123456789';

function setUp(dataDir: string, args: string[], env: Record<string, string> = {}) {
  const argv = ['--import', 'tsx', 'src/cli/main.ts', 'agent', 'setup', ...args];
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(process.execPath, argv, { env: { FUMEHOOD_DATA_DIR: dataDir, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

it("stores the model's key for the workers alone, says what it grants, and never replaces that key", async () => {
  const dataDir = temporaryFolder();
  const [configFile, keyFile] = ['fumehood.yaml', 'secrets/ANTHROPIC_API_KEY'].map((name) => join(dataDir, name));
  const { code, stderr } = await setUp(dataDir, ['Pi'], { ANTHROPIC_API_KEY: `${KEY}\n` });
  expect(stderr).toMatch(
    /key "default".*pi-coding-agent.*hosts +api.anthropic.com\n.*ANTHROPIC_API_KEY.*FUMEHOOD_CONFIG=/s,
  );
  expect([code, readFileSync(keyFile, 'utf8'), statSync(keyFile).mode & 0o777]).toEqual([0, `${KEY}\n`, 0o600]);
  expect(stderr + readFileSync(configFile, 'utf8')).not.toContain(KEY);

  const again = await setUp(dataDir, ['claude', '--packages', '--key', 'ci'], { ANTHROPIC_API_KEY: 'sk-another-key' });
  expect(again.stderr).toMatch(/key "ci".*hosts +api.anthropic.com, registry.npmjs.org, pypi.org/s);
  expect(readFileSync(keyFile, 'utf8')).toBe(`${KEY}\n`);
});

it('stores nothing for workers that have the variable, or in a dry run', async () => {
  const dataDir = temporaryFolder();
  const FUMEHOOD_CONFIG = join(dataDir, 'own.yaml');
  writeFileSync(FUMEHOOD_CONFIG, '# mine\n');
  chmodSync(FUMEHOOD_CONFIG, 0o640);
  const dry = await setUp(dataDir, ['codex', '--dry-run'], { FUMEHOOD_CONFIG, OPENAI_API_KEY: KEY });
  expect([parseConfig(dry.stdout, 'f').templates.has('codex'), readFileSync(FUMEHOOD_CONFIG, 'utf8')]).toEqual([
    true,
    '# mine\n',
  ]);

  expect((await setUp(dataDir, ['codex', '--secret-from-env'], { FUMEHOOD_CONFIG })).stderr).toContain(
    'Restart the workers',
  );
  const { secrets } = parseConfig(readFileSync(FUMEHOOD_CONFIG, 'utf8'), 'f');
  expect(secrets.get('OPENAI_API_KEY').source).toEqual({ env: 'OPENAI_API_KEY' });
  expect([statSync(FUMEHOOD_CONFIG).mode & 0o777, existsSync(join(dataDir, 'secrets'))]).toEqual([0o640, false]);
});

it.each([
  [['pi'], {}, 'Set ANTHROPIC_API_KEY'],
  [['pi'], { ANTHROPIC_API_KEY: 'short' }, 'under 8 characters'],
  [['nobody'], {}, 'There are: pi, '],
  [['claude', '--provider', 'openai'], {}, 'works with anthropic'],
  [['pi', '--key', '*'], { ANTHROPIC_API_KEY: KEY }, 'every key'],
])('refuses %j with %j, and writes nothing', async (args, env, message) => {
  const dataDir = join(temporaryFolder(), 'data');
  expect(await setUp(dataDir, args, env)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(existsSync(dataDir)).toBe(false);
});
