// The schemas of the config file's `egress` and `secrets` sections.
import { z } from 'zod';
import { MB } from '../contract/disk.js';
import { boundedList } from '../contract/fields.js';
import { hostRulesSchema } from '../contract/host-rules.js';
import { parseAddress, parseHost } from '../contract/hosts.js';
import { headerNameSchema, headerValueSchema } from '../contract/network.js';

const DAY_MS = 24 * 60 * 60_000;

const egressLimitsSchema = z.strictObject({
  // This is per container. Each connection takes two of the guest's streams, which commands and files need too.
  connections: z.int().min(1).max(128),
  workerConnections: z.int().min(1).max(65_536),
  bytes: z.int().min(1),
  idleMs: z.int().min(1000).max(DAY_MS),
  logEntries: z.int().min(1).max(1_000_000),
  logRetentionMs: z
    .int()
    .min(1000)
    .max(365 * DAY_MS),
});
export type EgressLimits = z.infer<typeof egressLimitsSchema>;

export const DEFAULT_EGRESS_LIMITS: EgressLimits = {
  connections: 64,
  workerConnections: 1024,
  bytes: 4096 * MB,
  idleMs: 10 * 60_000,
  logEntries: 10_000,
  logRetentionMs: 7 * DAY_MS,
};

const secretSourceFields = {
  env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, 'must be the name of a variable, and not its value.')
    .nullish(),
  file: z.string().min(1).nullish(),
};
const usernameSchema = z.string().regex(/^[ -9;-~]{0,256}$/, 'must be printable ASCII, with no colon.');

export const secretSchema = z.strictObject({
  ...secretSourceFields,
  hosts: hostRulesSchema,
  header: headerNameSchema.nullish(),
  format: headerValueSchema.includes('{value}', 'must hold {value}, as in "Bearer {value}".').nullish(),
  username: usernameSchema.nullish(),
});
export type SecretEntry = z.infer<typeof secretSchema>;

const proxySchema = z.strictObject({
  url: z
    .string()
    .refine(
      (url) => /^https?:\/\/[^/@?#]+\/?$/.test(url) && URL.canParse(url),
      'must look like http://proxy.example.com:3128. Credentials go in username and password.',
    ),
  username: usernameSchema.nullish(),
  password: z.strictObject(secretSourceFields).nullish(),
  resolvesNames: z.boolean().nullish(),
  except: hostRulesSchema.nullish(),
});
export type ProxyEntry = z.infer<typeof proxySchema>;

const addressSchema = z.string().refine((text) => parseAddress(text) !== undefined, 'is no IP address.');

export const egressSchema = egressLimitsSchema.partial().extend({
  proxy: proxySchema.nullish(),
  caFile: z.string().min(1).nullish(),
  deniedRanges: hostRulesSchema.nullish(),
  addresses: z
    .record(
      z.string().refine((name) => parseHost(name) && !parseHost(name)?.address, 'is no host name.'),
      z.preprocess((value) => [value].flat(), boundedList(addressSchema, 8, 1)),
    )
    .nullish(),
});
export type EgressSection = z.infer<typeof egressSchema>;
