// One container's outbound connections. Each is checked against the rules, opened, rechecked while it stays open, and
// recorded for the egress log when it ends.
import type { Socket } from 'node:net';
import type { EgressLimits } from '../../core/config/egress-schema.js';
import { DECISION_BY_REASON, type EgressEntry, type EgressReason } from '../../core/contract/egress-log.js';
import type { HostRule } from '../../core/contract/host-rules.js';
import type { Address, Destination } from '../../core/contract/hosts.js';
import type { Dialler } from './dialler.js';
import { askIfNeeded, checkHostName, type EgressPermissions } from './guard.js';
import { EgressRefusal } from './refusal.js';

const RECHECK_INTERVAL_MS = 1000;
const MAX_REMEMBERED_DENIALS = 10;

type EgressDecision = Omit<EgressEntry, 'executionId' | 'sandboxId'>;

export interface EgressConnectionsOptions {
  permissions(): EgressPermissions;
  limits(): EgressLimits;
  dialler: Dialler;
  record(decision: EgressDecision): void;
}

interface OpenConnection {
  destination: Destination;
  rule: HostRule;
  address: Address | undefined;
  requestedAt: number;
  secretNames: Set<string>;
  /** This many of its bytes, in both directions together, have been counted against the byte limit. */
  countedBytes: number;
  /** This is when `countedBytes` last grew, by `performance.now()`. */
  lastActiveAt: number;
}

function toDecision(reason: EgressReason, destination: Destination | undefined, requestedAt: number): EgressDecision {
  return {
    at: new Date(requestedAt).toISOString(),
    host: destination?.host.text ?? null,
    port: destination?.port ?? null,
    decision: DECISION_BY_REASON[reason],
    reason,
    rule: null,
    address: null,
    secrets: [],
    sentBytes: 0,
    receivedBytes: 0,
    durationMs: Math.max(0, Date.now() - requestedAt),
    count: 1,
  };
}

export class EgressConnections {
  /** The first few distinct permanent denials are kept here, for the hint in an execution's result. */
  readonly denials: EgressRefusal[] = [];
  /** A sandbox's hints need the latest one instead, with its time by `performance.now()`. */
  lastDenial: { refusal: EgressRefusal; at: number } | undefined;
  /** Once this is true, the container may have had an effect on the outside world. */
  hasDialled = false;

  private readonly openConnections = new Map<Socket, OpenConnection>();
  private readonly pendingDials = new Set<Promise<unknown>>();
  private readonly recheckTimer = setInterval(() => this.recheckOpen(), RECHECK_INTERVAL_MS).unref();
  /**
   * Bytes are counted on both sides of the proxy, and the limit applies to the larger count. The two differ by what
   * the proxy drops, such as a flood of 1xx replies, and by what it decompresses.
   */
  private readonly bytesUsed = { containerSide: 0, hostSide: 0 };

  constructor(private readonly options: EgressConnectionsOptions) {}

  get isOverByteLimit(): boolean {
    return Math.max(this.bytesUsed.containerSide, this.bytesUsed.hostSide) > this.options.limits().bytes;
  }

  /** Call this before `authorize`. It waits for a person if the destination needs that, and never rejects. */
  awaitApproval(destination: Destination): Promise<void> | undefined {
    return askIfNeeded(destination, this.options.permissions());
  }

  /** Returns the rule that allows the destination. Otherwise it records an EgressRefusal and throws it. */
  authorize(destination: Destination): HostRule {
    const ruleOrRefusal = checkHostName(destination, this.options.permissions());
    if (ruleOrRefusal instanceof EgressRefusal) throw this.recordRefusal(ruleOrRefusal);
    if (this.isOverByteLimit) throw this.recordRefusal(new EgressRefusal('byte_limit', destination));
    return ruleOrRefusal;
  }

  /**
   * Authorizes the destination and connects to it. With `isSecure`, it also sets up TLS and verifies the certificate.
   * It rejects with an EgressRefusal that has already been recorded.
   */
  open(destination: Destination, isSecure: boolean, signal: AbortSignal): Promise<Socket> {
    const pending = this.dial(destination, isSecure, signal).finally(() => this.pendingDials.delete(pending));
    this.pendingDials.add(pending);
    return pending;
  }

  /** Returns the same refusal, so that the caller can throw it. */
  recordRefusal(refusal: EgressRefusal, matchedRule?: HostRule, requestedAt: number = Date.now()): EgressRefusal {
    const { reason, destination, details } = refusal;
    this.rememberDenial(refusal);
    this.options.record({
      ...toDecision(reason, destination, requestedAt),
      rule: details.rule ?? matchedRule?.text ?? null,
      address: details.address ?? null,
    });
    return refusal;
  }

  /** Adds the names of secrets that were sent on the socket to its entry in the egress log. */
  recordSecrets(socket: Socket, names: readonly string[]): void {
    for (const name of names) this.openConnections.get(socket)?.secretNames.add(name);
  }

  /** Ends an open connection, and records the refusal as the reason. */
  abort(socket: Socket, refusal: EgressRefusal): void {
    this.rememberDenial(refusal);
    this.endAndRecord(socket, refusal.reason);
  }

  /** Counts bytes on the container's side. If they pass the limit, it ends every connection and returns false. */
  countBytes(bytes: number): boolean {
    this.bytesUsed.containerSide += bytes;
    if (!this.isOverByteLimit) return true;
    this.abortAllAtByteLimit();
    return false;
  }

  /** Ends the connections that the rules no longer allow, that are idle, or that are past the byte limit. */
  recheckOpen(): void {
    for (const [socket, connection] of this.openConnections) {
      const refusal = this.findRefusal(connection);
      if (refusal) {
        this.abort(socket, refusal);
        continue;
      }
      const newBytes = this.countHostSideBytes(socket, connection);
      const isIdle = newBytes === 0 && performance.now() - connection.lastActiveAt >= this.options.limits().idleMs;
      if (isIdle) this.endAndRecord(socket, 'idle');
    }
    if (this.isOverByteLimit) this.abortAllAtByteLimit();
  }

  /** Ends and records every connection. It waits for pending dials, so the caller should abort their signals first. */
  async close(): Promise<void> {
    clearInterval(this.recheckTimer);
    await Promise.allSettled(this.pendingDials);
    for (const socket of this.openConnections.keys()) this.endAndRecord(socket, 'rule_matched');
  }

  private async dial(destination: Destination, isSecure: boolean, signal: AbortSignal): Promise<Socket> {
    const { dialler, permissions } = this.options;
    const rule = this.authorize(destination);
    const requestedAt = Date.now();
    this.hasDialled = true;
    try {
      const dialled = await dialler.dial(destination, permissions(), signal);
      const socket = isSecure ? await dialler.startTls(dialled, destination, signal) : dialled.socket;
      this.openConnections.set(socket, {
        destination,
        rule,
        address: dialled.address,
        requestedAt,
        secretNames: new Set(),
        countedBytes: 0,
        lastActiveAt: performance.now(),
      });
      socket.once('close', () => this.endAndRecord(socket, 'rule_matched'));
      return socket;
    } catch (error) {
      const refusal = error instanceof EgressRefusal ? error : new EgressRefusal('unreachable', destination);
      throw this.recordRefusal(refusal, rule, requestedAt);
    }
  }

  /** Returns the reason why the current rules do not allow the connection, or undefined if they do. */
  private findRefusal({ destination, address }: OpenConnection): EgressRefusal | undefined {
    const permissions = this.options.permissions();
    const ruleOrRefusal = checkHostName(destination, permissions);
    if (ruleOrRefusal instanceof EgressRefusal) return ruleOrRefusal;
    return address ? this.options.dialler.checkAddress(address, destination, permissions) : undefined;
  }

  /** Counts the bytes that the socket has carried since the last call, and returns how many they are. */
  private countHostSideBytes(socket: Socket, connection: OpenConnection): number {
    const newBytes = socket.bytesRead + socket.bytesWritten - connection.countedBytes;
    if (newBytes <= 0) return 0;
    this.bytesUsed.hostSide += newBytes;
    connection.countedBytes += newBytes;
    connection.lastActiveAt = performance.now();
    return newBytes;
  }

  private abortAllAtByteLimit(): void {
    for (const [socket, { destination }] of this.openConnections) {
      this.abort(socket, new EgressRefusal('byte_limit', destination));
    }
  }

  private endAndRecord(socket: Socket, reason: EgressReason): void {
    const connection = this.openConnections.get(socket);
    if (!connection) return;
    this.openConnections.delete(socket);
    this.countHostSideBytes(socket, connection);
    this.options.record({
      ...toDecision(reason, connection.destination, connection.requestedAt),
      rule: connection.rule.text,
      address: connection.address?.toString() ?? null,
      secrets: [...connection.secretNames],
      sentBytes: socket.bytesWritten,
      receivedBytes: socket.bytesRead,
    });
    // The socket is destroyed with an error, so that a truncated reply cannot pass for a complete one.
    socket.destroy(new Error('The proxy ended the connection.'));
  }

  private rememberDenial(refusal: EgressRefusal): void {
    if (!refusal.isPermanent) return;
    this.lastDenial = { refusal, at: performance.now() };
    const isKnown = this.denials.some(
      ({ destinationLabel: where, reason }) => where === refusal.destinationLabel && reason === refusal.reason,
    );
    if (!isKnown && this.denials.length < MAX_REMEMBERED_DENIALS) this.denials.push(refusal);
  }
}
