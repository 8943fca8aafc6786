import { setTimeout as sleep } from 'node:timers/promises';
import { Bare } from './baselines.js';
import { checked, percentile, printTimes, type Timed } from './figures.js';
import type { Product } from './product.js';

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 40);
/** Every side starts from a quiet machine, and a round takes a second or more. */
const REST_MS = 400;

/** The sides take turns. The first rounds warm caches, and are not counted. */
export async function interleave(
  title: string,
  product: Product,
  rounds: number,
  expected: string,
  sides: Record<string, () => Promise<Timed>>,
) {
  const times = Object.fromEntries(Object.keys(sides).map((name) => [name, [] as number[]]));
  for (let round = -3; round < rounds; round++) {
    for (const [name, side] of Object.entries(sides)) {
      await product.settled();
      await sleep(REST_MS);
      const ms = checked(await side(), expected);
      if (round >= 0) times[name].push(ms);
    }
  }
  printTimes(title, times);
  return Object.fromEntries(Object.entries(times).map(([name, values]) => [name, percentile(values, 50)]));
}

export async function withBare<T>(template: string, files: Record<string, string>, use: (bare: Bare) => Promise<T>) {
  const bare = new Bare(template);
  try {
    for (const [path, content] of Object.entries(files)) await bare.write(path, content);
    return await use(bare);
  } finally {
    await bare.close();
  }
}
