// These tests install Fumehood with npm into an empty folder, delete the checkout that it came from, and then use it.
import { execFile, spawn } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { packageFile, VERSION } from '../../../src/core/system/package-files.js';
import { copyOfCheckout } from '../../support/checkout.js';
import type { Client } from '../../support/client.js';
import { Deployment, deploy, Service } from '../../support/deployment.js';

const LONG_MS = 20 * 60_000;

/** The compiler also fails if the marked line is no error, as it would be were the types `any`. */
const AGENT = `
import { Agents } from 'fumehood/agents';
import { type Execution, Fumehood } from 'fumehood/client';

export async function main(url: string, apiKey: string): Promise<string> {
  const execution = await new Fumehood({ url, apiKey }).run({ language: 'python', code: 'print(6 * 7)' });
  const agents = await new Agents({ url, apiKey }).list();
  return execution.stdout + agents.map(({ label }) => label).join();
}
// @ts-expect-error
export const status: Execution['status'] = 'no such status';
`;

/** Returns the environment without what `npm run` adds, which would give the install this checkout's tools. */
function usersEnv(env: NodeJS.ProcessEnv) {
  const kept = Object.entries(env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name));
  const PATH = env.PATH?.split(':').filter((folder) => !folder.includes('node_modules/.bin'));
  return { ...Object.fromEntries(kept), PATH: PATH?.join(':') };
}

async function run(cwd: string, command: string, args: string[], env = process.env) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: usersEnv(env), maxBuffer: 2 ** 26 }).catch(
    (error) => expect.fail(`${error.message}\n${error.stdout}`),
  );
  return stdout.trim();
}

const npm = (cwd: string, ...args: string[]) => run(cwd, 'npm', [...args, '--no-audit', '--no-fund']);

async function packed(checkout: string) {
  await npm(checkout, 'ci', '--ignore-scripts');
  await npm(checkout, 'pack');
  return join(checkout, `fumehood-${VERSION}.tgz`);
}

async function committed(checkout: string) {
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  await run(checkout, 'git', ['init']);
  await run(checkout, 'git', ['add', '--all']);
  await run(checkout, 'git', [...author, 'commit', '--message', 'All of it']);
  return `git+${pathToFileURL(checkout)}`;
}

describe.each([
  { source: 'npm pack', prepare: packed },
  { source: 'a git URL', prepare: committed },
])('installed from $source', ({ prepare }) => {
  let folder = '';
  let fumehood = '';
  let deployment: Deployment;
  let service: Service;
  let client: Client;

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'fumehood-install-'));
    fumehood = join(folder, 'node_modules/.bin/fumehood');
    const checkout = copyOfCheckout();
    try {
      await npm(folder, 'install', '--prefix', folder, await prepare(checkout));
    } finally {
      rmSync(checkout, { recursive: true });
    }
    deployment = new Deployment();
    // With no lock, it installs the images itself, from the recipes in the package.
    rmSync(join(deployment.dir, 'images.lock.json'));
    service = new Service(spawn(fumehood, ['serve'], { cwd: folder, env: usersEnv(deployment.env) }));
    client = deployment.client(await (await service.started()).ready());
  }, LONG_MS);

  afterAll(async () => {
    await service?.stop();
    await deployment?.close();
    rmSync(folder, { recursive: true });
  });

  it.each([
    ['python', 'print(6 * 7)'],
    ['javascript', 'console.log(6 * 7)'],
    ['typescript', 'const answer: number = 6 * 7; console.log(answer)'],
    ['bash', 'echo $((6 * 7))'],
  ])('runs %s', async (language, code) => {
    expect(await client.run({ language, code })).toMatchObject({ status: 'succeeded', stdout: '42\n' });
  });

  it('serves the reference', async () => {
    expect((await client.fetch('/docs/static/swagger-ui-bundle.js')).status).toBe(200);
    expect((await client.json('/openapi.json')).info.version).toBe(VERSION);
  });

  it('has the same recipe as the checkout for every image', async () => {
    const { env } = deploy({ templates: [...DEFAULT_CONFIG.templates.keys()] });
    const images = JSON.parse(await run(folder, fumehood, ['images', 'list', '--json'], env));
    const expected = [...DEFAULT_CONFIG.templates.values()].map(({ isExtra }) =>
      isExtra ? 'not installed' : 'current',
    );
    expect(images.map(({ state }) => state)).toEqual(['current', ...expected]);
  });

  it('gives a client whose types hold with nothing else installed, and that runs code', async () => {
    writeFileSync(join(folder, 'agent.mts'), AGENT);
    const options = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--skipLibCheck', 'false'];
    await run(folder, packageFile('node_modules/.bin/tsc'), [...options, 'agent.mts']);
    const source = `import { main } from './agent.mjs'; console.log(await main(...process.argv.slice(1)))`;
    expect(await run(folder, 'node', ['--input-type=module', '--eval', source, client.url, client.key])).toBe('42');
  });

  it('brings no development tools', () => {
    const installed = readdirSync(join(folder, 'node_modules'));
    expect(installed).toContain('fastify');
    expect(installed.filter((name) => ['typescript', 'vitest', 'tsx', 'e2b'].includes(name))).toEqual([]);
  });
});
