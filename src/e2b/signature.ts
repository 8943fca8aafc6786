// Signed URLs. The SDKs make them by themselves, and they don't name their sandbox.
import { createHash } from 'node:crypto';
import { isSameSecret } from '../system/http.js';

export interface Signed {
  path: string;
  operation: 'read' | 'write';
  username: string;
  signature: string;
  /** Unix seconds, as the URL gives them. */
  expiration: string | null;
}

export function isSignedWith(token: string, { path, operation, username, signature, expiration }: Signed): boolean {
  const signed = [path, operation, username, token, ...(expiration === null ? [] : [expiration])].join(':');
  // A plus that was not escaped arrives as a space.
  return isSameSecret(
    signature.replaceAll(' ', '+'),
    `v1_${createHash('sha256').update(signed).digest('base64').replace(/=+$/, '')}`,
  );
}
