// API keys as an admin sees and changes them.

import { z } from 'zod';
import { timeSchema } from '../fields.js';
import { KEY_NAME_PATTERN } from '../shared-rules.js';

export const MAX_KEYS = 10_000;
const MAX_GRACE_MS = 30 * 24 * 60 * 60_000;

export const keyNameSchema = z
  .string()
  .regex(
    KEY_NAME_PATTERN,
    'must be 1 to 64 letters, digits, dots, hyphens and underscores, and start with a letter or digit.',
  );

export const keySchema = z
  .object({
    name: z.string().describe('It selects the policy in the config file.'),
    id: z.string().describe('It owns what the key creates, and stays the same through a rotation.'),
    admin: z.boolean(),
    createdAt: z.iso.datetime(),
    rotatedAt: z.iso.datetime().nullable(),
    expiresAt: z.iso.datetime().nullable(),
    previousExpiresAt: z.iso
      .datetime()
      .nullable()
      .describe('When the secret from before the last rotation stops working.'),
  })
  .meta({ id: 'Key' });
export type Key = z.infer<typeof keySchema>;

export const keyWithSecretSchema = z.object({
  ...keySchema.shape,
  key: z.string().describe('The secret. It cannot be shown again.'),
});
export type KeyWithSecret = z.infer<typeof keyWithSecretSchema>;

export const newKeySchema = z.strictObject({
  name: keyNameSchema,
  admin: z.boolean().nullish().describe('Whether it may call /v1/admin. This cannot be changed later.'),
  expiresAt: timeSchema.nullish().describe('Default: never.'),
});
export type NewKey = z.infer<typeof newKeySchema>;

export const keyChangeSchema = z.strictObject({
  expiresAt: timeSchema.nullable().describe('A past time stops the key now. Null is never.'),
});

export const rotationSchema = z.strictObject({
  graceMs: z.int().min(0).max(MAX_GRACE_MS).nullish().describe('How long the old secret goes on working. Default: 0.'),
});
