// E2B's own SDK, pointed at a deployment of two apis and its workers.
import { Sandbox, type SandboxOpts } from 'e2b';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { Deployment, type DeploymentOptions, deployBash, type Service } from './deployment.js';

// Were a URL ever missing, an SDK would turn to this domain.
process.env.E2B_DOMAIN = 'sandbox.invalid';

export interface Connection {
  apiKey: string;
  apiUrl: string;
  sandboxUrl: string;
}

/** The control plane goes to one api, and all else to the other. */
export function connectionTo(deployment: Deployment, control: Service, data: Service = control): Connection {
  return { apiKey: deployment.key, apiUrl: control.url, sandboxUrl: data.url };
}

/** A sandbox that lasts for one test. */
export async function sandboxOn(connection: Connection, options: SandboxOpts = {}) {
  const sandbox = await Sandbox.create({ ...connection, ...options });
  onTestFinished(async () => void (await sandbox.kill().catch(() => {})));
  return sandbox;
}

export interface Cluster {
  deployment: Deployment;
  apis: Service[];
  workers: Service[];
  connection: Connection;
  /** With the two apis' parts exchanged. */
  crossed: Connection;
}

/** For a whole file. The fields are set before its first test. */
export function useCluster({ workerCount = 1, ...options }: DeploymentOptions & { workerCount?: number } = {}) {
  const cluster = {} as Cluster;
  beforeAll(async () => {
    const deployment = new Deployment({ only: ['base'], ...options });
    cluster.deployment = deployment;
    const start = (role: 'api' | 'worker') => deployment.start(role);
    const apis = [await start('api')];
    const starting = Array.from({ length: workerCount }, () => start('worker'));
    const [second, ...workers] = await Promise.all([start('api'), ...starting]);
    apis.push(second);
    await Promise.all([...workers, ...apis].map((service) => service.ready()));
    const [connection, crossed] = [
      connectionTo(deployment, apis[0], second),
      connectionTo(deployment, second, apis[0]),
    ];
    Object.assign(cluster, { apis, workers, connection, crossed });
  });
  afterAll(() => cluster.deployment?.close());
  return cluster;
}

/** A call with no SDK, to a route into the sandbox. */
export function callInto(sandbox: Sandbox, { sandboxUrl }: Connection, path: string, init: RequestInit = {}) {
  const token: string = Reflect.get(sandbox, 'envdAccessToken');
  return fetch(sandboxUrl + path, {
    ...init,
    headers: { 'e2b-sandbox-id': sandbox.sandboxId, 'x-access-token': token, ...init.headers },
  });
}

export async function stdoutOf(sandbox: Sandbox, command: string) {
  return (await sandbox.commands.run(command)).stdout;
}

export const SMALL = 'templates: { bash: { sandbox: { memoryMb: 256, homeMb: 32, diskMb: 16, pids: 64 } } }';

/** What it rejects with. */
export const failure = (running: Promise<unknown>) =>
  running.then(
    () => expect.unreachable(),
    (error) => error,
  );

/** An api and a worker for one test, with small sandboxes. */
export async function deploySandboxes(options: DeploymentOptions = {}) {
  const deployment = deployBash({ ...options, config: `${SMALL}\n${options.config ?? ''}` });
  const api = await deployment.start('api');
  const worker = await (await deployment.start('worker')).ready();
  const connection = connectionTo(deployment, await api.ready());
  const create = (more = {}) => Sandbox.create('bash', { ...connection, ...more });
  return { deployment, api, worker, connection, create };
}
