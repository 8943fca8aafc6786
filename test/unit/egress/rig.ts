// Runs the real egress proxy with no container. DNS is a stub, and every dial goes to a mock server on loopback,
// whatever address the proxy asked for.
import { on, once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import type { EgressEntry } from '../../../src/core/contract/egress-log.js';
import { grantNetwork } from '../../../src/core/policy/network.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { Metrics } from '../../../src/core/telemetry/metrics.js';
import { Egress } from '../../../src/worker/egress/egress.js';
import { SYSTEM_NETWORK_ACCESS } from '../../../src/worker/egress/network-access.js';
import type { MockHosts } from '../../support/mock-hosts.js';

/** The stub DNS answers with this public address by default. No real connection is ever made to it. */
export const PUBLIC_ADDRESS = '93.184.215.14';

/** The value of the secret API_KEY. */
export const KEY = 'sk-live/4f9a27c1d8e3b650';

export const WITH_SECRET = { policy: { secrets: ['API_KEY'] }, network: { secrets: ['API_KEY'] } };

interface ProxyOptions {
  policy?: object;
  egress?: object;
  secrets?: object;
  network?: object;
  resolve?(name: string): string[];
  /** This maps a port that the proxy dials to the loopback port that stands in for it. */
  ports?: Record<number, number>;
}

export async function startProxy(mock: MockHosts, options: ProxyOptions = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'fumehood-test-'));
  writeFileSync(join(dir, 'ca.pem'), mock.caPem);
  const configWith = (policy?: object) =>
    parseConfig(
      stringify({
        egress: { caFile: 'ca.pem', ...options.egress },
        secrets: { API_KEY: { env: 'KEY', hosts: ['api.example.com'] }, ...options.secrets },
        keys: { default: { hosts: ['*'], ...policy } },
      }),
      join(dir, 'fumehood.yaml'),
    );
  let config = configWith(options.policy);
  const resolved: string[] = [];
  const dialled: string[] = [];
  const entries: EgressEntry[] = [];
  const store = { isDown: false };
  const egress = new Egress({
    config: () => config,
    metrics: new Metrics(),
    meter: { add: () => {} },
    log: createLog('silent'),
    readVariable: (name) => (name === 'KEY' ? KEY : `value-of-${name}`),
    store: {
      append: async (_caller, batch) => {
        if (store.isDown) throw new Error('Redis does not answer.');
        entries.push(...structuredClone(batch));
      },
    },
    networkAccess: {
      resolve: async (name) => {
        resolved.push(name);
        return options.resolve?.(name) ?? [PUBLIC_ADDRESS];
      },
      connect: (host, port, signal) => {
        dialled.push(`${host} ${port}`);
        const mockPorts = { 80: mock.httpPort, 443: mock.httpsPort, ...options.ports };
        return SYSTEM_NETWORK_ACCESS.connect('127.0.0.1', mockPorts[port] ?? mock.httpPort, signal);
      },
    },
  });

  // This server stands in for the port on which a real guest listens inside its container.
  const guestServer = createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) =>
    socket.on('error', () => {}),
  );
  const incoming = on(guestServer, 'connection');
  await once(guestServer.listen(0, '127.0.0.1'), 'listening');
  const { port } = guestServer.address() as AddressInfo;
  const guest = {
    lost: false,
    listen: async () => port,
    accept: async () => (await incoming.next()).value[0].resume(),
    readFile: async () => Buffer.alloc(0),
  };
  const network = grantNetwork(
    { allow: ['*'], ...options.network },
    config.templates.get('bash'),
    policyOf(config, 'default'),
    config,
  );
  const caller = { owner: 'default', keyName: 'default' };
  const gateway = await egress.openGateway(guest, network, { caller, executionId: 'ex_1', sandboxId: null });
  const sockets: Socket[] = [];
  onTestFinished(async () => {
    await gateway.close();
    for (const socket of sockets) socket.destroy();
    guestServer.close();
    rmSync(dir, { recursive: true });
  });

  const open = () => {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    sockets.push(socket);
    return socket;
  };
  const tunnel = async (authority: string) => {
    const socket = open();
    socket.write(`CONNECT ${authority} HTTP/1.1\r\n\r\n`);
    const [answer] = await once(socket, 'data');
    return { socket: socket.pause(), answer: String(answer) };
  };
  return {
    resolved,
    dialled,
    entries,
    store,
    gateway,
    open,
    tunnel,
    setPolicy: (policy: object) => {
      config = configWith(policy);
    },
    /** Sends one GET on a new connection, and resolves with the whole raw response. */
    get: (url: string, headers = '') => sendGet(open(), url, headers),
    /** Opens a tunnel to the host, and resolves after the TLS handshake. */
    openTls: async (host: string, servername = host) => {
      const { socket } = await tunnel(`${host}:443`);
      const tlsSocket = connectTls({ socket, servername, ca: gateway.files[0].content });
      await once(tlsSocket, 'secureConnect');
      return tlsSocket.on('error', () => {});
    },
    /** Closes the gateway, and returns the reason of each entry in the egress log. */
    closeAndGetReasons: async () => {
      await gateway.close();
      return entries.map(({ reason }) => reason);
    },
  };
}

export function sendGet(socket: Duplex, target: string, headers = '') {
  socket.write(`GET ${target} HTTP/1.1\r\n${headers}Connection: close\r\n\r\n`);
  return text(socket);
}

/** Listens on a free loopback port until the test ends, and returns the port. */
export async function listening(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
  });
  return (server.address() as AddressInfo).port;
}

/** Returns an object that keeps showing what the stream has delivered so far, and whether it has closed. */
export function hear(stream: Readable) {
  const received = { text: '', isClosed: false };
  stream.on('data', (chunk) => {
    received.text += chunk;
  });
  stream.on('close', () => {
    received.isClosed = true;
  });
  stream.resume();
  return received;
}
