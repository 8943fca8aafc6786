// Says where Redis is, and turns that into the options of a client.

import { isIP } from 'node:net';
import type { RedisOptions } from 'ioredis';
import { socketHostOf } from '../system/hostname.js';

const DEFAULT_SENTINEL_PORT = 26_379;
const SENTINEL_TIMEOUT_MS = 2500;

export interface RedisAddress {
  /** With `sentinels`, the URL's host is the name by which they know the primary. */
  url: string;
  /** Each server is a host, and may have a port. */
  sentinels?: { servers: readonly string[]; password: string | undefined } | undefined;
}

/** The options go beside the URL, from which the client takes the login and the database. */
export function clientOptionsFor({ url, sentinels }: RedisAddress): Omit<RedisOptions, 'replyMapping'> {
  const { protocol, hostname } = new URL(url);
  const hasTls = protocol === 'rediss:';
  if (!sentinels) return hasTls ? { tls: tlsOptionsFor(hostname) } : {};
  return {
    name: decodeURIComponent(hostname),
    sentinels: sentinels.servers.map(parseServer),
    sentinelPassword: sentinels.password,
    sentinelCommandTimeout: SENTINEL_TIMEOUT_MS,
    // A former primary goes on taking writes for some seconds, and loses them. So the client listens for the change.
    failoverDetector: true,
    // The configured names outlive the addresses that sentinels know each other by, as when pods are replaced.
    updateSentinels: false,
    ...(hasTls && { tls: {}, sentinelTLS: {}, enableTLSForSentinelMode: true }),
  };
}

/** Node sends no TLS server name (SNI) by itself, and a host that serves many Redis servers needs it. */
function tlsOptionsFor(hostname: string): RedisOptions['tls'] {
  const isIpAddress = isIP(hostname) !== 0 || hostname.startsWith('[');
  return isIpAddress ? {} : { servername: hostname };
}

function parseServer(server: string): { host: string; port: number } {
  const { hostname, port } = new URL(`tcp://${server}`);
  return { host: socketHostOf(hostname), port: Number(port || DEFAULT_SENTINEL_PORT) };
}
