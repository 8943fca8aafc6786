// The smallest program, so that a measurement shows the overhead around it.
import { checkedMs, fromCallers } from './figures.js';
import type { BenchTarget } from './target.js';

export const PYTHON_HELLO = 'print(sum(range(101)))';
export const HELLO_OUTPUT = '5050\n';
export const HELLO_REQUEST = { language: 'python', code: PYTHON_HELLO };

export const runHello = (target: BenchTarget) => target.runSmall(HELLO_REQUEST);

/** Runs enough hellos for V8 to have compiled the service's hot code, as it has in a process that has been up a while. */
export async function warmUp(target: BenchTarget, count: number) {
  await fromCallers(8, count, async () => checkedMs(await runHello(target), HELLO_OUTPUT));
}
