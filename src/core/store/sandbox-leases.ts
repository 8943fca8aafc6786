// What a worker writes to the records of the sandboxes that it holds. Every write names the epoch in which the worker was
// given the sandbox, so one that comes back from a stall can change nothing that has moved on without it.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { type EndReason, type Lifetime, SandboxError } from '../contract/sandbox.js';
import { isFinal } from '../contract/sandbox-end.js';
import { StaleTreeError } from '../trees/errors.js';
import type { Tree } from '../trees/tree.js';
import { loadScript } from './lua-script.js';
import { parseTree } from './tree-records.js';

export interface SandboxLease {
  /** This is the sandbox's id. */
  id: string;
  worker: string;
  epoch: number;
}

export interface SandboxReport extends Omit<SandboxLease, 'worker'> {
  lifetime: Lifetime;
  /** These are its variables and network rules, encrypted. They are sent only when they change. */
  sealed?: string;
}

export interface SavedSandbox {
  tree: Tree;
  sealed: string;
  savedAt: number;
}

/** The sandbox has ended, or has been given to another worker. */
export class LeaseLostError extends SandboxError {
  constructor() {
    super('unavailable', 'The sandbox was taken from its worker before this was saved. Try again.');
  }
}

const scripts = {
  report: loadScript<{ worker: string; sandboxes: object[] }>('sandboxes/report'),
  save: loadScript<SandboxLease & { tree: string; savedAt: number }>('sandboxes/save'),
  release: loadScript<SandboxLease & { reason: EndReason; isFinal: boolean; lifetime?: string }>('sandboxes/release'),
  readSaved: loadScript<{ id: string }>('sandboxes/read-saved'),
};

const savedSchema = z.tuple([z.string(), z.string(), z.coerce.number()]).nullable();

export class SandboxLeases {
  constructor(private readonly redis: Redis) {}

  /** Returns the ids of the sandboxes that the worker no longer holds, and must end. */
  async report(worker: string, reports: readonly SandboxReport[]): Promise<string[]> {
    const sandboxes = reports.map((report) => ({ ...report, lifetime: JSON.stringify(report.lifetime) }));
    return z.array(z.string()).parse(await scripts.report(this.redis, { worker, sandboxes }));
  }

  /** Makes the tree the one from which the sandbox is restored. */
  async save(lease: SandboxLease, tree: Tree, savedAt: number): Promise<void> {
    const outcome = await scripts.save(this.redis, { ...lease, tree: tree.id, savedAt });
    if (outcome === 'disowned') throw new LeaseLostError();
    if (outcome !== 'saved') throw new StaleTreeError();
  }

  /** Hands the sandbox back, to be stored or erased. `lifetime` is left out for one whose set-up failed. */
  async release(lease: SandboxLease, reason: EndReason, lifetime: Lifetime | undefined): Promise<void> {
    await scripts.release(this.redis, {
      ...lease,
      reason,
      isFinal: isFinal(reason),
      lifetime: JSON.stringify(lifetime),
    });
  }

  async readSaved(id: string): Promise<SavedSandbox | undefined> {
    const reply = savedSchema.parse(await scripts.readSaved(this.redis, { id }));
    if (!reply) return undefined;
    const [treeJson, sealed, savedAt] = reply;
    return { tree: parseTree(treeJson), sealed, savedAt };
  }
}
