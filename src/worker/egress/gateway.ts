// One container's egress. The gateway accepts its programs' connections from the guest, hands them to the HTTP proxy,
// and holds the network rules that apply to the container now.
import { setMaxListeners } from 'node:events';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { EgressEntry } from '../../core/contract/egress-log.js';
import type { GrantedNetwork } from '../../core/policy/network.js';
import type { Caller } from '../../core/store/api-keys.js';
import { Wakeup } from '../../core/system/wakeup.js';
import type { Log } from '../../core/telemetry/log.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { CertificateAuthority } from './certificate-authority.js';
import { EgressConnections } from './connections.js';
import { Credentials } from './credentials.js';
import type { Dialler } from './dialler.js';
import { CA_BUNDLE_PATH, proxyVariables } from './environment.js';
import type { EgressPermissions, HostApprover } from './guard.js';
import type { EgressLogWriter } from './log-writer.js';
import { meterConnection } from './metered-connection.js';
import { HttpProxy } from './proxy.js';
import { EgressRefusal } from './refusal.js';
import { placeholderFor, type SecretReader } from './secret-reader.js';

/** Accepts are rate-limited, because each one costs the worker CPU that the container's own limit does not cover. */
const MAX_ACCEPTS_PER_WINDOW = 25;
const ACCEPT_WINDOW_MS = 100;
const ACCEPT_RETRY_MS = 100;
const FREE_SLOT_POLL_INTERVAL_MS = 1000;
/** A connection that opens after the byte limit is used up may carry this much, so that it can be told of the limit. */
const OVER_LIMIT_GRACE_BYTES = 128 * 1024;
/**
 * A program's connection may stay idle this much longer than the outbound one. EgressConnections then notices first,
 * and the egress log gives `idle` as the reason.
 */
const IDLE_GRACE_MS = 3000;

/** The execution, sandbox or build, and its caller, under which a gateway's connections are logged. */
export type EgressSubject = Pick<EgressEntry, 'executionId' | 'sandboxId' | 'buildId'> & { caller: Caller };

/** All of a worker's gateways share these. */
export interface GatewayDependencies {
  config: CurrentConfig;
  dialler: Dialler;
  secretReader: SecretReader;
  logWriter: EgressLogWriter;
  log: Log;
  authority(): Promise<CertificateAuthority>;
  /** This set holds the open connections from all containers, so that the worker's limit can be enforced. */
  workerClients: Set<Duplex>;
}

export interface ContainerEndpoint {
  guest: Pick<GuestClient, 'accept' | 'lost'>;
  /** The guest listens on this port of the container's loopback. */
  port: number;
  /** Programs must trust the root certificates in this bundle. It is undefined if the image's own are enough. */
  caBundle: Buffer | undefined;
  approver: HostApprover | undefined;
}

export class EgressGateway {
  readonly connections: EgressConnections;
  private readonly proxy: HttpProxy;
  /** Each open connection from a program has a controller, which is aborted when the connection closes. */
  private readonly clients = new Map<Duplex, AbortController>();
  private readonly slotFreed = new Wakeup();
  private isClosed = false;

  constructor(
    private network: GrantedNetwork,
    subject: EgressSubject,
    private readonly endpoint: ContainerEndpoint,
    private readonly dependencies: GatewayDependencies,
  ) {
    const { caller, ...ids } = subject;
    const { config, dialler, logWriter, secretReader, log, authority } = dependencies;
    const permissions = (): EgressPermissions => ({
      network: this.network,
      policy: policyOf(config(), caller.keyName),
      approver: endpoint.approver,
    });
    this.connections = new EgressConnections({
      permissions,
      dialler,
      limits: () => config().egress,
      record: (decision) => logWriter.add(caller, { ...decision, ...ids }),
    });
    const credentials = new Credentials({ permissions, config, secretReader, log });
    this.proxy = new HttpProxy({ connections: this.connections, credentials, authority });
    void this.runAcceptLoop();
  }

  /** Programs need these variables to find the proxy. A secret's variable holds only a placeholder. */
  get env(): Record<string, string> {
    const placeholders = Object.fromEntries(this.network.secrets.map((name) => [name, placeholderFor(name)]));
    const { port, caBundle } = this.endpoint;
    return { ...placeholders, ...proxyVariables(port, caBundle !== undefined) };
  }

  /** The caller must write these files into the container before any program starts. */
  get files(): { path: string; content: Buffer; mode: number }[] {
    const { caBundle } = this.endpoint;
    return caBundle ? [{ path: CA_BUNDLE_PATH, content: caBundle, mode: 0o644 }] : [];
  }

  /** Replaces the rules, and at once ends the connections that the new ones do not allow. */
  update(network: GrantedNetwork): void {
    this.network = network;
    this.connections.recheckOpen();
    this.proxy.recheckOpen();
  }

  /** Ends every connection, and resolves when they are in the egress log or Redis has failed. It never rejects. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.slotFreed.notify();
    for (const [client, clientClosed] of this.clients) {
      clientClosed.abort();
      client.destroy();
    }
    await this.connections.close();
    await this.flushLog();
  }

  flushLog(): Promise<void> {
    return this.dependencies.logWriter.flush();
  }

  /** Connections beyond the container's limit are not refused. They wait in the listen backlog of the guest's port. */
  private async runAcceptLoop(): Promise<void> {
    const { guest } = this.endpoint;
    let acceptsInWindow = 0;
    let windowStartedAt = performance.now();
    while (!this.isClosed && !guest.lost) {
      if (this.clients.size >= this.dependencies.config().egress.connections) {
        await this.slotFreed.sleep(FREE_SLOT_POLL_INTERVAL_MS);
        continue;
      }
      const socket = await guest.accept().catch(() => sleep(ACCEPT_RETRY_MS, undefined));
      if (socket) this.admit(socket);

      acceptsInWindow++;
      if (acceptsInWindow >= MAX_ACCEPTS_PER_WINDOW) {
        await sleep(Math.max(0, windowStartedAt + ACCEPT_WINDOW_MS - performance.now()));
        acceptsInWindow = 0;
        windowStartedAt = performance.now();
      }
    }
  }

  private admit(socket: Duplex): void {
    const { config, workerClients } = this.dependencies;
    const { idleMs, workerConnections } = config().egress;
    const client = this.meter(socket, idleMs);
    if (this.isClosed) {
      client.destroy();
      return;
    }
    if (workerClients.size >= workerConnections) {
      const refusal = this.connections.recordRefusal(new EgressRefusal('connection_limit', undefined));
      client.resume().end(refusal.rawResponse, () => client.destroy());
      return;
    }

    const clientClosed = new AbortController();
    setMaxListeners(0, clientClosed.signal);
    this.clients.set(client, clientClosed);
    workerClients.add(client);
    client.once('close', () => {
      this.clients.delete(client);
      workerClients.delete(client);
      clientClosed.abort();
      this.slotFreed.notify();
    });
    this.proxy.serve(client, clientClosed.signal);
  }

  private meter(socket: Duplex, idleMs: number): Duplex {
    let graceBytes = this.connections.isOverByteLimit ? OVER_LIMIT_GRACE_BYTES : 0;
    const allowBytes = (bytes: number): boolean => {
      graceBytes -= bytes;
      const isWithinLimit = this.connections.countBytes(bytes);
      return isWithinLimit || graceBytes > 0;
    };
    return meterConnection(socket, allowBytes, idleMs + IDLE_GRACE_MS);
  }
}
