// The schemas of the network access that a caller or a template asks for.
import { z } from 'zod';
import { boundedList } from './fields.js';
import { hostRuleSchema, hostRulesSchema } from './host-rules.js';

/** A secret's name is also the name of the environment variable that holds its placeholder in the container. */
export const secretNameSchema = z
  .string()
  .regex(/^[A-Za-z_]\w{0,63}$/, 'is no name of a secret: use up to 64 letters, digits and underscores.');

export const secretNamesSchema = boundedList(secretNameSchema, 32);

/** Only the proxy may set these, because they route a message, frame its body, or apply to a single hop. */
const RESERVED_HEADERS =
  /^(host|content-length|transfer-encoding|connection|upgrade|te|trailer|expect|keep-alive|proxy-.*)$/i;

export const headerNameSchema = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]{1,128}$/, 'is no name of a header.')
  .refine((name) => !RESERVED_HEADERS.test(name), 'is a header that only the proxy sets.');

export const headerValueSchema = z
  .string()
  .regex(/^[\t -~]{0,8192}$/, 'must be up to 8192 printable ASCII characters.');

export const networkSchema = z.strictObject({
  allow: hostRulesSchema
    .nullish()
    .describe("Hosts that it may reach, such as api.example.com or *.example.org:8443. Default: the template's."),
  secrets: secretNamesSchema
    .nullish()
    .describe("Names of the operator's secrets. Default: those of the template's whose hosts it may reach."),
});

/** A sandbox's network request has more fields. It is stored only in encrypted form. */
export const sandboxNetworkSchema = z.object({
  ...networkSchema.shape,
  /** These hosts are denied on every port. An address range also denies the names that resolve into it. */
  deny: hostRulesSchema.nullish(),
  /** The caller's headers to add, by host rule. A host gets those of the narrowest rule that matches it. */
  headers: z.record(hostRuleSchema, z.record(headerNameSchema, headerValueSchema)).nullish(),
});
export type NetworkRequest = z.infer<typeof sandboxNetworkSchema>;
