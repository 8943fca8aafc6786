// The bubblewrap engine, beside the two ways to do without a service.
import { dockerRun } from './baselines.js';
import { checked, fromCallers, printRates, printRatio, printTimes } from './figures.js';
import { HELLO, hello, PYTHON } from './hello.js';
import { Product } from './product.js';
import { interleave, ROUNDS, withBare } from './turns.js';

const ENGINE = { FUMEHOOD_ENGINE: 'bubblewrap' };
const CALLERS = 8;
const EXECUTIONS = 1000;
/** Enough for its rate, and a thousand would take minutes. */
const DOCKER_RUNS = 200;

export const BUBBLEWRAP_SECTIONS: Record<string, () => Promise<void>> = {
  'bubblewrap-sustained': () =>
    Product.with({ env: ENGINE, only: ['python'] }, async (product) => {
      const times: Record<string, number[]> = {};
      const perSecond: Record<string, number> = {};
      for (const [name, count, side] of [
        ['fumehood', EXECUTIONS, () => hello(product)],
        ['docker run', DOCKER_RUNS, () => dockerRun(PYTHON)],
      ] as const) {
        const began = performance.now();
        times[name] = await fromCallers(CALLERS, count, async () => checked(await side(), HELLO));
        await product.removedAll();
        perSecond[name] = (count * 1000) / (performance.now() - began);
        await product.settled();
      }
      const loop = `for ((n = 0; n < ${EXECUTIONS / CALLERS}; n++)); do python3 main.py; done`;
      const bareMs = await withBare('python', { 'main.py': PYTHON }, async (bare) =>
        checked(await bare.run(`for _ in {1..${CALLERS}}; do ${loop} & done; wait`), HELLO.repeat(EXECUTIONS)),
      );
      perSecond.bare = (EXECUTIONS * 1000) / bareMs;

      printTimes(`bubblewrap, sustained: ${EXECUTIONS} Python hellos from ${CALLERS} callers`, times);
      printRates(perSecond);
      printRatio('rate of fumehood / rate of docker run', perSecond.fumehood / perSecond['docker run'], { least: 8 });
      printRatio('rate of fumehood / rate of bare', perSecond.fumehood / perSecond.bare, { least: 0.4 });
    }),

  'bubblewrap-cold': () =>
    Product.with({ env: ENGINE, only: ['python'], config: 'pool: { max: 0 }' }, async (product) => {
      const p50 = await withBare('python', { 'main.py': PYTHON }, (bare) =>
        interleave('bubblewrap, cold: Python hello, with no pool', product, ROUNDS, HELLO, {
          fumehood: () => hello(product),
          bare: () => bare.run('python3 main.py'),
        }),
      );
      printRatio('fumehood / bare', p50.fumehood / p50.bare, { most: 2 });
    }),

  'bubblewrap-warm': () =>
    Product.with({ env: ENGINE, only: ['python'] }, async (product) => {
      const p50 = await withBare('python', { 'main.py': PYTHON }, (bare) =>
        interleave('bubblewrap, warm: Python hello', product, ROUNDS, HELLO, {
          fumehood: () => hello(product),
          bare: () => bare.run('python3 main.py'),
        }),
      );
      printRatio('fumehood / bare', p50.fumehood / p50.bare);
    }),
};
