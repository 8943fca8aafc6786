// Checks what a caller passes in, so that a mistake is named here and is not retried as a network failure.
import type { FumehoodOptions } from './types.js';

export type CheckedOptions = { [Name in keyof FumehoodOptions]-?: NonNullable<FumehoodOptions[Name]> };

/** Beyond this, timers overflow. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The value stays out of the message, since it may be a secret. */
export function headerValue(name: string, value: string): string {
  if (typeof value === 'string' && /^[ -~]{1,512}$/.test(value) && value.trim()) return value;
  throw new TypeError(`${name} must be 1 to 512 printable ASCII characters.`);
}

function whole(name: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new TypeError(`${name} must be a whole number from ${least} to ${most}.`);
}

function baseUrl(given: string): string {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash))
    return url.origin + url.pathname.replace(/\/+$/, '');
  throw new TypeError('url must look like http://127.0.0.1:8080, with no password and no query.');
}

export function checkOptions(options: FumehoodOptions | undefined): CheckedOptions {
  if (!options?.apiKey) throw new TypeError('apiKey is required. The operator makes one with: fumehood keys create');
  return {
    url: baseUrl(options.url || 'http://127.0.0.1:8080'),
    // A key that was read from a file ends in a line break.
    apiKey: headerValue('apiKey', options.apiKey.trim()),
    maxRetries: whole('maxRetries', options.maxRetries ?? 5, 0, 1000),
    idleTimeoutMs: whole('idleTimeoutMs', options.idleTimeoutMs ?? 120_000, 1, LONGEST_TIMER_MS),
    fetch: options.fetch ?? ((url, init) => fetch(url, init)),
  };
}
