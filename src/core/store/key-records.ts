// An API key's record. Only a SHA-256 of each secret is stored: a generated one has 160 random bits, so it needs no slow hash.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Key } from '../contract/admin/keys.js';

/** The key from FUMEHOOD_API_KEY has this as both its name and its id. */
export const DEFAULT_KEY_NAME = 'default';

const keyRecordSchema = z.object({
  v: z.literal(1),
  /** The id owns what the key creates. A new key with an old name gets a new id, and sees nothing of the old key's. */
  id: z.string(),
  name: z.string(),
  hash: z.string(),
  createdAt: z.string(),
  admin: z.boolean().optional(),
  expiresAt: z.string().optional(),
  rotatedAt: z.string().optional(),
  /** This is the time of the last rotation or change of expiry. */
  changedAt: z.string().optional(),
  /** This is the secret from before the last rotation, if that had a grace period. */
  previous: z.object({ hash: z.string(), expiresAt: z.string() }).optional(),
});
export type KeyRecord = z.infer<typeof keyRecordSchema>;

export function parseKeyRecord(json: string): KeyRecord {
  return keyRecordSchema.parse(JSON.parse(json));
}

/** A key has the form of an E2B key, because older E2B clients check for that form. */
export function generateKey(): string {
  return `e2b_${randomBytes(20).toString('hex')}`;
}

export function describeKey({ name, id, admin, createdAt, rotatedAt, expiresAt, previous }: KeyRecord): Key {
  return {
    name,
    id,
    admin: admin ?? false,
    createdAt,
    rotatedAt: rotatedAt ?? null,
    expiresAt: expiresAt ?? null,
    previousExpiresAt: previous?.expiresAt ?? null,
  };
}

/** Returns the secrets as `addSecrets` in lua/includes/api-key.lua takes them. None outlives the key's own expiry. */
export function secretsOf({ hash, expiresAt, previous }: KeyRecord): [hash: string, expiresAtMs: number][] {
  const expiresAtMs = expiresAt ? Math.max(1, Date.parse(expiresAt)) : 0;
  if (!previous) return [[hash, expiresAtMs]];
  return [
    [hash, expiresAtMs],
    [previous.hash, Math.min(Date.parse(previous.expiresAt), expiresAtMs || Infinity)],
  ];
}
