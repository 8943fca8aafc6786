import { constants } from 'node:fs';

/**
 * Returns the value that makes tar-stream write exactly these permissions. The library takes a mode of 0 for a missing
 * one, and writes 0644 or 0755. It drops the bits of a file's type, so one of those keeps the value from being 0.
 */
export function exactTarMode(permissions: number): number {
  return permissions | constants.S_IFREG;
}
