// A worker's side of a build's record. Each write names the worker, and is ignored once the build has ended.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import type { BuildFailure, BuildLogEntry, ImageSummary } from '../contract/builds.js';
import { STORED_LIMIT_NAMES } from '../contract/quotas.js';
import { loadScript } from './lua-script.js';

export interface BuildLease {
  id: string;
  worker: string;
}

export type BuildResult = { image: ImageSummary } | { failure: BuildFailure };

const scripts = {
  claim: loadScript<BuildLease & { owner: string; maxRunning: number }>('builds/claim'),
  report: loadScript<BuildLease & { offset: number; entries: readonly string[] }>('builds/report'),
  useCache: loadScript<BuildLease & { hash: string; tree?: string }>('builds/use-cache'),
  finish: loadScript<BuildLease & { image?: string; failure?: string }>('builds/finish'),
};

const claimOutcomeSchema = z.enum(['claimed', 'gone', 'started', 'full', ...STORED_LIMIT_NAMES]);

/** A caller chooses the hash of an upload, so the prefix keeps it from standing in for the result of a step. */
export function uploadCacheHash(filesHash: string): string {
  return `upload-${filesHash}`;
}

export class BuildLeases {
  constructor(private readonly redis: Redis) {}

  async claim(lease: BuildLease, owner: string, maxRunning: number): Promise<z.infer<typeof claimOutcomeSchema>> {
    return claimOutcomeSchema.parse(await scripts.claim(this.redis, { ...lease, owner, maxRunning }));
  }

  /** `offset` is how many entries come before these. Returns false if the build has ended, or has been deleted. */
  async report(lease: BuildLease, offset: number, entries: readonly BuildLogEntry[]): Promise<boolean> {
    const args = { ...lease, offset, entries: entries.map((entry) => JSON.stringify(entry)) };
    return (await scripts.report(this.redis, args)) === 1;
  }

  /** Returns the id of the tree that is cached under the hash, which the build then holds. `tree` is cached first. */
  async useCache(lease: BuildLease, hash: string, tree?: string): Promise<string | undefined> {
    const reply = await scripts.useCache(this.redis, { ...lease, hash, tree });
    return z.string().nullable().parse(reply) ?? undefined;
  }

  async finish(lease: BuildLease, result: BuildResult): Promise<void> {
    const args =
      'image' in result ? { image: JSON.stringify(result.image) } : { failure: JSON.stringify(result.failure) };
    await scripts.finish(this.redis, { ...lease, ...args });
  }
}
