export interface Timed {
  ms: number;
  output: string;
}

export async function timed(work: () => Promise<string>): Promise<Timed> {
  const began = performance.now();
  const output = await work();
  return { ms: performance.now() - began, output };
}

/** A time counts only if the answer was right. */
export function checked({ ms, output }: Timed, expected: string) {
  if (output !== expected) throw new Error(`Expected ${JSON.stringify(expected)}, and got ${JSON.stringify(output)}.`);
  return ms;
}

/** By nearest rank. */
export function percentile(values: number[], rank: number) {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * rank) / 100) - 1];
}

export function printTimes(title: string, sides: Record<string, number[]>) {
  console.log(`\n${title}`);
  for (const [name, values] of Object.entries(sides)) {
    const cells = [50, 95, 99].map((rank) => `p${rank} ${percentile(values, rank).toFixed(1).padStart(7)} ms`);
    console.log(`  ${name.padEnd(12)} ${cells.join('   ')}   n=${values.length}`);
  }
}

export function printRates(perSecond: Record<string, number>) {
  const rates = Object.entries(perSecond).map(([name, rate]) => `${name} ${rate.toFixed(1)}`);
  console.log(`  a second: ${rates.join(', ')}`);
}

export function printRatio(name: string, ratio: number, target?: { most: number } | { least: number }) {
  const isMet = target && ('most' in target ? ratio <= target.most : ratio >= target.least);
  const verdict = target
    ? `  target ${'most' in target ? `≤ ${target.most}` : `≥ ${target.least}`}: ${isMet ? 'met' : 'MISSED'}`
    : '';
  console.log(`  → ${name}: ${ratio.toFixed(2)}${verdict}`);
}

/** Runs `work` `count` times from `callers` loops, and gives each one's result. */
export async function fromCallers<T>(callers: number, count: number, work: (index: number) => Promise<T>) {
  const results: T[] = [];
  const turns = Array(count).keys();
  await Promise.all(
    Array.from({ length: callers }, async () => {
      for (const index of turns) results.push(await work(index));
    }),
  );
  return results;
}
