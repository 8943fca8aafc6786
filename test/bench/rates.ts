// Measures rates by turns, so that a change in the host's speed affects every side alike.
import type { BareShell } from './baselines.js';
import { checkedMs, fromCallers, median, printRates, type Timed } from './figures.js';
import { HELLO_OUTPUT } from './hello.js';
import type { BenchTarget } from './target.js';

export const CALLERS = 8;

/** Returns how many runs end in a second. Each must print what a hello does. `drain` is a part of the time. */
export async function rateOf(count: number, run: () => Promise<Timed>, drain = async () => {}) {
  const startedAt = performance.now();
  await fromCallers(CALLERS, count, async () => checkedMs(await run(), HELLO_OUTPUT));
  await drain();
  return (count * 1000) / (performance.now() - startedAt);
}

/**
 * The baselines find nothing ready, and leave nothing behind. So the service's time includes the removal of its
 * containers, and it gets no credit for those that it takes from the pool and does not replace.
 */
export async function serviceRateOf(target: BenchTarget, count: number, request: object) {
  const readyBefore = await target.readyContainers();
  const rate = await rateOf(
    count,
    () => target.runSmall(request),
    () => target.waitForRemovals(),
  );
  const borrowed = Math.max(0, readyBefore - (await target.readyContainers()));
  return (rate * (count - borrowed)) / count;
}

/** Runs main.py in as many loops as there are callers. */
export async function bareRateOf(bare: BareShell, count: number) {
  const loop = `for ((n = 0; n < ${count / CALLERS}; n++)); do python3 main.py; done`;
  const loops = await bare.run(`for _ in {1..${CALLERS}}; do ${loop} & done; wait`);
  return (count * 1000) / checkedMs(loops, HELLO_OUTPUT.repeat(count));
}

/** Prints each turn's rates, and returns each side's median. */
export async function ratesByTurns(
  title: string,
  target: BenchTarget,
  turns: number,
  sides: Record<string, () => Promise<number>>,
) {
  console.log(`\n${title}`);
  const results: Record<string, number>[] = [];
  for (let turn = 0; turn < turns; turn++) {
    const rates: Record<string, number> = {};
    for (const [name, side] of Object.entries(sides)) {
      await target.waitUntilSettled();
      rates[name] = await side();
    }
    printRates(rates);
    results.push(rates);
  }
  const medians = Object.fromEntries(
    Object.keys(sides).map((name) => [name, median(results.map((each) => each[name]))]),
  );
  console.log('  The medians:');
  printRates(medians);
  return medians;
}
