import pLimit, { type LimitFunction } from 'p-limit';
import { KeyedLimit } from '../../../core/system/keyed-limit.js';

/** Runs `work` when its turn has come. */
export type Limit = <T>(work: () => Promise<T>) => Promise<T>;

/** Bounds how much work runs at once. No API key gets more than half, so one key's slow work leaves room for others. */
export class SharedLimit {
  private readonly all: LimitFunction;
  private readonly byOwner: KeyedLimit<undefined>;

  constructor(concurrency: number) {
    this.all = pLimit(concurrency);
    this.byOwner = new KeyedLimit(Math.ceil(concurrency / 2), () => undefined);
  }

  for(owner: string): Limit {
    return (work) => this.byOwner.run(owner, () => this.all(work));
  }
}
