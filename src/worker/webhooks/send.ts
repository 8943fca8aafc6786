// Makes one try at a delivery, signed as the Standard Webhooks specification says.
import { createHmac } from 'node:crypto';
import type { Policy } from '../../core/config/policy.js';
import { findMatchingRule } from '../../core/contract/host-rules.js';
import { destinationOfUrl, signingKeyOf } from '../../core/contract/webhook.js';
import type { Delivery } from '../../core/store/deliveries.js';
import { codeOf } from '../../core/system/errors.js';
import { VERSION } from '../../core/system/package-files.js';
import type { Dialler } from '../egress/dialler.js';
import { sendOwnRequest } from '../egress/own-request.js';
import { EgressRefusal } from '../egress/refusal.js';

/** The receiver asks with this status for no further tries. */
const GONE = 410;

export interface SendFailure {
  /** This has none of the caller's text, so it may be logged. */
  reason: string;
  isFinal: boolean;
}

/** Returns undefined if the receiver has taken it. The policy is today's, which may have changed since the request. */
export async function sendDelivery(
  { id, webhook, event }: Delivery,
  policy: Policy,
  dialler: Dialler,
  signal: AbortSignal,
): Promise<SendFailure | undefined> {
  const destination = destinationOfUrl(webhook.url);
  if (!destination || !findMatchingRule(policy.webhookHosts, destination)) {
    return { reason: "its host is no longer in the key's webhookHosts", isFinal: false };
  }
  const body = Buffer.from(JSON.stringify(event));
  const messageId = `msg_${id}`;
  const timestamp = Math.floor(Date.now() / 1000);
  const signature = createHmac('sha256', signingKeyOf(webhook)).update(`${messageId}.${timestamp}.`).update(body);
  const headers = {
    'content-type': 'application/json',
    'user-agent': `Fumehood/${VERSION}`,
    'webhook-id': messageId,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature.digest('base64')}`,
  };
  try {
    const own = { url: new URL(webhook.url), destination, headers, body, signal };
    const response = await sendOwnRequest(dialler, { ...own, policy: { ...policy, hosts: policy.webhookHosts } });
    response.destroy();
    const { statusCode = 0 } = response;
    if (statusCode >= 200 && statusCode <= 299) return undefined;
    return { reason: `the receiver answered ${statusCode}`, isFinal: statusCode === GONE };
  } catch (error) {
    const reason =
      error instanceof EgressRefusal ? error.message : `there was no answer (${codeOf(error) ?? 'closed'})`;
    return { reason, isFinal: false };
  }
}
