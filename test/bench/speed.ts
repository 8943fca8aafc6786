// npm run bench [-- SECTION...]: the service over HTTP, beside its baselines, in one run, with every output checked.

import { cpus } from 'node:os';
import { docker } from '../support/docker.js';
import { dockerRun } from './baselines.js';
import { BUBBLEWRAP_SECTIONS } from './bubblewrap.js';
import { EGRESS_SECTIONS } from './egress.js';
import { checked, fromCallers, percentile, printRates, printRatio, printTimes } from './figures.js';
import { HELLO, hello, PYTHON } from './hello.js';
import { Product } from './product.js';
import { SANDBOX_SECTIONS } from './sandboxes.js';
import { STORAGE_SECTIONS } from './storage.js';
import { interleave, ROUNDS, withBare } from './turns.js';

const JAVASCRIPT = 'console.log([...Array(101).keys()].reduce((a, b) => a + b))';

const SECTIONS: Record<string, () => Promise<void>> = {
  warm: () =>
    Product.with({}, async (product) => {
      const python = await withBare('python', { 'main.py': PYTHON }, (bare) =>
        interleave('Warm: Python hello', product, ROUNDS, HELLO, {
          fumehood: () => hello(product),
          bare: () => bare.run('python3 main.py'),
          'docker run': () => dockerRun(PYTHON),
        }),
      );
      printRatio('fumehood / bare', python.fumehood / python.bare, { most: 0.8 });
      printRatio('docker run / fumehood', python['docker run'] / python.fumehood, { least: 15 });

      const node = await withBare('node', { 'main.js': JAVASCRIPT }, (bare) =>
        interleave('Warm: JavaScript hello', product, ROUNDS, HELLO, {
          fumehood: () => product.run({ language: 'javascript', code: JAVASCRIPT }),
          bare: () => bare.run('node main.js'),
        }),
      );
      printRatio('fumehood / bare', node.fumehood / node.bare, { most: 0.8 });
    }),

  chart: () =>
    Product.with({ templates: ['python-data'] }, async (product) => {
      const csv = `month,sales\n${Array.from({ length: 1000 }, (_, row) => `${row % 12},${row}\n`).join('')}`;
      const code = `import pandas as pd
import matplotlib.pyplot as plt
totals = pd.read_csv("sales.csv").groupby("month").sales.sum()
totals.plot.bar(title="Sales")
plt.savefig("chart.png")
print(totals.sum())`;
      const request = {
        template: 'python-data',
        code,
        files: [{ path: 'sales.csv', content: csv }],
        artifacts: ['*.png'],
      };
      const p50 = await withBare('python-data', { 'main.py': code, 'sales.csv': csv }, (bare) =>
        interleave('Warm: read a CSV with pandas and save a chart', product, Math.ceil(ROUNDS / 2), '499500\nPNG', {
          fumehood: () =>
            product.run(
              request,
              ({ stdout, stderr, artifacts }) => `${stdout}${stderr}${atob(artifacts?.[0].content ?? '').slice(1, 4)}`,
            ),
          bare: async () => {
            const { ms, output } = await bare.run('MPLBACKEND=agg python3 main.py');
            return { ms, output: output + (await bare.run('head -c4 chart.png | tail -c3; rm chart.png')).output };
          },
        }),
      );
      printRatio('fumehood / bare', p50.fumehood / p50.bare, { most: 0.4 });
    }),

  cold: () =>
    Product.with({ config: 'pool: { max: 0 }' }, async (product) => {
      const sides = { fumehood: () => hello(product), 'docker run': () => dockerRun(PYTHON) };
      const p50 = await interleave('Cold: Python hello, with no pool', product, Math.ceil(ROUNDS / 2), HELLO, sides);
      printRatio('fumehood / docker run', p50.fumehood / p50['docker run'], { most: 0.7 });
    }),

  cases: () =>
    Product.with({}, async (product) => {
      const code = 'print(int(input()) * 2)';
      const cases = Array.from({ length: 100 }, (_, n) => ({ stdin: `${n}\n`, expectedStdout: `${n * 2}\n` }));
      const p50 = await withBare('python', { 'main.py': code }, (bare) =>
        interleave(
          '100 cases of a small Python program',
          product,
          Math.ceil(ROUNDS / 5),
          cases.map((each) => each.expectedStdout).join(''),
          {
            fumehood: () =>
              product.run(
                { language: 'python', code, cases },
                (execution) => execution.cases?.map(({ stdout }) => stdout).join('') ?? '',
              ),
            'bare loop': () => bare.run('for n in {0..99}; do python3 main.py <<<$n; done'),
          },
        ),
      );
      printRatio('fumehood / bare loop', p50.fumehood / p50['bare loop'], { most: 1.5 });
    }),

  burst: () =>
    Product.with({}, async (product) => {
      const times = { 'first burst': [] as number[], 'later bursts': [] as number[], 'docker run': [] as number[] };
      for (let round = 0; round < 5; round++) {
        times[round === 0 ? 'first burst' : 'later bursts'].push(
          ...(await fromCallers(8, 8, async () => checked(await hello(product), HELLO))),
        );
        await product.settled();
        times['docker run'].push(...(await fromCallers(8, 8, async () => checked(await dockerRun(PYTHON), HELLO))));
      }
      printTimes('Burst: 8 Python hellos at once. The first meets the smallest pool, which then grows', times);
      for (const name of ['first burst', 'later bursts'] as const)
        printRatio(`${name} / docker run`, percentile(times[name], 50) / percentile(times['docker run'], 50));
    }),

  sustained: () =>
    Product.with({}, async (product) => {
      const sides = { fumehood: () => hello(product), 'docker run': () => dockerRun(PYTHON) };
      const times: Record<string, number[]> = {};
      const perSecond: Record<string, number> = {};
      for (const [name, side] of Object.entries(sides)) {
        const began = performance.now();
        times[name] = await fromCallers(8, 200, async () => checked(await side(), HELLO));
        // `docker run --rm` removes its containers within its time, so the service must too.
        await product.removedAll();
        perSecond[name] = 200_000 / (performance.now() - began);
        await product.settled();
      }
      printTimes('Sustained: 200 Python hellos from 8 callers', times);
      printRates(perSecond);
      printRatio('rate of fumehood / rate of docker run', perSecond.fumehood / perSecond['docker run'], { least: 1.5 });
    }),

  memory: () =>
    Product.with({ apart: true }, async (product) => {
      const residentMbAfter = async (count: number) => {
        await fromCallers(8, count, async () => checked(await hello(product), HELLO));
        await product.settled();
        const heapMb = async (space: string) =>
          (
            (await product.worker.metric(`fumehood_nodejs_heap_space_size_total_bytes{space="${space}"}`)) /
            2 ** 20
          ).toFixed(0);
        console.log(
          `  V8's heap after ${count} more: old ${await heapMb('old')} MiB, young ${await heapMb('new')} MiB`,
        );
        return (await product.worker.metric('fumehood_process_resident_memory_bytes')) / 2 ** 20;
      };
      const [early, late] = [await residentMbAfter(200), await residentMbAfter(1800)];
      console.log(
        `\nA worker's resident memory\n  after 200 executions ${early.toFixed(0)} MiB, after 2,000 ${late.toFixed(0)} MiB`,
      );
      printRatio('after 2,000 / after 200', late / early, { most: 1.2 });

      const flood = {
        language: 'python',
        code: 'import os\nfor _ in range(1_000_000): os.write(1, b"x")',
        limits: { outputBytes: 4 << 20 },
      };
      for (let turn = 0; turn < 5; turn++) checked(await product.run(flood), 'x'.repeat(1_000_000));
      printRatio(
        'after five programs that each make a million one-byte writes / before',
        (await residentMbAfter(0)) / late,
      );
    }),

  ...SANDBOX_SECTIONS,
  ...STORAGE_SECTIONS,
  ...EGRESS_SECTIONS,
  ...BUBBLEWRAP_SECTIONS,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
if (!chosen.every((name) => name in SECTIONS))
  throw new Error(`The sections are: ${Object.keys(SECTIONS).join(', ')}.`);
const engine = await docker(
  'info',
  '--format',
  'Docker {{.ServerVersion}}, {{.DefaultRuntime}}, cgroup v{{.CgroupVersion}}',
);
console.log(`${cpus().length} cores of ${cpus()[0]?.model}; ${engine}; Node ${process.version}`);
for (const name of chosen) await SECTIONS[name]();
