// Runs the compose stack under a project name of its own, so that it never touches a developer's stack.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';
import { copyOfCheckout } from './checkout.js';
import { Client } from './client.js';
import { docker } from './docker.js';

/** This timeout is long because the first start builds every image. */
export const LONG_MS = 30 * 60_000;

export interface Series {
  metric: Record<string, string>;
  value?: [number, string];
  values?: [number, string][];
}

export class Stack {
  readonly project = `fumehood-test-${randomBytes(4).toString('hex')}`;
  /** The stack runs from a copy of the checkout, so that a test can edit it as an operator would. */
  readonly checkout = copyOfCheckout();
  readonly env: NodeJS.ProcessEnv = {
    ...process.env,
    COMPOSE_PROJECT_NAME: this.project,
    FUMEHOOD_PORT: '0',
    FUMEHOOD_PREVIEW_PORT: '0',
    FUMEHOOD_GRAFANA_PORT: '0',
    // The developer's own values of these would take precedence over the copy's .env file.
    COMPOSE_FILE: undefined,
    COMPOSE_PROFILES: undefined,
    FUMEHOOD_API_KEY: undefined,
    REDIS_URL: undefined,
  };

  write(path: string, text: string) {
    writeFileSync(join(this.checkout, path), text);
  }

  /** Runs lines of Bash from the docs, in which `docker compose` is whichever Compose the set-up found. */
  async shell(script: string, ...args: string[]) {
    const composeProgram = process.env.TEST_COMPOSE;
    if (!composeProgram)
      throw new Error('These tests need Docker Compose. Run them with: npm run test:system -- compose');
    const alias = composeProgram === 'plugin' ? '' : 'docker() { shift; "$TEST_COMPOSE" "$@"; }';
    const { stdout } = await promisify(execFile)('bash', ['-ec', `${alias}\n${script}`, 'bash', ...args], {
      cwd: this.checkout,
      env: this.env,
      maxBuffer: 2 ** 26,
    });
    return stdout.trim();
  }

  compose(...args: string[]) {
    return this.shell('docker compose "$@" </dev/null', ...args);
  }

  up(...args: string[]) {
    return this.compose('up', '--detach', '--wait', ...args);
  }

  inside(service: string, ...command: string[]) {
    return this.compose('exec', '-T', service, ...command);
  }

  async connect() {
    const address = await this.compose('port', 'api', '8080');
    return new Client(`http://${address}`, await this.inside('api', 'cat', '/data/api-key'));
  }

  /** Calls Prometheus's API from inside its container, since its port is not published. */
  async prometheus(route: string, parameters: Record<string, string> = {}) {
    const url = `http://127.0.0.1:9090/api/v1/${route}?${new URLSearchParams(parameters)}`;
    return JSON.parse(await this.inside('prometheus', 'wget', '-O-', url)).data;
  }

  async query(query: string): Promise<Series[]> {
    return (await this.prometheus('query', { query })).result;
  }

  async figure(query: string) {
    return Number((await this.query(query))[0]?.value?.[1]);
  }

  async close() {
    await this.compose('--profile', '*', 'down', '--volumes');
    // Compose's own --rmi removes related images side by side, and fails when one removal takes another's image.
    const images = await docker('images', '--format', '{{.Repository}}', '--filter', `reference=${this.project}-*`);
    for (const image of images.split('\n').filter(Boolean)) await docker('rmi', image);
    rmSync(this.checkout, { recursive: true });
  }
}

/** Runs one stack for a whole test file. */
export function useStack(start: (stack: Stack) => Promise<unknown>) {
  const stack = new Stack();
  beforeAll(() => start(stack), LONG_MS);
  afterAll(() => stack.close(), LONG_MS);
  return stack;
}

/**
 * Provides an address of this host that is on no stack's network: the gateway of an empty network. A container reaches
 * it only by its default route, as it would another host. The field is set before the file's first test.
 */
export function useOutsideAddress() {
  const name = `fumehood-test-${randomBytes(4).toString('hex')}`;
  const outside = { address: '' };
  beforeAll(async () => {
    await docker('network', 'create', name);
    outside.address = await docker('network', 'inspect', '--format', '{{(index .IPAM.Config 0).Gateway}}', name);
  });
  afterAll(() => docker('network', 'rm', name));
  return outside;
}
