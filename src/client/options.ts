// Checks what a caller passes in, so that a mistake is named here and is not retried as a network failure.
import type { FumehoodOptions, RunOptions } from './types.js';

export type CheckedOptions = { [Name in keyof FumehoodOptions]-?: NonNullable<FumehoodOptions[Name]> };

/** `setTimeout` overflows on a longer delay. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
const DEFAULT_URL = 'http://127.0.0.1:8080';
const DEFAULT_MAX_RETRIES = 5;
const DEFAULT_IDLE_TIMEOUT_MS = 120_000;

/** Returns `value` if it can go in a header. The error does not quote it, since it may be a secret. */
export function checkHeaderValue(name: string, value: string): string {
  if (typeof value === 'string' && /^[ -~]{1,512}$/.test(value) && value.trim()) return value;
  throw new TypeError(`${name} must be 1 to 512 printable ASCII characters.`);
}

/** Returns the headers of a call that creates an execution or a batch. Each of its retries must send the same ones. */
export function createCallHeaders({
  idempotencyKey = crypto.randomUUID(),
  traceparent,
}: RunOptions): Record<string, string> {
  const headers: Record<string, string> = { 'idempotency-key': checkHeaderValue('idempotencyKey', idempotencyKey) };
  if (traceparent !== undefined) headers.traceparent = checkHeaderValue('traceparent', traceparent);
  return headers;
}

export function checkInteger(name: string, value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new TypeError(`${name} must be a whole number from ${min} to ${max}.`);
}

function toBaseUrl(text: string): string {
  if (URL.canParse(text)) {
    const url = new URL(text);
    const hasExtraParts = Boolean(url.username || url.password || url.search || url.hash);
    if (/^https?:$/.test(url.protocol) && !hasExtraParts) return url.origin + url.pathname.replace(/\/+$/, '');
  }
  throw new TypeError('url must look like http://127.0.0.1:8080, with no password and no query.');
}

export function checkOptions(options: FumehoodOptions | undefined): CheckedOptions {
  if (!options?.apiKey) throw new TypeError('apiKey is required. The operator makes one with: fumehood keys create');
  return {
    url: toBaseUrl(options.url || DEFAULT_URL),
    // The key is trimmed because one that was read from a file ends in a line break.
    apiKey: checkHeaderValue('apiKey', options.apiKey.trim()),
    maxRetries: checkInteger('maxRetries', options.maxRetries ?? DEFAULT_MAX_RETRIES, 0, 1000),
    idleTimeoutMs: checkInteger('idleTimeoutMs', options.idleTimeoutMs ?? DEFAULT_IDLE_TIMEOUT_MS, 1, MAX_TIMER_MS),
    fetch: options.fetch ?? ((url, init) => fetch(url, init)),
  };
}
