// Stand-ins for the outside world. They listen on loopback, and answer for any name.
import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { type Duplex, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { parseHost } from '../../src/core/contract/hosts.js';
import { CertificateAuthority } from '../../src/worker/egress/certificate-authority.js';

export interface Received {
  isSecure: boolean;
  url: string;
  headers: IncomingHttpHeaders;
}

export const TOKEN_INTERVAL_MS = 20;
const MIB = Buffer.alloc(1 << 20, 'fumehood');
const FINAL_TEXT_FRAME = 0x81;

export class MockHosts {
  readonly received: Received[] = [];
  /** Files to serve as they are, by URL path. */
  readonly files = new Map<string, { type: string; content: Buffer | string }>();
  /** The certificate of the authority that signs for every name but those that start with "forged.". */
  caPem = '';
  httpPort = 0;
  httpsPort = 0;
  private readonly servers: Server[] = [];

  async start() {
    const [trusted, untrusted] = await Promise.all([CertificateAuthority.create(), CertificateAuthority.create()]);
    const SNICallback = async (name: string, done) => {
      const authority = name.startsWith('forged.') ? untrusted : trusted;
      done(null, await authority.contextFor(parseHost(name)));
    };
    this.caPem = trusted.pem;
    this.httpPort = await this.listen(createServer());
    this.httpsPort = await this.listen(createSecureServer({ SNICallback }));
    return this;
  }

  close() {
    for (const server of this.servers) server.close().closeAllConnections();
  }

  /** Returns the requests whose URL contains `urlPart`. */
  saw(urlPart: string) {
    return this.received.filter(({ url }) => url.includes(urlPart));
  }

  private async listen(server: Server) {
    this.servers.push(server);
    server.on('request', (request, response) => this.answer(request, response).catch(() => response.destroy()));
    server.on('upgrade', (request, socket) => this.acceptWebSocket(request, socket));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return (server.address() as AddressInfo).port;
  }

  /** Sends one text frame that quotes the Authorization header, and then echoes whatever it receives. */
  private acceptWebSocket(request: IncomingMessage, socket: Duplex) {
    this.record(request);
    socket.on('error', () => {});
    socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n');
    const greeting = `hello ${request.headers.authorization}, yes`;
    socket.write(Buffer.concat([Buffer.from([FINAL_TEXT_FRAME, greeting.length]), Buffer.from(greeting)]));
    socket.pipe(socket);
  }

  private record({ url = '', headers, socket }: IncomingMessage) {
    this.received.push({ isSecure: 'encrypted' in socket, url, headers });
  }

  private async answer(request: IncomingMessage, response: ServerResponse) {
    this.record(request);
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://mock.test');
    const echo = JSON.stringify(request.headers);
    const file = this.files.get(pathname);
    if (file) return response.setHeader('content-type', file.type).end(file.content);
    switch (pathname) {
      case '/hello':
        return response.end('hello');
      case '/echo':
        return response.setHeader('x-echo', request.headers.authorization ?? '').end(echo);
      case '/encoded':
        return response.setHeader('content-encoding', searchParams.get('as') ?? '').end(gzipSync(echo));
      case '/redirect':
        return response.writeHead(302, { location: searchParams.get('to') ?? '' }).end();
      case '/count':
        return response.end(String((await buffer(request)).length));
      case '/large':
        return pipeline(Readable.from(Array(Number(searchParams.get('mib'))).fill(MIB)), response);
      case '/tokens':
        for (let sent = 0; sent < Number(searchParams.get('count')); sent++) {
          await sleep(TOKEN_INTERVAL_MS);
          response.write(`data: ${Math.round((performance.timeOrigin + performance.now()) * 1000)}\n\n`);
        }
        return response.end();
      case '/endless':
        return response.write('first\n');
      default:
        return response.writeHead(404).end();
    }
  }
}
