// Turns an allowed destination into a socket. The name is resolved once, each address is checked, and exactly an
// address that passed is dialled, so a DNS server cannot swap in another address after the check.

import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { connect as connectTls, type TLSSocket } from 'node:tls';
import type { EgressConfig, UpstreamProxy } from '../../core/config/egress-config.js';
import { matchesHost } from '../../core/contract/host-rules.js';
import {
  type Address,
  type Destination,
  hostFromAddress,
  parseAddress,
  withoutBrackets,
} from '../../core/contract/hosts.js';
import { codeOf, messageOf } from '../../core/system/errors.js';
import { socketHostOf } from '../../core/system/hostname.js';
import type { Log } from '../../core/telemetry/log.js';
import { checkAddress, type EgressPermissions } from './guard.js';
import { type NetworkAccess, waitForSocketEvent } from './network-access.js';
import { EgressRefusal } from './refusal.js';
import { defaultPort } from './request-target.js';
import { encodeBasicCredentials, type SecretReader } from './secret-reader.js';
import type { TrustedRoots } from './trusted-roots.js';

/** The DNS lookup, the attempt on each address and the TLS handshake each get this long. */
const STEP_TIMEOUT_MS = 10_000;
const MAX_ADDRESSES_TRIED = 3;
const CERTIFICATE_ERROR_CODE = /CERT|SIGNATURE|ISSUER|INVALID_CA|PURPOSE|PATH_LENGTH/;

export interface DialResult {
  socket: Socket;
  /** The address is undefined if the operator's upstream proxy resolved the name. */
  address: Address | undefined;
}

export interface DiallerOptions {
  settings(): EgressConfig;
  networkAccess: NetworkAccess;
  roots: TrustedRoots;
  secretReader: SecretReader;
  log: Log;
}

/** Runs `step` with a signal that aborts when `signal` does, or when the step's time is up. */
async function withStepTimeout<T>(signal: AbortSignal, step: (stepSignal: AbortSignal) => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, STEP_TIMEOUT_MS);
  signal.addEventListener('abort', abort);
  return step(controller.signal).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  });
}

/** Sends a CONNECT on a socket to an upstream proxy, and resolves when the socket has become the tunnel. */
async function requestTunnel(
  socket: Socket,
  authority: string,
  basicCredentials: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const headers: OutgoingHttpHeaders = { host: authority };
  if (basicCredentials) headers['proxy-authorization'] = `Basic ${basicCredentials}`;
  const connectRequest = request({ method: 'CONNECT', path: authority, headers, createConnection: () => socket });
  // `once` stops listening when it settles, and an error after that must not crash the worker.
  connectRequest.on('error', () => {});
  connectRequest.end();

  const [reply, , head] = (await once(connectRequest, 'connect', { signal })) as [IncomingMessage, Socket, Buffer];
  const { statusCode = 0 } = reply;
  if (statusCode < 200 || statusCode > 299) throw new Error(`It answered ${statusCode}.`);
  if (head.length > 0) socket.unshift(head);
}

export class Dialler {
  /** A failure of the upstream proxy is logged only when it differs from the one before. */
  private lastProxyFailure: string | undefined;

  constructor(private readonly options: DiallerOptions) {}

  /**
   * The caller must have checked the host name already, or else set `alwaysChecksAddress`, so that not even an upstream
   * proxy resolves it. This rejects only with an EgressRefusal.
   */
  async dial(
    destination: Destination,
    permissions: EgressPermissions,
    signal: AbortSignal,
    { alwaysChecksAddress = false }: { alwaysChecksAddress?: boolean } = {},
  ): Promise<DialResult> {
    const { host, port } = destination;
    const settings = this.options.settings();
    const bypassesProxy = settings.proxy?.except.some((rule) => matchesHost(rule, host));
    const proxy = bypassesProxy ? undefined : settings.proxy;
    const isResolvedByProxy =
      proxy?.resolvesNames && !alwaysChecksAddress && !host.address && !settings.addresses.has(host.text);
    const candidates = isResolvedByProxy
      ? [undefined]
      : await this.findAllowedAddresses(destination, permissions, signal);

    for (const address of candidates) {
      const target = address ? hostFromAddress(address) : host;
      const connect = (stepSignal: AbortSignal): Promise<Socket> =>
        proxy
          ? this.connectThroughProxy(proxy, `${target.text}:${port}`, stepSignal)
          : this.options.networkAccess.connect(withoutBrackets(target), port, stepSignal);
      const socket = await withStepTimeout(signal, connect).catch(() => undefined);
      if (socket) return { socket, address };
    }
    throw new EgressRefusal('unreachable', destination, { address: candidates[0]?.toString() });
  }

  /** Returns the reason why the address may not be dialled now, or undefined if it may. */
  checkAddress(address: Address, destination: Destination, permissions: EgressPermissions): EgressRefusal | undefined {
    return checkAddress(address, destination, permissions, this.options.settings().deniedRanges);
  }

  /** Verifies the certificate for the host that was allowed. This rejects only with an EgressRefusal. */
  async startTls({ socket, address }: DialResult, destination: Destination, signal: AbortSignal): Promise<TLSSocket> {
    try {
      return await withStepTimeout(signal, (stepSignal) =>
        this.handshake(socket, withoutBrackets(destination.host), stepSignal),
      );
    } catch (error) {
      socket.destroy();
      const reason = CERTIFICATE_ERROR_CODE.test(codeOf(error) ?? '') ? 'bad_certificate' : 'unreachable';
      throw new EgressRefusal(reason, destination, { address: address?.toString() });
    }
  }

  /** Returns the addresses to try, in order. If none is allowed, it throws the refusal of the first. */
  private async findAllowedAddresses(
    destination: Destination,
    permissions: EgressPermissions,
    signal: AbortSignal,
  ): Promise<Address[]> {
    const { host } = destination;
    const addresses = host.address ? [host.address] : await this.resolve(host.text, signal);
    const refusals = addresses.map((address) => this.checkAddress(address, destination, permissions));
    const allowed = addresses.filter((_, index) => !refusals[index]);
    if (allowed.length === 0) throw refusals[0] ?? new EgressRefusal('unresolved', destination);
    if (allowed.length <= MAX_ADDRESSES_TRIED) return allowed;
    // IPv6 addresses come after IPv4 ones, so keeping the last gives a worker that has only IPv6 one that it can reach.
    return [...allowed.slice(0, MAX_ADDRESSES_TRIED - 1), ...allowed.slice(-1)];
  }

  /** The operator's fixed addresses take the place of DNS. A lookup that fails gives no addresses. */
  private async resolve(name: string, signal: AbortSignal): Promise<Address[]> {
    const { settings, networkAccess } = this.options;
    const answers =
      settings().addresses.get(name) ??
      (await withStepTimeout(signal, (stepSignal) => networkAccess.resolve(name, stepSignal)).catch(() => []));
    return answers.flatMap((answer) => parseAddress(answer) ?? []);
  }

  private async handshake(socket: Socket, host: string, signal: AbortSignal): Promise<TLSSocket> {
    const tlsSocket = connectTls({
      socket,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext: this.options.roots.secureContext,
      // This is set explicitly, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn verification off.
      rejectUnauthorized: true,
    });
    return waitForSocketEvent(tlsSocket, 'secureConnect', signal);
  }

  private async connectThroughProxy(proxy: UpstreamProxy, authority: string, signal: AbortSignal): Promise<Socket> {
    const { networkAccess, secretReader, log } = this.options;
    const { url, login } = proxy;
    const proxyHost = socketHostOf(url.hostname);
    const isSecure = url.protocol === 'https:';
    let socket: Socket | undefined;
    try {
      const basicCredentials = login
        ? encodeBasicCredentials(login.username, secretReader.read('egress.proxy.password', login.password))
        : undefined;
      socket = await networkAccess.connect(proxyHost, Number(url.port || defaultPort(isSecure)), signal);
      if (isSecure) socket = await this.handshake(socket, proxyHost, signal);
      await requestTunnel(socket, authority, basicCredentials, signal);
      this.lastProxyFailure = undefined;
      return socket;
    } catch (error) {
      socket?.destroy();
      const reason = messageOf(error);
      if (reason !== this.lastProxyFailure) log.warn({ reason }, 'egress.proxy did not make a connection');
      this.lastProxyFailure = reason;
      throw error;
    }
  }
}
