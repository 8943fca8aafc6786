// The steps of start-up that only a process with a worker takes.
import { randomBytes } from 'node:crypto';
import type { AddressInfo } from 'node:net';
import type { Redis } from 'ioredis';
import { printStep } from '../core/system/terminal.js';
import { type Engine, UnsupportedHostError } from '../worker/engines/engine.js';
import type { Worker } from '../worker/worker.js';
import type { Closer, SharedParts } from './parts.js';
import { explainListenFailure, urlOfAddress } from './ports.js';
import type { Settings } from './settings.js';
import {
  createEngine,
  createImporter,
  createInstaller,
  hasDaemon,
  imageCacheMbOf,
  loadDeploymentId,
  registrySettings,
} from './wiring.js';

interface WorkerEngine {
  /** The engine marks each container that it makes with this id. */
  workerId: string;
  engine: Engine;
}

export async function openWorkerEngine(settings: Settings, closers: Closer[]): Promise<WorkerEngine> {
  const workerId = `wk_${randomBytes(8).toString('hex')}`;
  const engine = createEngine(settings, { deployment: await loadDeploymentId(settings), worker: workerId });
  await throwIfHostUnsupported(engine, settings);
  // If closing fails, another worker's reaper removes the containers that are left.
  closers.push(() => engine.close().catch(() => {}));
  return { workerId, engine };
}

/** Stops start-up for a fault that waiting cannot fix. The worker reports any other fault itself, and keeps trying. */
async function throwIfHostUnsupported(engine: Engine, settings: Settings): Promise<void> {
  // With no daemon that might still come up, whatever the host lacks now, it will go on lacking.
  if (!hasDaemon(settings)) await engine.describe();
  // A Docker daemon that is down is worth waiting for, but one of the wrong kind is not.
  await engine.ping().catch((error: unknown) => {
    if (error instanceof UnsupportedHostError) throw error;
  });
}

export async function startWorker(
  settings: Settings,
  shared: SharedParts,
  { workerId, engine }: WorkerEngine,
): Promise<Worker> {
  // The import is dynamic so that a process with only an api does not load `Worker`, or what only it needs.
  const { Worker } = await import('../worker/worker.js');
  return new Worker({
    ...shared,
    id: workerId,
    log: shared.log.child({ workerId }),
    engine,
    engineName: settings.FUMEHOOD_ENGINE,
    proofIntervalMs: settings.FUMEHOOD_PROOF_INTERVAL_MS,
    installer: createInstaller(settings),
    importer: createImporter(settings, await loadDeploymentId(settings)),
    imageCacheMb: imageCacheMbOf(settings),
    installImages: settings.FUMEHOOD_INSTALL_IMAGES,
    sharesImages: settings.FUMEHOOD_SHARE_IMAGES,
    registries: registrySettings(settings),
    dataDir: settings.FUMEHOOD_DATA_DIR,
    capacity: { cpus: settings.FUMEHOOD_WORKER_CPUS, memoryMb: settings.FUMEHOOD_WORKER_MEMORY_MB },
    maxSandboxes: settings.FUMEHOOD_WORKER_SANDBOXES,
    prebuildTemplates: settings.FUMEHOOD_PREBUILD_TEMPLATES.filter((name) => name !== 'none'),
    encryptionKeys: settings.FUMEHOOD_ENCRYPTION_KEY ?? [],
    readVariable: settings.readVariable,
    onStep: printStep,
  });
}

/** Opens the port through which apis reach this worker's sandboxes, and tells the worker which URL to publish. */
export async function listenForSandboxCalls(worker: Worker, settings: Settings, redis: Redis): Promise<void> {
  const address = { host: settings.FUMEHOOD_WORKER_HOST, port: settings.FUMEHOOD_WORKER_PORT };
  const { app } = worker.server;
  await explainListenFailure('FUMEHOOD_WORKER', address, app.listen(address));
  const bound = app.server.address() as AddressInfo;
  // If the worker listens on every interface, the one that reaches Redis is the likeliest to be reachable by an api.
  worker.serverUrl = () => settings.FUMEHOOD_WORKER_URL ?? urlOfAddress(bound, redis.stream?.localAddress);
}
