// An HTTP request that the worker itself makes on a caller's behalf. It passes the same checks of addresses as a program's.
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Policy } from '../../core/config/policy.js';
import type { Destination } from '../../core/contract/hosts.js';
import type { Dialler } from './dialler.js';

const IDLE_TIMEOUT_MS = 60_000;
const NO_RULES = { allow: [], deny: [], secrets: [], headers: [] };

export interface OwnRequest {
  url: URL;
  /** This is the URL's host and port. The caller must have checked the name, or else set `alwaysChecksAddress`. */
  destination: Destination;
  /** Its `hosts` and `privateRanges` say which non-public addresses may be dialled. */
  policy: Policy;
  alwaysChecksAddress?: boolean;
  /** The request is made for the operator, and not for a caller. */
  isTrusted?: boolean | undefined;
  headers: OutgoingHttpHeaders;
  /** A request with a body is a POST. */
  body?: Buffer;
  signal: AbortSignal;
}

/** Follows no redirect. Rejects with an `EgressRefusal` if no connection is made. Closing the response closes that. */
export async function sendOwnRequest(
  dialler: Pick<Dialler, 'dial' | 'startTls'>,
  own: OwnRequest,
): Promise<IncomingMessage> {
  const { url, destination, policy, alwaysChecksAddress, isTrusted, headers, body, signal } = own;
  const permissions = { network: NO_RULES, policy: { ...policy, askHosts: [] }, isTrusted };
  const dialled = await dialler.dial(destination, permissions, signal, { alwaysChecksAddress });
  const socket = url.protocol === 'https:' ? await dialler.startTls(dialled, destination, signal) : dialled.socket;
  socket.setTimeout(IDLE_TIMEOUT_MS, () => socket.destroy());
  const options = {
    method: body ? 'POST' : 'GET',
    path: url.pathname + url.search,
    headers: { ...headers, host: url.host },
    signal,
  };
  return new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...options, createConnection: () => socket })
      .on('response', (response) => resolve(response.on('close', () => socket.destroy())))
      .on('error', reject)
      // An answer that switches protocols gives neither a response nor an error.
      .on('close', () => reject(new Error('The connection has closed.')))
      .end(body);
  });
}
