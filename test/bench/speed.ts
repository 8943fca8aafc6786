// Measures the service over HTTP and its baselines in the same run, and checks every output.
// Usage: npm run bench [-- SECTION...]

import { cpus } from 'node:os';
import { docker } from '../support/docker.js';
import { AGENT_SECTIONS } from './agents.js';
import { dockerRun, withBareShell } from './baselines.js';
import { BATCH_SECTIONS } from './batches.js';
import { BUBBLEWRAP_SECTIONS } from './bubblewrap.js';
import { BUILD_SECTIONS } from './builds.js';
import { CAPACITY_SECTIONS } from './capacity.js';
import { COMPILED_SECTIONS } from './compiled.js';
import { EGRESS_SECTIONS } from './egress.js';
import { checkedMs, fromCallers, median, printRatio, printTimes } from './figures.js';
import { FLEET_SECTIONS } from './fleet.js';
import { HELLO_OUTPUT, HELLO_REQUEST, PYTHON_HELLO, runHello, warmUp } from './hello.js';
import { interleave, ROUNDS } from './interleave.js';
import { LIST_SECTIONS } from './lists.js';
import { CALLERS, rateOf, ratesByTurns, serviceRateOf } from './rates.js';
import { SANDBOX_SECTIONS } from './sandboxes.js';
import { SAVING_SECTIONS } from './saving.js';
import { STORAGE_SECTIONS } from './storage.js';
import { BenchTarget } from './target.js';

const WARM_UP_EXECUTIONS = 1000;
const JAVASCRIPT = 'console.log([...Array(101).keys()].reduce((a, b) => a + b))';

const SECTIONS: Record<string, () => Promise<void>> = {
  warm: () =>
    BenchTarget.with({}, async (target) => {
      await warmUp(target, WARM_UP_EXECUTIONS);
      const python = await withBareShell('python', { 'main.py': PYTHON_HELLO }, (bare) =>
        interleave('Warm: Python hello', target, ROUNDS, HELLO_OUTPUT, {
          fumehood: () => runHello(target),
          bare: () => bare.run('python3 main.py'),
          'docker run': () => dockerRun(PYTHON_HELLO),
        }),
      );
      printRatio('fumehood / bare', python.fumehood / python.bare, { max: 0.7 });
      printRatio('docker run / fumehood', python['docker run'] / python.fumehood, { min: 15 });

      const node = await withBareShell('node', { 'main.js': JAVASCRIPT }, (bare) =>
        interleave('Warm: JavaScript hello', target, ROUNDS, HELLO_OUTPUT, {
          fumehood: () => target.run({ language: 'javascript', code: JAVASCRIPT }),
          bare: () => bare.run('node main.js'),
        }),
      );
      printRatio('fumehood / bare', node.fumehood / node.bare, { max: 0.8 });
    }),

  chart: () =>
    BenchTarget.with({ templates: ['python-data'] }, async (target) => {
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
      const p50 = await withBareShell('python-data', { 'main.py': code, 'sales.csv': csv }, (bare) =>
        interleave('Warm: read a CSV with pandas and save a chart', target, Math.ceil(ROUNDS / 2), '499500\nPNG', {
          fumehood: () =>
            target.run(
              request,
              ({ stdout, stderr, artifacts }) => `${stdout}${stderr}${atob(artifacts?.[0].content ?? '').slice(1, 4)}`,
            ),
          bare: async () => {
            const { ms, output } = await bare.run('MPLBACKEND=agg python3 main.py');
            return { ms, output: output + (await bare.run('head -c4 chart.png | tail -c3; rm chart.png')).output };
          },
        }),
      );
      printRatio('fumehood / bare', p50.fumehood / p50.bare, { max: 0.4 });
    }),

  cold: () =>
    BenchTarget.with({ config: 'pool: { max: 0 }' }, async (target) => {
      const sides = { fumehood: () => runHello(target), 'docker run': () => dockerRun(PYTHON_HELLO) };
      const p50 = await interleave(
        'Cold: Python hello, with no pool',
        target,
        Math.ceil(ROUNDS / 2),
        HELLO_OUTPUT,
        sides,
      );
      printRatio('fumehood / docker run', p50.fumehood / p50['docker run'], { max: 0.7 });
    }),

  cases: () =>
    BenchTarget.with({}, async (target) => {
      const code = 'print(int(input()) * 2)';
      const cases = Array.from({ length: 100 }, (_, n) => ({ stdin: `${n}\n`, expectedStdout: `${n * 2}\n` }));
      const p50 = await withBareShell('python', { 'main.py': code }, (bare) =>
        interleave(
          '100 cases of a small Python program',
          target,
          Math.ceil(ROUNDS / 5),
          cases.map((each) => each.expectedStdout).join(''),
          {
            fumehood: () =>
              target.run(
                { language: 'python', code, cases },
                (execution) => execution.cases?.map(({ stdout }) => stdout).join('') ?? '',
              ),
            'bare loop': () => bare.run('for n in {0..99}; do python3 main.py <<<$n; done'),
          },
        ),
      );
      printRatio('fumehood / bare loop', p50.fumehood / p50['bare loop'], { max: 1.5 });
    }),

  burst: () =>
    BenchTarget.with({}, async (target) => {
      const times = { 'first burst': [] as number[], 'later bursts': [] as number[], 'docker run': [] as number[] };
      for (let round = 0; round < 5; round++) {
        const burst = await fromCallers(8, 8, async () => checkedMs(await runHello(target), HELLO_OUTPUT));
        times[round === 0 ? 'first burst' : 'later bursts'].push(...burst);
        await target.waitUntilSettled();
        times['docker run'].push(
          ...(await fromCallers(8, 8, async () => checkedMs(await dockerRun(PYTHON_HELLO), HELLO_OUTPUT))),
        );
      }
      printTimes('Burst: 8 Python hellos at once. The first meets the smallest pool, which then grows', times);
      for (const name of ['first burst', 'later bursts'] as const) {
        printRatio(`${name} / docker run`, median(times[name]) / median(times['docker run']));
      }
    }),

  sustained: () =>
    BenchTarget.with({}, async (target) => {
      await warmUp(target, WARM_UP_EXECUTIONS);
      const rates = await ratesByTurns(`Sustained: Python hellos from ${CALLERS} callers`, target, 3, {
        fumehood: () => serviceRateOf(target, 600, HELLO_REQUEST),
        'docker run': () => rateOf(240, () => dockerRun(PYTHON_HELLO)),
      });
      printRatio('rate of fumehood / rate of docker run', rates.fumehood / rates['docker run'], { min: 1.8 });
    }),

  memory: () =>
    BenchTarget.with({ separateProcesses: true }, async (target) => {
      const residentMbAfter = async (count: number) => {
        await fromCallers(8, count, async () => checkedMs(await runHello(target), HELLO_OUTPUT));
        await target.waitUntilSettled();
        const heapMb = async (space: string) =>
          (
            (await target.worker.metric(`fumehood_nodejs_heap_space_size_total_bytes{space="${space}"}`)) /
            2 ** 20
          ).toFixed(0);
        console.log(
          `  V8's heap after ${count} more: old ${await heapMb('old')} MiB, young ${await heapMb('new')} MiB`,
        );
        return (await target.worker.metric('fumehood_process_resident_memory_bytes')) / 2 ** 20;
      };
      const early = await residentMbAfter(200);
      const late = await residentMbAfter(1800);
      console.log(
        `\nA worker's resident memory\n  after 200 executions ${early.toFixed(0)} MiB, after 2,000 ${late.toFixed(0)} MiB`,
      );
      printRatio('after 2,000 / after 200', late / early, { max: 1.2 });

      const flood = {
        language: 'python',
        code: 'import os\nfor _ in range(1_000_000): os.write(1, b"x")',
        limits: { outputBytes: 4 << 20 },
      };
      for (let turn = 0; turn < 5; turn++) checkedMs(await target.run(flood), 'x'.repeat(1_000_000));
      printRatio(
        'after five programs that each make a million one-byte writes / before',
        (await residentMbAfter(0)) / late,
      );
    }),

  ...COMPILED_SECTIONS,
  ...SANDBOX_SECTIONS,
  ...SAVING_SECTIONS,
  ...BUILD_SECTIONS,
  ...STORAGE_SECTIONS,
  ...EGRESS_SECTIONS,
  ...AGENT_SECTIONS,
  ...BUBBLEWRAP_SECTIONS,
  ...CAPACITY_SECTIONS,
  ...BATCH_SECTIONS,
  ...LIST_SECTIONS,
  ...FLEET_SECTIONS,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
if (!chosen.every((name) => name in SECTIONS)) {
  throw new Error(`The sections are: ${Object.keys(SECTIONS).join(', ')}.`);
}
const engine = await docker(
  'info',
  '--format',
  'Docker {{.ServerVersion}}, {{.DefaultRuntime}}, cgroup v{{.CgroupVersion}}',
);
console.log(`${cpus().length} cores of ${cpus()[0]?.model}; ${engine}; Node ${process.version}`);
for (const name of chosen) await SECTIONS[name]();
