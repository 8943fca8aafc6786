// Measures the bubblewrap engine against `docker run` and against a bare interpreter.
import { dockerRun, withBareShell } from './baselines.js';
import { printRatio } from './figures.js';
import { HELLO_OUTPUT, HELLO_REQUEST, PYTHON_HELLO, runHello, warmUp } from './hello.js';
import { interleave, ROUNDS } from './interleave.js';
import { bareRateOf, CALLERS, rateOf, ratesByTurns, serviceRateOf } from './rates.js';
import { BenchTarget } from './target.js';

export const BUBBLEWRAP = { env: { FUMEHOOD_ENGINE: 'bubblewrap' }, only: ['python'] };
export const WARM_UP_EXECUTIONS = 2000;
const PANDAS_HELLO = `import pandas\n${PYTHON_HELLO}`;

function measureHellos(title: string, config: string, turns: number) {
  return BenchTarget.with({ ...BUBBLEWRAP, config }, (target) =>
    withBareShell('python', { 'main.py': PYTHON_HELLO }, async (bare) => {
      await warmUp(target, WARM_UP_EXECUTIONS);
      return ratesByTurns(`bubblewrap, sustained: Python hellos from ${CALLERS} callers${title}`, target, turns, {
        fumehood: () => serviceRateOf(target, 1000, HELLO_REQUEST),
        bare: () => bareRateOf(bare, 1000),
        'docker run': () => rateOf(24, () => dockerRun(PYTHON_HELLO)),
      });
    }),
  );
}

export const BUBBLEWRAP_SECTIONS: Record<string, () => Promise<void>> = {
  'bubblewrap-sustained': async () => {
    const rates = await measureHellos('', '', 7);
    printRatio('rate of fumehood / rate of bare', rates.fumehood / rates.bare, { min: 0.7 });
    printRatio('rate of fumehood / rate of docker run', rates.fumehood / rates['docker run'], { min: 8 });
  },

  'bubblewrap-unforked': async () => {
    const rates = await measureHellos(', with no fork server', 'pool: { forkServers: false }', 3);
    printRatio('rate of fumehood / rate of bare', rates.fumehood / rates.bare);
  },

  'bubblewrap-pandas': () =>
    BenchTarget.with({ ...BUBBLEWRAP, only: ['python-data'] }, (target) =>
      withBareShell('python-data', { 'main.py': PANDAS_HELLO }, async (bare) => {
        const request = { template: 'python-data', code: PANDAS_HELLO };
        await serviceRateOf(target, 40, request);
        const rates = await ratesByTurns('bubblewrap, sustained: the same with pandas imported', target, 3, {
          fumehood: () => serviceRateOf(target, 200, request),
          bare: () => bareRateOf(bare, 24),
        });
        printRatio('rate of fumehood / rate of bare', rates.fumehood / rates.bare, { min: 3 });
      }),
    ),

  'bubblewrap-cold': () =>
    BenchTarget.with({ ...BUBBLEWRAP, config: 'pool: { max: 0 }' }, async (target) => {
      const p50 = await withBareShell('python', { 'main.py': PYTHON_HELLO }, (bare) =>
        interleave('bubblewrap, cold: Python hello, with no pool', target, ROUNDS, HELLO_OUTPUT, {
          fumehood: () => runHello(target),
          bare: () => bare.run('python3 main.py'),
        }),
      );
      printRatio('fumehood / bare', p50.fumehood / p50.bare, { max: 2 });
    }),

  'bubblewrap-warm': () =>
    BenchTarget.with(BUBBLEWRAP, async (target) => {
      await warmUp(target, WARM_UP_EXECUTIONS);
      const p50 = await withBareShell('python', { 'main.py': PYTHON_HELLO }, (bare) =>
        interleave('bubblewrap, warm: Python hello', target, ROUNDS, HELLO_OUTPUT, {
          fumehood: () => runHello(target),
          bare: () => bare.run('python3 main.py'),
        }),
      );
      printRatio('fumehood / bare', p50.fumehood / p50.bare, { max: 0.5 });
    }),
};
