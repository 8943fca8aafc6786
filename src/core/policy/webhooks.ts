import type { Policy } from '../config/policy.js';
import { findMatchingRule } from '../contract/host-rules.js';
import { Problem } from '../contract/problems.js';
import { destinationOfUrl, type Webhook } from '../contract/webhook.js';

/** Throws a `Problem` unless the key may be sent webhooks at that host. Its addresses are checked at each delivery. */
export function checkWebhookAllowed(webhook: Webhook | null | undefined, { keyName, webhookHosts }: Policy): void {
  const destination = webhook && destinationOfUrl(webhook.url);
  if (!destination || findMatchingRule(webhookHosts, destination)) return;
  const rule = `${destination.host.text}:${destination.port}`;
  throw new Problem(
    'policy_denied',
    `webhook.url: this key may not be sent webhooks at ${rule}. The operator can add that to keys.${keyName}.webhookHosts ` +
      `in the config file, as in: keys: { ${JSON.stringify(keyName)}: { webhookHosts: ["${rule}"] } }`,
  );
}
