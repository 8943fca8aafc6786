// Real deployments: the built CLI in processes of its own, each with its own data folder and Redis.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { generateKey } from '../../src/core/store/key-records.js';
import { packageFile } from '../../src/core/system/package-files.js';
import type { EngineProfile } from '../../src/worker/engines/engine.js';
import { readLedger } from '../../src/worker/images/fetched/ledger.js';
import { Client } from './client.js';
import { docker } from './docker.js';
import { ENGINES, engineNamed } from './engines.js';

/** TEST_CLI names another build, such as an earlier release on which a regression test must fail. */
export const CLI = process.env.TEST_CLI ?? packageFile('dist/cli/main.js');
/** In `npm test` a process lives for seconds, and V8's optimising compiler would cost a third of its start. */
export const NODE_FLAGS = process.env.MODE === 'test' ? ['--no-opt'] : [];
/** Child processes inherit none of the developer's Fumehood, AWS, OTEL or Redis settings, except images, runtime and engine. */
const INHERITED_VARIABLE =
  /^(?!FUMEHOOD_|AWS_|OTEL_|REDIS_URL$)|^FUMEHOOD_\w+_IMAGE$|^FUMEHOOD_(RUNTIME|ENGINE|MICROVM_ACCEL)$/;

const WAIT_TIMEOUT_MS = 150_000;

/** This config is for tests that count containers, or that need each one to be new. */
export const NO_POOL = 'pool: { max: 0 }';

type Env = Record<string, string>;

export function builtImages(dataDir = process.env.TEST_DATA_DIR): {
  guest: { digest: string };
  /** Only the microvm suite builds this. */
  microvm: { digest: string };
  templates: Record<string, { digest: string }>;
} {
  if (!dataDir) throw new Error('These tests need Docker and built images. Run them with: npm test');
  return JSON.parse(readFileSync(join(dataDir, 'images.lock.json'), 'utf8'));
}

/** Polls `check` until it returns a truthy value, and returns that. `explain` adds detail to a timeout's error. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  explain = () => '',
  timeoutMs = WAIT_TIMEOUT_MS,
): Promise<NonNullable<T>> {
  const startedAt = Date.now();
  while (Date.now() - startedAt < timeoutMs) {
    const result = await check();
    if (result) return result;
    // A check may start a process, so a long wait polls less often and leaves the cores to the other tests.
    await sleep(Math.min(25 + (Date.now() - startedAt) / 10, 500));
  }
  throw new Error(`Gave up waiting for ${what}. ${explain()}`);
}

/** A running `fumehood serve`, `api` or `worker` process, with its parsed log. */
export class Service {
  readonly logs: Record<string, unknown>[] = [];
  stderr = '';
  url = '';
  metricsUrl = '';
  previewUrl = '';
  readonly exited: Promise<unknown[]>;

  constructor(readonly child: ChildProcess) {
    this.exited = once(child, 'close');
    if (child.stdout) createInterface({ input: child.stdout }).on('line', (line) => this.logs.push(JSON.parse(line)));
    child.stderr?.on('data', (text) => {
      this.stderr += text;
    });
  }

  async started() {
    const { url, metricsUrl, previewUrl } = await until('the start', () => {
      if (this.child.exitCode !== null) throw new Error(`The service exited: ${this.stderr}`);
      return this.logs.find(({ msg }) => msg === 'started');
    });
    Object.assign(this, { url, metricsUrl, previewUrl });
    return this;
  }

  async ready() {
    await until(
      'readiness',
      async () =>
        (await fetch(`${this.metricsUrl}/readyz`)).ok && (!this.url || (await fetch(`${this.url}/readyz`)).ok),
      () => this.stderr,
    );
    return this;
  }

  /** What the worker's isolation proof found that its runtime can do. Tests branch on this, never on a runtime's name. */
  get profile() {
    const proved = this.logs.find(({ msg }) => msg === 'isolation proved');
    if (!proved) throw new Error('This service has proved no runtime.');
    return proved as unknown as EngineProfile;
  }

  async scrape() {
    return (await fetch(`${this.metricsUrl}/metrics`)).text();
  }

  /** Returns the value of one sample, named as Prometheus prints it, or 0 if there is no such sample. */
  async metric(sample: string) {
    const line = (await this.scrape()).split('\n').find((each) => each.startsWith(`${sample} `));
    return Number(line?.split(' ').at(-1) ?? 0);
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM') {
    this.child.kill(signal);
    await this.exited;
  }
}

interface ApiDeploymentOptions {
  env?: Env;
  /** The config file's text. */
  config?: string;
  /** Another checkout to run, which has been built and has made its tests' images. */
  checkout?: string;
}

/** A deployment that runs only apis and operator commands, and so needs neither Docker nor built images. */
export class ApiDeployment {
  readonly dir = mkdtempSync(join(tmpdir(), 'fumehood-test-'));
  readonly id = randomBytes(8).toString('hex');
  readonly key = generateKey();
  readonly env: Env;
  private readonly cliPath: string;
  private readonly services: Service[] = [];
  private readonly connections: Redis[] = [];

  constructor({ env, checkout, config = process.env.TEST_DEFAULT_CONFIG ?? '' }: ApiDeploymentOptions = {}) {
    this.cliPath = checkout ? join(checkout, 'dist/cli/main.js') : CLI;
    const inherited = Object.entries(process.env).filter(([name]) => INHERITED_VARIABLE.test(name));
    this.write('deployment-id', this.id);
    this.env = {
      ...(Object.fromEntries(inherited) as Env),
      FUMEHOOD_DATA_DIR: this.dir,
      FUMEHOOD_ROOTFS_DIR: process.env.TEST_ROOTFS_DIR ?? '',
      FUMEHOOD_CONFIG: this.write('fumehood.yaml', config),
      FUMEHOOD_API_KEY: this.key,
      FUMEHOOD_PORT: '0',
      FUMEHOOD_METRICS_PORT: '0',
      FUMEHOOD_PREVIEW_PORT: '0',
      FUMEHOOD_WORKER_CPUS: '4',
      FUMEHOOD_SHUTDOWN_GRACE_MS: '0',
      // Each test names the templates that it needs, and any other would only fill a pool.
      FUMEHOOD_PREBUILD_TEMPLATES: 'none',
      // Each deployment has a storage of its own, and would fill it with images that no second host is there to fetch.
      FUMEHOOD_SHARE_IMAGES: 'false',
      ...env,
    };
  }

  /** Replaces a file in the data folder atomically, so that a running process never reads half of it. */
  write(name: string, text: string) {
    const path = join(this.dir, name);
    writeFileSync(`${path}.new`, text);
    renameSync(`${path}.new`, path);
    return path;
  }

  start(command: 'serve' | 'api' | 'worker', env: Env = {}) {
    const service = new Service(
      spawn(process.execPath, [...NODE_FLAGS, this.cliPath, command], {
        env: { ...this.env, ...env },
        stdio: ['ignore', 'pipe', 'pipe'],
      }),
    );
    this.services.push(service);
    return service.started();
  }

  client(api: Service) {
    return new Client(api.url, this.key);
  }

  cli(args: string[], env: Env = {}) {
    return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
      execFile(
        process.execPath,
        [...NODE_FLAGS, this.cliPath, ...args],
        { env: { ...this.env, ...env }, maxBuffer: 2 ** 26 },
        (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  }

  /** Connects to the deployment's private Redis. The connection closes with the deployment. */
  redis() {
    const read = (name: string) => readFileSync(join(this.dir, 'redis', name), 'utf8').trim();
    const redis = new Redis({ host: '127.0.0.1', port: Number(read('port')), password: read('password') });
    redis.on('error', () => {});
    this.connections.push(redis);
    return redis;
  }

  async close() {
    for (const redis of this.connections) redis.disconnect();
    await Promise.all(this.services.map((service) => service.stop()));
    // A service that was killed leaves the private Redis running. The next command that uses it also stops it.
    if (!this.env.REDIS_URL && this.services.some(({ child }) => child.signalCode)) await this.cli(['keys', 'list']);
    await this.removeContainers();
    rmSync(this.dir, { recursive: true });
  }

  /** An api starts no containers, so only a deployment with workers has any to remove. */
  protected async removeContainers() {}
}

export interface DeploymentOptions extends ApiDeploymentOptions {
  /** Templates whose images are installed from the start, beside the essential ones. */
  templates?: string[];
  /** Templates to have in place of the essential ones, which workers then don't install. The start is quicker. */
  only?: string[];
}

/** A deployment that can run workers too, with the images that `npm test` has built. */
export class Deployment extends ApiDeployment {
  constructor({ env, config, checkout, templates = [], only }: DeploymentOptions = {}) {
    const lock = builtImages(checkout && join(checkout, 'node_modules/.cache/fumehood'));
    super({ config, checkout, env: only ? { FUMEHOOD_INSTALL_IMAGES: 'false', ...env } : env });
    const names = only ?? ['python', 'node', 'bash', ...templates];
    const installed = Object.entries(lock.templates).filter(([name]) => names.includes(name));
    this.write('images.lock.json', JSON.stringify({ ...lock, templates: Object.fromEntries(installed) }));
  }

  async serve(env?: Env) {
    const service = await (await this.start('serve', env)).ready();
    return { service, client: this.client(service) };
  }

  protected override async removeContainers() {
    for (const engine of Object.values(ENGINES)) {
      for (const container of await engine.containersOf(this.id)) await engine.remove(this.id, container);
    }
    await docker('volume', 'rm', '--force', `fumehood-redis-${this.id}`);
    const ownEngine = engineNamed(this.env.FUMEHOOD_ENGINE);
    for (const id of (await readLedger(this.dir)).keys()) await ownEngine.importer(this.id).remove(id);
  }
}

/** Waits until the template's pools are full, and the worker has nothing else under way. */
export function warmPool(worker: Service, template: string) {
  return until(`a warm pool for ${template}`, async () => {
    const text = await worker.scrape();
    const sample = (name: string) =>
      Number(new RegExp(`^${name}\\{template="${template}"\\} (\\d+)`, 'm').exec(text)?.[1]);
    const isIdle = !/^fumehood_containers\{state="(busy|removing)"\} [1-9]/m.test(text);
    const poolSize = sample('fumehood_pool_size');
    return isIdle && poolSize > 0 && poolSize === sample('fumehood_pool_target');
  });
}

/** Returns a deployment with no workers, which closes when the test ends. */
export function deployApi(options?: ApiDeploymentOptions) {
  const deployment = new ApiDeployment(options);
  onTestFinished(() => deployment.close());
  return deployment;
}

/** The cluster's suite replaces this, so that the same tests run on a worker in a pod. */
export const deployments = { create: (options?: DeploymentOptions) => new Deployment(options) };

/** Returns a deployment that closes when the test ends. */
export function deploy(options?: DeploymentOptions) {
  const deployment = deployments.create(options);
  onTestFinished(() => deployment.close());
  return deployment;
}

/** Like `deploy`, but with only the Bash template, so that it takes half as long to start. */
export function deployBash(options?: DeploymentOptions) {
  return deploy({ only: ['bash'], ...options });
}

/** Runs one `fumehood serve` for a whole test file. The fields are set before the file's first test. */
export function useServer(options?: DeploymentOptions) {
  const server = {} as { deployment: Deployment; service: Service; client: Client };
  beforeAll(async () => {
    server.deployment = deployments.create(options);
    Object.assign(server, await server.deployment.serve());
  });
  afterAll(() => server.deployment?.close());
  return server;
}
