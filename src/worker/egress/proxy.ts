// The HTTP proxy of one container. Its server listens on no port: the gateway hands it each connection.
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { type Destination, parseDestination } from '../../core/contract/hosts.js';
import { codeOf } from '../../core/system/errors.js';
import { allowHalfClose, watchForHangUp } from '../../core/system/half-close.js';
import { keepEveryHeader } from '../../core/system/http.js';
import type { CertificateAuthority } from './certificate-authority.js';
import { HANDSHAKE_RECORD } from './client-hello.js';
import type { EgressConnections } from './connections.js';
import type { Credentials } from './credentials.js';
import { Forwarder, MAX_HEADER_BYTES } from './forwarder.js';
import { passThrough, serverNameMatches } from './passthrough.js';
import { EgressRefusal, sendRawRefusal } from './refusal.js';
import { HTTP_PORT, type Origin } from './request-target.js';
import { ProxiedRequest } from './websocket.js';

const TUNNEL_ESTABLISHED = 'HTTP/1.1 200 Connection established\r\n\r\n';

export interface HttpProxyOptions {
  connections: EgressConnections;
  credentials: Credentials;
  authority(): Promise<CertificateAuthority>;
}

/** Resolves with the next byte without consuming it, or with undefined if the connection ends first. */
function peekFirstByte(client: Duplex): Promise<number | undefined> {
  return new Promise((resolve) => {
    const onEnd = (): void => resolve(undefined);
    client.once('end', onEnd).once('close', onEnd);
    client.once('data', (chunk: Buffer) => {
      client.pause().unshift(chunk);
      resolve(chunk[0]);
    });
    client.resume();
  });
}

/** Node's parser also reports an error when a client hangs up in mid-request, which is not malformed HTTP. */
function isMalformedHttp(error: Error): boolean {
  const code = codeOf(error) ?? '';
  return code.startsWith('HPE_') && code !== 'HPE_INVALID_EOF_STATE';
}

export class HttpProxy {
  private readonly server = keepEveryHeader(
    createServer({ IncomingMessage: ProxiedRequest, maxHeaderSize: MAX_HEADER_BYTES, requireHostHeader: false }),
  );
  /** These are the outbound sockets of the tunnels that the proxy does not read. */
  private readonly opaqueTunnels = new Map<Socket, Destination>();
  private readonly forwarders = new WeakMap<Duplex, Forwarder>();

  constructor(private readonly options: HttpProxyOptions) {
    const { server } = this;
    // Node's keep-alive timeout is off, because the gateway has its own idle timeout for the whole connection.
    server.keepAliveTimeout = 0;
    allowHalfClose(server);
    server.on('request', (request, response) => this.forward(request, response));
    server.on('checkExpectation', (request, response) => {
      watchForHangUp(response);
      this.forward(request, response);
    });
    server.on(
      'upgrade',
      (request, client, head) => void this.forwarders.get(client)?.openWebSocket(request, client, head),
    );
    server.on('connect', (request, client, head) => {
      if (head.length > 0) client.unshift(head);
      this.handleConnect(request, client).catch((error: unknown) => {
        if (error instanceof EgressRefusal) sendRawRefusal(client, error);
        else client.destroy();
      });
    });
    server.on('clientError', (error, client) => this.handleClientError(error, client));
  }

  /**
   * Reads HTTP requests from a program's connection. `clientClosed` must abort when that connection closes. If the
   * connection has already made a CONNECT, `tunnel` is the origin that it named.
   */
  serve(client: Duplex, clientClosed: AbortSignal, tunnel?: Origin): void {
    this.forwarders.set(client, new Forwarder(tunnel, this.options, clientClosed));
    this.server.emit('connection', client);
    client.resume();
  }

  /** Ends the opaque tunnels to hosts that now need headers set, so that their clients reconnect and get them. */
  recheckOpen(): void {
    for (const [upstream, destination] of this.opaqueTunnels) {
      if (this.options.credentials.hasAnyFor(destination)) upstream.destroy();
    }
  }

  private forward(request: IncomingMessage, response: ServerResponse): void {
    response.sendDate = false;
    this.forwarders.get(request.socket)?.forward(request, response);
  }

  private handleClientError(error: Error, client: Duplex): void {
    if (!isMalformedHttp(error)) {
      client.destroy();
    } else if (client.writable) {
      const destination = this.forwarders.get(client)?.tunnel?.destination;
      sendRawRefusal(client, this.options.connections.recordRefusal(new EgressRefusal('bad_request', destination)));
    }
  }

  private async handleConnect(request: IncomingMessage, client: Duplex): Promise<void> {
    const { connections, credentials } = this.options;
    const destination = parseDestination(request.url ?? '');
    const forwarder = this.forwarders.get(client);
    // A tunnel after a request could put two replies under way on one socket, which Node treats as an internal bug.
    if (!forwarder || forwarder.hasCarriedRequest) {
      client.destroy();
      return;
    }
    if (!destination || forwarder.tunnel) {
      throw connections.recordRefusal(new EgressRefusal('bad_request', destination));
    }

    await connections.awaitApproval(destination);
    if (forwarder.clientClosed.aborted) return;

    // Some clients tunnel plain HTTP too, and its Host header must be checked like any other.
    const mustInspect = destination.port === HTTP_PORT || credentials.hasAnyFor(destination);
    if (mustInspect) await this.openInspectedTunnel(client, destination, forwarder.clientClosed);
    else await this.openOpaqueTunnel(client, destination, forwarder.clientClosed);
  }

  private async openOpaqueTunnel(client: Duplex, destination: Destination, clientClosed: AbortSignal): Promise<void> {
    const { connections } = this.options;
    const upstream = await connections.open(destination, false, clientClosed);
    upstream.once('close', () => this.opaqueTunnels.delete(upstream));
    this.opaqueTunnels.set(upstream, destination);
    client.write(TUNNEL_ESTABLISHED);
    passThrough(client, upstream, destination, (refusal) => connections.abort(upstream, refusal));
  }

  /** Feeds the tunnel's content back into this proxy's HTTP server. Nothing is dialled until a request arrives. */
  private async openInspectedTunnel(
    client: Duplex,
    destination: Destination,
    clientClosed: AbortSignal,
  ): Promise<void> {
    const { connections, credentials } = this.options;
    connections.authorize(destination);
    client.write(TUNNEL_ESTABLISHED);
    const firstByte = await peekFirstByte(client);
    if (firstByte === undefined) {
      client.destroy();
      return;
    }
    const isSecure = firstByte === HANDSHAKE_RECORD && credentials.hasAnyFor(destination);
    const plaintext = isSecure ? await this.terminateTls(client, destination) : client;
    this.serve(plaintext, clientClosed, { destination, isSecure });
  }

  private async terminateTls(client: Duplex, destination: Destination): Promise<TLSSocket> {
    const authority = await this.options.authority();
    const secureContext = await authority.contextFor(destination.host);
    const tlsSocket = new TLSSocket(client, {
      isServer: true,
      secureContext,
      ALPNProtocols: ['http/1.1'],
      // Node skips this callback if the client sends no server name. That is safe, because the host never sees this
      // handshake, and the proxy's own handshake with it names the allowed host.
      SNICallback: (serverName, done) => {
        if (serverNameMatches(serverName, destination)) done(null, secureContext);
        else done(this.options.connections.recordRefusal(new EgressRefusal('name_mismatch', destination)));
      },
    });
    tlsSocket.on('error', () => client.destroy());
    tlsSocket.once('close', () => client.destroy());
    return tlsSocket;
  }
}
