// An api's HTTP client for the workers. It adds the worker's secret to each request, and closes the connections of
// workers that have died. The next hop is the worker's internal server (worker/sandboxes/worker-server.ts).

import { Agent, type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { SandboxError } from '../../core/contract/sandbox.js';
import {
  CONTROL_PATH,
  INTERNAL_HEADERS,
  MISDIRECTED_STATUS,
  TUNNEL_PATH,
  type WorkerCall,
  workerErrorSchema,
} from '../../core/contract/worker-calls.js';
import type { LocatedSandbox } from '../../core/store/sandbox-records.js';
import type { WorkerEndpoint, WorkerRegistry, WorkerStatus } from '../../core/store/worker-registry.js';
import { socketHostOf } from '../../core/system/hostname.js';
import { type RepeatingTask, repeat } from '../../core/system/repeat.js';

/** This is long because a create may have to start a container, and it is under the minute after which E2B's SDKs give up. */
const CALL_TIMEOUT_MS = 55_000;
/** These calls can move a sandbox's files, which takes as long as they are large. They go on if their caller gives up. */
const TRANSFER_ACTIONS: readonly WorkerCall['action'][] = [
  'restore',
  'pause',
  'pauseWithoutMemory',
  'dropMemory',
  'store',
  'save',
  'saveAll',
  'drain',
];
const TRANSFER_TIMEOUT_MS = 10 * 60_000;
const IDLE_TIMEOUT_MS = 30_000;
const LIVENESS_CHECK_INTERVAL_MS = 2000;

export interface WorkerTarget {
  worker: string;
  endpoint: WorkerEndpoint;
}

/** The worker need not have room for another sandbox. */
export function isReadyForSandboxes(worker: WorkerStatus): worker is WorkerStatus & { sandboxes: WorkerEndpoint } {
  return worker.sandboxes !== undefined && worker.whyNotReady === null;
}

export function readySandboxWorkers(workers: readonly WorkerStatus[]): WorkerTarget[] {
  return workers.filter(isReadyForSandboxes).map(({ id, sandboxes }) => ({ worker: id, endpoint: sandboxes }));
}

/** Resolves when the request has a connection. Until then, nothing of it has reached the worker. */
export function whenConnected(outgoing: ClientRequest): Promise<ClientRequest> {
  return new Promise((resolve, reject) => {
    outgoing.on('error', reject).once('socket', (socket) => {
      if (socket.connecting) socket.once('connect', () => resolve(outgoing));
      else if (!socket.destroyed) resolve(outgoing);
    });
  });
}

/** An error has this code when another worker answers at the address, as when a new one has a dead one's port. */
export const WRONG_WORKER = 'WRONG_WORKER';

export function throwIfWrongWorker({ statusCode }: IncomingMessage): void {
  if (statusCode === MISDIRECTED_STATUS) {
    throw Object.assign(new Error('Another worker has that address.'), { code: WRONG_WORKER });
  }
}

async function readWorkerError(response: IncomingMessage): Promise<SandboxError> {
  const body = await json(response).catch(() => undefined);
  const error = workerErrorSchema.safeParse(body).data;
  throwIfWrongWorker(response);
  return new SandboxError(error?.code ?? 'unavailable', error?.message ?? 'The worker failed. Its log has the cause.');
}

export class WorkerClient {
  private readonly agent = new Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
  /**
   * A host that loses power closes no socket, so these are tracked in order to close them when their worker is gone.
   */
  private readonly connectionsByWorker = new Map<string, Set<ClientRequest | Duplex>>();
  /** These workers were missing from the registry at the last check. */
  private missingWorkers = new Set<string>();
  private readonly livenessCheck: RepeatingTask;

  constructor(private readonly registry: WorkerRegistry) {
    this.livenessCheck = repeat(
      LIVENESS_CHECK_INTERVAL_MS,
      () => this.closeConnectionsOfDeadWorkers(),
      () => this.missingWorkers.clear(),
    );
  }

  /** Begins a request to a worker. The caller must send the body and handle the `error` event. */
  request(target: WorkerTarget, method: string, path: string, headers: OutgoingHttpHeaders): ClientRequest {
    const { url, secret } = target.endpoint;
    const { hostname, port } = new URL(url);
    const outgoing = request({
      agent: this.agent,
      host: socketHostOf(hostname),
      port,
      method,
      path,
      headers: { ...headers, [INTERNAL_HEADERS.secret]: secret },
    });
    return this.track(target.worker, outgoing);
  }

  /**
   * Sends a control call. It throws a SandboxError if the worker refuses, and Node's own error if it can't be reached.
   */
  async call(target: WorkerTarget, call: WorkerCall): Promise<unknown> {
    const outgoing = this.request(target, 'POST', CONTROL_PATH, {});
    const timeoutMs = TRANSFER_ACTIONS.includes(call.action) ? TRANSFER_TIMEOUT_MS : CALL_TIMEOUT_MS;
    const timer = setTimeout(() => outgoing.destroy(new Error('no answer')), timeoutMs);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        outgoing.on('response', resolve).on('error', reject).end(JSON.stringify(call));
      });
      if (response.statusCode !== 200) throw await readWorkerError(response);
      return await json(response);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Opens a connection to a port inside the sandbox. It fails in the same ways as `call`. */
  tunnel(sandbox: LocatedSandbox, port: number): Promise<Duplex> {
    const headers = {
      connection: 'upgrade',
      upgrade: 'tcp',
      [INTERNAL_HEADERS.sandbox]: sandbox.id,
      [INTERNAL_HEADERS.port]: port,
    };
    return new Promise((resolve, reject) => {
      this.request(sandbox, 'GET', TUNNEL_PATH, headers)
        .on('upgrade', (_response, socket, head) => {
          if (head.length > 0) socket.unshift(head);
          socket.allowHalfOpen = true;
          socket.setTimeout(0);
          socket.on('error', () => {});
          resolve(this.track(sandbox.worker, socket));
        })
        .on('response', (response) => readWorkerError(response).then(reject, reject))
        .on('error', reject)
        .end();
    });
  }

  async close(): Promise<void> {
    await this.livenessCheck.stop();
    const connections = [...this.connectionsByWorker.values()].flatMap((ofWorker) => [...ofWorker]);
    for (const connection of connections) connection.destroy();
    this.agent.destroy();
  }

  private track<T extends ClientRequest | Duplex>(worker: string, connection: T): T {
    const connections = this.connectionsByWorker.get(worker) ?? new Set();
    connections.add(connection);
    this.connectionsByWorker.set(worker, connections);
    connection.once('close', () => {
      if (connections.delete(connection) && connections.size === 0) this.connectionsByWorker.delete(worker);
    });
    return connection;
  }

  /**
   * A worker must be missing twice in a row, because just after a Redis outage live workers have yet to report again.
   */
  private async closeConnectionsOfDeadWorkers(): Promise<void> {
    const missingBefore = this.missingWorkers;
    this.missingWorkers = new Set();
    for (const [worker, connections] of this.connectionsByWorker) {
      if (await this.registry.isAlive(worker)) continue;
      this.missingWorkers.add(worker);
      if (!missingBefore.has(worker)) continue;
      for (const connection of connections) connection.destroy(new Error('The worker has left the registry.'));
    }
  }
}
