// Reads and writes the two halves of a console's session.
//
// One half is an HttpOnly cookie, which no script can read. A cookie is not enough, because a browser also hands it to
// every other port of the host, and sends it with the requests of sibling subdomains, such as a sandbox's previews. So
// the other half stays in the storage of the page's own origin, and comes in a header.
import type { FastifyReply, FastifyRequest } from 'fastify';
import { SESSION_HEADER } from '../../core/contract/console.js';
import { Problem } from '../../core/contract/problems.js';
import { SESSION_LIFETIME_MS, type ShownTokens } from '../../core/store/sessions.js';

const COOKIE_NAME = 'fumehood-session';
const COOKIE_PATTERN = /(?:^|; *)(?:__Host-)?fumehood-session(?:-\d{1,5})?=([\w-]{43})(?=;|$)/g;

function originOf({ headers: { origin } }: FastifyRequest): URL | undefined {
  return origin !== undefined && URL.canParse(origin) ? new URL(origin) : undefined;
}

/** A browser sends Sec-Fetch-Site only over HTTPS and to loopback, and leaves Origin out of a page's own reads. */
export function requireSameOrigin(request: FastifyRequest): void {
  const { origin, host, 'sec-fetch-site': site } = request.headers;
  if (site === 'same-origin') return;
  if (site === undefined && (origin === undefined || originOf(request)?.host === host)) return;
  throw new Problem(
    'forbidden',
    "Only the console's own page can use its sign-in. A proxy in front must pass the Host header on unchanged.",
  );
}

/** Returns undefined if the request does not claim to have a session. */
export function sessionTokensOf(request: FastifyRequest): ShownTokens | undefined {
  const pageToken = request.headers[SESSION_HEADER];
  if (typeof pageToken !== 'string') return undefined;
  requireSameOrigin(request);
  const cookies = [...(request.headers.cookie ?? '').matchAll(COOKIE_PATTERN)];
  return { pageToken, cookieTokens: cookies.flatMap(([, token]) => token ?? []) };
}

/** With no token, this removes the cookie. */
export function setSessionCookie(reply: FastifyReply, token?: string): void {
  // Behind a proxy only the browser knows the scheme, and it says so in Origin.
  const origin = originOf(reply.request);
  const isSecure = origin?.protocol === 'https:';
  // The name has the port, so that two deployments on one host do not replace each other's cookie.
  const name = `${isSecure ? '__Host-' : ''}${COOKIE_NAME}${origin?.port ? `-${origin.port}` : ''}`;
  const maxAge = token ? SESSION_LIFETIME_MS / 1000 : 0;
  const attributes = `Max-Age=${maxAge}; Path=/; HttpOnly; SameSite=Strict${isSecure ? '; Secure' : ''}`;
  reply.header('set-cookie', `${name}=${token ?? ''}; ${attributes}`);
}
