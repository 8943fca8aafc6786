import pLimit, { type LimitFunction } from 'p-limit';

/** Bounds how much work runs at once under each key. Work under one key shares a state, which lasts while there is any. */
export class KeyedLimit<State> {
  private readonly groups = new Map<string, { limit: LimitFunction; users: number; state: State }>();

  constructor(
    private readonly concurrency: number,
    private readonly createState: () => State,
  ) {}

  /** Counts the work that is running or waiting. */
  countUnder(key: string): number {
    return this.groups.get(key)?.users ?? 0;
  }

  async run<T>(key: string, work: (state: State) => Promise<T>): Promise<T> {
    const group = this.groups.get(key) ?? { limit: pLimit(this.concurrency), users: 0, state: this.createState() };
    this.groups.set(key, group);
    group.users++;
    try {
      return await group.limit(() => work(group.state));
    } finally {
      if (--group.users === 0) this.groups.delete(key);
    }
  }
}
