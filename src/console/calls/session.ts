// Who is signed in. The key is sent once and kept nowhere. The page holds a token that is of no use without the
// session's HttpOnly cookie, as the cookie is of no use without the token.
import { signal } from '@preact/signals';
import { HttpConnection } from '../../client/connection.js';
import { ApiError } from '../../client/errors.js';
import { parseJson } from '../../client/read-body.js';
import {
  type NewSession,
  ON_BEHALF_HEADER,
  SESSION_HEADER,
  SESSION_PATH,
  type SessionInfo,
} from '../../core/contract/console.js';
import { recall, remember } from '../remembered.js';

const TOKEN_ITEM = 'fumehood-session';
const KEY_PATTERN = /^[ -~]{1,512}$/;

type SessionState =
  | { status: 'checking' }
  | { status: 'unreachable'; error: unknown }
  | { status: 'signedOut'; notice?: string }
  | { status: 'signedIn'; session: SessionInfo };

export const sessionState = signal<SessionState>({ status: 'checking' });
let pageToken = recall(TOKEN_ITEM);

// All tabs share one cookie, so a tab starts again when another signs in or out.
addEventListener('storage', ({ key }) => {
  if (key === TOKEN_ITEM && recall(TOKEN_ITEM) !== pageToken) location.reload();
});

function setPageToken(token: string | undefined): void {
  pageToken = token;
  remember(TOKEN_ITEM, token);
}

/** Returns a connection that sends no API key. `adapt` adds whatever stands in for one. */
export function keylessConnection(
  adapt: (url: string, init: RequestInit, headers: Headers) => Promise<Response>,
): HttpConnection {
  return new HttpConnection({
    url: location.origin,
    apiKey: 'unused',
    fetch: (url, init) => {
      const headers = new Headers(init.headers);
      headers.delete('x-api-key');
      return adapt(url, { ...init, headers, cache: 'no-store' }, headers);
    },
  });
}

/** `owner` names the key whose things are asked for. That means something only to an admin. */
export function connectionFor(owner?: string): HttpConnection {
  return keylessConnection(async (url, init, headers) => {
    const token = pageToken;
    if (!token) throw new Error('you are signed out');
    headers.set(SESSION_HEADER, token);
    if (isAnotherKey(owner)) headers.set(ON_BEHALF_HEADER, owner);
    const response = await fetch(url, init);
    if (response.status === 401 && token === pageToken) {
      setPageToken(undefined);
      const notice = 'Your sign-in has ended: its time is up, or its key was rotated, has expired or was revoked.';
      sessionState.value = { status: 'signedOut', notice };
    }
    return response;
  });
}

/** A screen may be drawn once more as its session ends, and then gets a session that may do nothing. */
export function currentSession(): SessionInfo {
  const state = sessionState.peek();
  return state.status === 'signedIn' ? state.session : { keyName: '', isAdmin: false };
}

export function isAnotherKey(owner: string | undefined): owner is string {
  const { isAdmin, keyName } = currentSession();
  return isAdmin && owner !== undefined && owner !== keyName;
}

export async function restoreSession(): Promise<void> {
  sessionState.value = { status: pageToken ? 'checking' : 'signedOut' };
  if (!pageToken) return;
  try {
    const session = parseJson<SessionInfo>(await connectionFor().text({ method: 'GET', path: SESSION_PATH }));
    sessionState.value = { status: 'signedIn', session };
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) sessionState.value = { status: 'unreachable', error };
  }
}

export async function signIn(apiKey: string): Promise<void> {
  if (!KEY_PATTERN.test(apiKey)) throw new Error('That is no API key. A key has up to 512 printable ASCII characters.');
  const connection = new HttpConnection({ url: location.origin, apiKey });
  const created = parseJson<NewSession>(await connection.text({ method: 'POST', path: SESSION_PATH }));
  setPageToken(created.pageToken);
  await restoreSession();
  if (!pageToken) {
    sessionState.value = { status: 'signedOut', notice: 'The browser did not keep the sign-in. Allow cookies here.' };
  }
}

/** The page is loaded again, so that nothing of the session stays in its memory. */
export async function signOut(): Promise<void> {
  await connectionFor().text({ method: 'DELETE', path: SESSION_PATH });
  setPageToken(undefined);
  location.reload();
}
