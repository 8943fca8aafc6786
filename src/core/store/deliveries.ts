// The deliveries of webhooks that are waiting for a worker to try them. lua/includes/delivery.lua queues them.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { type Batch, batchIdSchema } from '../contract/batch.js';
import type { Execution } from '../contract/execution.js';
import type { Webhook } from '../contract/webhook.js';
import type { Caller } from './api-keys.js';
import { batchFromRecord } from './batch-records.js';
import { executionFromRecord } from './execution-rows.js';
import { loadScript } from './lua-script.js';

export type WebhookEvent = { timestamp: string | null } & (
  | { type: 'execution.ended'; data: Execution }
  | { type: 'batch.ended'; data: Batch }
);

export interface Delivery {
  /** This is the id of the execution or the batch. */
  id: string;
  caller: Caller;
  webhook: Webhook;
  event: WebhookEvent;
  /** This counts the try that is about to be made. */
  tries: number;
}

interface ClaimArguments {
  room: number;
  maxPerOwner: number;
  /** This has the owner of each delivery that the worker is trying now. */
  sending: readonly string[];
  leaseMs: number;
}

const scripts = {
  claim: loadScript<ClaimArguments>('deliveries/claim'),
  settle: loadScript<{ id: string; retryAfterMs: number | undefined }>('deliveries/settle'),
};

const claimedSchema = z.array(z.tuple([z.string(), z.string()]));
const deliverySchema = z.object({
  owner: z.string(),
  keyName: z.string(),
  webhook: z.string(),
  record: z.string(),
  tries: z.coerce.number(),
});

export class Deliveries {
  constructor(private readonly redis: Redis) {}

  async claim(args: ClaimArguments): Promise<Delivery[]> {
    return claimedSchema.parse(await scripts.claim(this.redis, args)).map(([id, json]) => {
      const { owner, keyName, webhook, record, tries } = deliverySchema.parse(JSON.parse(json));
      return { id, caller: { owner, keyName }, webhook: JSON.parse(webhook), event: toEvent(id, record), tries };
    });
  }

  /** With no `retryAfterMs`, the delivery is removed. */
  async settle(id: string, retryAfterMs: number | undefined): Promise<void> {
    await scripts.settle(this.redis, { id, retryAfterMs });
  }
}

function toEvent(id: string, recordJson: string): WebhookEvent {
  if (batchIdSchema.safeParse(id).success) {
    const data = batchFromRecord(id, JSON.parse(recordJson));
    return { type: 'batch.ended', timestamp: data.finishedAt, data };
  }
  const { outputFile: _outputFile, ...data } = executionFromRecord(id, JSON.parse(recordJson));
  return { type: 'execution.ended', timestamp: data.finishedAt, data };
}
