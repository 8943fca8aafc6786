// Where to report the end of an execution or a batch. Deliveries follow the Standard Webhooks specification.
import { z } from 'zod';
import { type Destination, parseDestination } from './hosts.js';

const SECRET_PREFIX = /^whsec_/;
const MIN_SECRET_BYTES = 16;

/** Returns undefined unless the URL is one for HTTP or HTTPS, with a valid host and no login. */
export function destinationOfUrl(text: string): Destination | undefined {
  if (!URL.canParse(text)) return undefined;
  const { protocol, host, username, password } = new URL(text);
  if (!/^https?:$/.test(protocol) || username || password) return undefined;
  return parseDestination(host, protocol === 'https:' ? 443 : 80);
}

function isUsableSecret(secret: string): boolean {
  const base64 = secret.replace(SECRET_PREFIX, '');
  return z.base64().safeParse(base64).success && Buffer.byteLength(base64, 'base64') >= MIN_SECRET_BYTES;
}

export const webhookSchema = z.strictObject({
  url: z
    .string()
    .max(2048)
    .refine((url) => destinationOfUrl(url) !== undefined, 'must be an http or https URL, with no user or password.')
    .describe("The key's policy must have its host in webhookHosts."),
  secret: z
    .string()
    .max(256)
    .refine(
      isUsableSecret,
      `must be "whsec_" and at least ${MIN_SECRET_BYTES} random bytes in base64. Make one with: echo whsec_$(openssl rand -base64 32)`,
    )
    .describe('The key that signs each delivery: "whsec_", and random bytes in base64.'),
});
export type Webhook = z.infer<typeof webhookSchema>;

export function signingKeyOf({ secret }: Webhook): Uint8Array {
  return Buffer.from(secret.replace(SECRET_PREFIX, ''), 'base64');
}
