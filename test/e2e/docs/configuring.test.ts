// The examples on the pages about configuring the service. examples.test.ts runs the opening one of templates.md.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Sandbox } from 'e2b';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { DEFAULT_CONFIG, parseConfig, policyOf, storedMbOf } from '../../../src/core/config/config.js';
import { openStorage } from '../../../src/core/storage/open-storage.js';
import type { Client } from '../../support/client.js';
import { CLI, Deployment, NO_POOL, NODE_FLAGS, type Service, until } from '../../support/deployment.js';
import { poolsFor } from '../../support/desired-pools.js';
import { blocks, read, table } from '../../support/doc-pages.js';
import { connectionTo, stdoutOf } from '../../support/e2b.js';
import { MockHosts } from '../../support/mock-hosts.js';
import { serveIndex } from '../../support/mock-index.js';
import { useS3Server } from '../../support/storage.js';

const CONFIGURATION = 'docs/configuration.md';
const NETWORK = 'docs/network.md';
const POLICY = 'docs/policy.md';
const STORAGE = 'docs/storage.md';
const TEMPLATES = 'docs/templates.md';

const SECRETS = { OPENAI_API_KEY: 'a-secret-for-tests', PROXY_PASSWORD: 'a-password-for-tests' };
/** A process reads the config file again when its copy is a second old. */
const CONFIG_RELOAD_MS = 1100;

const s3 = useS3Server();
const hosts = new MockHosts();
const tunnels: { target?: string; login?: string }[] = [];

/** The pages name real hosts. The worker connects through this proxy, which leads every one of them to the mock. */
const upstreamProxy = createServer().on('connect', (request, client) => {
  tunnels.push({ target: request.url, login: request.headers['proxy-authorization'] });
  client.write('HTTP/1.1 200 OK\r\n\r\n');
  pipeline(client, connect(hosts.httpsPort, '127.0.0.1'), client, () => {});
});

let deployment: Deployment;
let service: Service;
let client: Client;

/** The page's first block with this tag that contains `words`. */
function block(page: string, tag: string, words = '') {
  const found = blocks(page, tag).find((text) => text.includes(words));
  if (!found) throw new Error(`${page} has no ${tag} block with "${words}".`);
  return found;
}

function configOf(page: string, words: string) {
  return parseConfig(block(page, 'yaml', words), page);
}

/** Puts examples in force as the config file, with the mock as the only way out. */
async function configure(...examples: string[]) {
  const config = Object.assign({}, ...[NO_POOL, ...examples].map((yaml) => parse(yaml)));
  const url = `http://127.0.0.1:${(upstreamProxy.address() as AddressInfo).port}`;
  const proxy = { ...config.egress?.proxy, url, resolvesNames: true };
  deployment.write('fumehood.yaml', stringify({ ...config, egress: { caFile: 'ca.pem', proxy } }));
  await sleep(CONFIG_RELOAD_MS);
}

/** Runs commands as the reader would. Returns all that a terminal would show, whatever their exit code. */
async function shell(script: string) {
  const env = {
    ...deployment.env,
    PATH: `${deployment.dir}:${process.env.PATH}`,
    KEY: deployment.key,
    FUMEHOOD_URL: service.url,
    no_proxy: '127.0.0.1',
  };
  const local = script.replaceAll('http://127.0.0.1:8080', service.url);
  const args = ['-c', `exec 2>&1\n${local}\ntrue`];
  return (await promisify(execFile)('bash', args, { cwd: deployment.dir, env })).stdout;
}

/** Runs an `sh` block, and checks its output against the `text` block after it, in which "…" stands for anything. */
async function expectShownOutput(page: string, words: string) {
  const script = block(page, 'sh', words);
  const shown = /^\n```\n\n```text\n(.*?)\n```/s.exec(read(page).split(script)[1])?.[1];
  if (!shown) throw new Error(`${page} shows no output for: ${script}`);
  const parts = withTestBucket(shown).split('…');
  const pattern = parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('.*');
  expect(await shell(script)).toMatch(new RegExp(pattern, 's'));
}

function withTestBucket(text: string) {
  return text.replaceAll('s3://my-bucket/', s3.url(''));
}

async function createSandbox(template: string) {
  const sandbox = await Sandbox.create(template, connectionTo(deployment, service));
  onTestFinished(async () => void (await sandbox.kill()));
  return sandbox;
}

// The deployment has the settings that storage.md opens with, and the mock bucket's endpoint and credentials.
beforeAll(async () => {
  await hosts.start();
  await once(upstreamProxy.listen(0, '127.0.0.1'), 'listening');
  const exported = [...withTestBucket(block(STORAGE, 'sh')).matchAll(/(\w+)=(\S+)/g)];
  const settings = Object.fromEntries(exported.map(([, name, value]) => [name, value]));
  deployment = new Deployment({
    only: ['python', 'bash', 'base'],
    config: NO_POOL,
    env: { ...settings, ...s3.env, ...SECRETS },
  });
  deployment.write('ca.pem', hosts.caPem);
  const command = [process.execPath, ...NODE_FLAGS, CLI].map((word) => `'${word}'`);
  chmodSync(deployment.write('fumehood', `#!/bin/sh\nexec ${command.join(' ')} "$@"\n`), 0o755);
  ({ service, client } = await deployment.serve());
});

afterAll(async () => {
  await deployment?.close();
  upstreamProxy.close();
  hosts.close();
});

describe(CONFIGURATION, () => {
  it('opens with a valid file, which sets a timeout and a variable', async () => {
    await configure(block(CONFIGURATION, 'yaml'));
    // The deployment is serving from that file already.
    const check = block(CONFIGURATION, 'sh').replace('fumehood serve', '');
    expect(await shell(check)).toMatch(/^\S+fumehood\.yaml is valid\.\n$/);
    expect(await shell(block(CONFIGURATION, 'sh', 'fumehood run'))).toBe('Europe/Paris\n');
    expect((await client.bash(':')).limits.timeoutMs).toBe(20_000);
    const { pool } = configOf(CONFIGURATION, 'pool:');
    expect(poolsFor({ ...DEFAULT_CONFIG, pool })).toEqual(poolsFor(DEFAULT_CONFIG));
  });

  it('shows the error of a broken file', () => expectShownOutput(CONFIGURATION, 'broken.yaml'));

  it('allows runs of an hour, and shares limits through an anchor', () => {
    expect(configOf(CONFIGURATION, '1h').limits.max).toMatchObject({ timeoutMs: 3_600_000, totalTimeoutMs: 3_600_000 });
    expect(policyOf(configOf(CONFIGURATION, '&small'), 'support-bot')).toMatchObject({
      limits: { memoryMb: 256, timeoutMs: 30_000 },
      concurrency: 4,
    });
  });

  it('lists the commands that create, list, rotate, expire and revoke a key', async () => {
    const [create, list, rotate, expire, revoke] = table(CONFIGURATION, 'Command').map(([command]) => command);
    expect(await shell(`${create}\n${list}`)).toMatch(/^NAME +key_\w+ /m);
    expect(await shell(rotate)).toMatch(/^e2b_\w+$/m);
    expect(await shell(expire.replace('WHEN', 'never'))).toBe('"NAME" never expires.\n');
    expect(await shell(revoke)).toBe('Revoked "NAME".\n');
  });
});

describe(TEMPLATES, () => {
  it('adds to a built-in template, and replaces base only when there is no from', () => {
    const yaml = block(TEMPLATES, 'yaml', 'httpx');
    const { templates } = parseConfig(yaml, TEMPLATES);
    expect(templates.get('python')?.packages.pip).toEqual(['requests']);
    expect(templates.get('base')?.recipe).toMatchObject({ parent: { name: 'base' } });
    const replaced = parseConfig(yaml.replace('from: base', ''), TEMPLATES).templates.get('base');
    expect(replaced?.recipe).toMatchObject({ parent: { name: 'python' } });
  });

  it("serves the template's page from a new sandbox", async () => {
    const [, build, command, printed] = /After `(.*?)`.*?In it,\s`(.*?)` prints `(.*?)`/s.exec(read(TEMPLATES)) ?? [];
    await configure(block(TEMPLATES, 'yaml', 'readyPort'));
    expect(await shell(build)).toMatch(/^site sha256:/m);
    await until('the template', async () =>
      (await client.json('/v1/templates')).templates.some(({ name }) => name === 'site'),
    );
    expect(await stdoutOf(await createSandbox('site'), command)).toBe(printed);
  });
});

describe(POLICY, () => {
  /** A call that fails for another reason, such as a missing file, was allowed. */
  const verdictOn = (call: Promise<unknown>) =>
    call.then(
      () => 'allowed',
      ({ message }) => (message.includes("denied by this key's rule") ? 'denied' : 'allowed'),
    );

  it('opens with a key that is refused a template', async () => {
    await configure(block(POLICY, 'yaml'));
    await expectShownOutput(POLICY, 'keys create');
  });

  it('replaces the lists of "*", and merges its limits', () => {
    expect(policyOf(configOf(POLICY, 'evals'), 'evals')).toMatchObject({
      hosts: [{ text: 'api.openai.com' }],
      limits: { memoryMb: 512, timeoutMs: 60_000 },
    });
  });

  it('gives the true result for each command line and each path', async () => {
    const rules = ['commands:', 'paths:'].map((field) => parse(block(POLICY, 'yaml', field)).keys.default);
    await configure(stringify({ keys: { default: Object.assign({}, ...rules) } }));
    const { commands, files } = await createSandbox('bash');
    expect.assertions(12);
    for (const [line, result] of table(POLICY, 'Command line'))
      expect(await verdictOn(commands.run(line)), line).toBe(result);
    for (const [path, result] of table(POLICY, 'Path'))
      expect(await verdictOn(files.read(path.replace('~', '/home/user'))), path).toBe(result);
  });
});

describe(NETWORK, () => {
  describe('with the opening config, through the example of a proxy', () => {
    beforeAll(() => configure(block(NETWORK, 'yaml'), block(NETWORK, 'yaml', 'proxy:')));

    it('lets an execution reach the host', async () => {
      await expectShownOutput(NETWORK, 'curl -sI');
      expect(hosts.received).toMatchObject([{ isSecure: true, headers: { host: 'pypi.org' } }]);
      const login = `Basic ${btoa(`fumehood:${SECRETS.PROXY_PASSWORD}`)}`;
      expect(tunnels).toEqual([{ target: 'pypi.org:443', login }]);
    });

    it('summarizes a denial', () => expectShownOutput(NETWORK, 'egress log --summary'));

    it('lets a sandbox install a package', async () => {
      const python = process.env.TEST_PYTHON;
      if (!python) throw new Error("This test needs E2B's Python SDK. Run it with: npm test");
      // The mock index has one package. The image may name a mirror of PyPI, so the command names PyPI itself.
      serveIndex(hosts, 'https://pypi.org');
      const source = block(NETWORK, 'python').replace('cowsay', '--index-url https://pypi.org/simple greeting');
      const env = {
        E2B_API_URL: service.url,
        E2B_SANDBOX_URL: service.url,
        E2B_API_KEY: deployment.key,
        E2B_DOMAIN: 'sandbox.invalid',
      };
      await promisify(execFile)(python, ['-c', source], { env });
      expect(hosts.saw('.whl')).not.toEqual([]);
    });
  });

  it('gives the program a placeholder, and the host the secret', async () => {
    await configure(block(NETWORK, 'yaml', 'OPENAI_API_KEY'));
    await expectShownOutput(NETWORK, 'OPENAI_API_KEY');
    expect(hosts.saw('/v1/models')).toMatchObject([{ headers: { authorization: `Bearer ${SECRETS.OPENAI_API_KEY}` } }]);
  });
});

describe(STORAGE, () => {
  it('opens with a bucket, which gets the marker and large results', async () => {
    const bucket = await openStorage(s3.url(''), (name) => deployment.env[name]);
    const keysUnder = async (prefix: string) => {
      const keys: string[] = [];
      for await (const { key } of bucket.list(prefix)) keys.push(key);
      return keys;
    };
    const { id } = await client.bash('seq 10000');
    expect(await keysUnder('fumehood/identity/')).toHaveLength(1);
    expect(await keysUnder('fumehood/executions/')).toContainEqual(expect.stringContaining(id));
  });

  it('adopts storage', () => expectShownOutput(STORAGE, 'storage adopt'));

  it('gives the default quota, and a larger one to one key', () => {
    const config = configOf(STORAGE, 'storedMb');
    expect(storedMbOf(config, 'default')).toBe(DEFAULT_CONFIG.quotas.eachKey.storedMb);
    expect(storedMbOf(config, 'evals')).toBe(51_200);
  });
});
