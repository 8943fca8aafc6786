// A sandbox's record, as the scripts of lua/sandboxes/ return it.
import { z } from 'zod';
import {
  type EndReason,
  endReasonSchema,
  type Lifetime,
  lifetimeSchema,
  type SandboxSpec,
  sandboxSpecSchema,
} from '../contract/sandbox.js';

export interface AccessTokens {
  /** This token opens the sandbox itself. */
  access: string;
  /** This token opens the sandbox's previews. */
  traffic: string;
}

export interface SandboxRecord {
  id: string;
  owner: string;
  tokens: AccessTokens;
  description: SandboxSpec;
  lifetime: Lifetime;
  /** This is undefined while the sandbox is stored. */
  worker: string | undefined;
  /** This grows each time that the sandbox is offered to a worker or handed back. */
  epoch: number;
  /** A worker is handing the sandbox back, or an api is restoring it, so a call must wait. */
  isInTransit: boolean;
  /** While the sandbox is stored, this says why its container ended. */
  storedFor?: EndReason;
  /** This is the time that its saved files date from. */
  savedAt?: number;
}

const TIMESTAMP_DIGITS = 16;

/** These keys sort by the time of the start, and then by id. The last key of a page leads to the next page. */
export function sortKeyOf({ id, lifetime }: SandboxRecord): string {
  return String(lifetime.startedAt).padStart(TIMESTAMP_DIGITS, '0') + id;
}

const text = z.string();
const maybeText = text.nullable();
export const sandboxRowSchema = z.tuple([text, text, text, text, text], maybeText);

/** Returns undefined until a worker has first taken the sandbox. */
export function toSandboxRecord(row: z.infer<typeof sandboxRowSchema>): SandboxRecord | undefined {
  const [id, owner, access, traffic, specJson, lifetimeJson, worker, epoch, placer, storedFor, savedAt] = row;
  if (!lifetimeJson) return undefined;
  const lifetime = lifetimeSchema.parse(JSON.parse(lifetimeJson));
  return {
    id,
    owner,
    lifetime,
    tokens: { access, traffic },
    description: sandboxSpecSchema.parse(JSON.parse(specJson)),
    worker: worker ?? undefined,
    epoch: Number(epoch ?? 0),
    isInTransit: Boolean(placer || lifetime.isMoving),
    storedFor: storedFor ? endReasonSchema.parse(storedFor) : undefined,
    savedAt: savedAt ? Number(savedAt) : undefined,
  };
}
