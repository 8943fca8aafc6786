// Measures batches against single calls, how their acceptance and memory scale, and whether verdicts hold under load.
import { spawn } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type BatchRequest, Fumehood } from '../../src/client/index.js';
import { all } from '../support/client.js';
import { BUBBLEWRAP, WARM_UP_EXECUTIONS } from './bubblewrap.js';
import { checkedMs, median, percentile, printRatio, printTimes, sampleDuring } from './figures.js';
import { HELLO_OUTPUT, HELLO_REQUEST, PYTHON_HELLO, warmUp } from './hello.js';
import { CALLERS, ratesByTurns, serviceRateOf } from './rates.js';
import { BenchTarget } from './target.js';

const RATE_EXECUTIONS = 2000;
const BATCH_PROGRAM_MS = 200;
const CPU_LIMIT_MS = 200;

function batchesOf({ api, deployment }: BenchTarget, apiKey = deployment.key) {
  return new Fumehood({ url: api.url, apiKey }).batches;
}

async function resultsOf(target: BenchTarget, request: BatchRequest) {
  const batches = batchesOf(target);
  const results = await all(batches.results((await batches.create(request)).id));
  return results.sort((a, b) => a.index - b.index);
}

/** The time runs from the first byte sent until the last result is read and the containers are gone. */
async function batchRateOf(target: BenchTarget) {
  const startedAt = performance.now();
  const results = await resultsOf(target, { executions: Array(RATE_EXECUTIONS).fill(HELLO_REQUEST) });
  await target.waitForRemovals();
  for (const { stdout } of results) checkedMs({ ms: 0, output: stdout }, HELLO_OUTPUT);
  return (results.length * 1000) / (performance.now() - startedAt);
}

async function measureAcceptance(target: BenchTarget) {
  const batches = batchesOf(target);
  const redis = target.deployment.redis();
  const redisMb = async () => Number(/used_memory:(\d+)/.exec(await redis.info('memory'))?.[1]) / 2 ** 20;
  const apiMb = async () => (await target.api.metric('fumehood_process_resident_memory_bytes')) / 2 ** 20;
  const accept = async (count: number, stdinBytes: number) => {
    const line = `${JSON.stringify({ ...HELLO_REQUEST, stdin: 'x'.repeat(stdinBytes) })}\n`;
    const body = new Blob(Array(count / 1000).fill(new Blob([line.repeat(1000)])));
    const startedAt = performance.now();
    const creating = batches.create(body).then((batch) => ({ batch, ms: performance.now() - startedAt }));
    const apiSamples: number[] = [];
    const { batch, ms } = await sampleDuring(creating, 200, async () => apiSamples.push(await apiMb()));
    if (batch.total !== count) throw new Error(JSON.stringify(batch));
    await sleep(300);
    const sizes = { ms, apiMb: Math.max(...apiSamples), redisMb: await redisMb() };
    await batches.delete(batch.id);
    return sizes;
  };

  await target.deployment.cli(['drain', '--cordon']);
  await accept(10_000, 0);
  const times = { '10,000': [] as number[], '100,000': [] as number[] };
  for (let turn = 0; turn < 3; turn++) {
    times['10,000'].push((await accept(10_000, 0)).ms);
    times['100,000'].push((await accept(100_000, 0)).ms);
  }
  printTimes('Accepting a batch', times);
  printRatio('100,000 / 10,000', median(times['100,000']) / median(times['10,000']), { max: 12 });
  const small = await accept(100_000, 40);
  const large = await accept(100_000, 8000);
  for (const name of ['apiMb', 'redisMb'] as const) {
    printRatio(
      `${name}, ${large[name].toFixed(0)} for 805 MB / ${small[name].toFixed(0)} for 10 MB`,
      large[name] / small[name],
    );
  }
}

async function measureWait(target: BenchTarget) {
  const { stdout } = await target.deployment.cli(['keys', 'create', 'grader']);
  const batches = batchesOf(target, stdout.trim());
  const code = `import time\nwhile time.process_time() < ${BATCH_PROGRAM_MS / 1000}: pass\n${PYTHON_HELLO}`;
  const { id } = await batches.create({ defaults: { language: 'python', code }, executions: Array(100_000).fill({}) });
  const waits: number[] = [];
  for (let call = 0; call < 60; call++) {
    // The pauses differ, so that the calls meet the batch's programs at every stage.
    await sleep(BATCH_PROGRAM_MS * (1 + ((call * 0.618) % 1)));
    const { output } = await target.run(HELLO_REQUEST, ({ timing }) => String(timing?.queueMs));
    waits.push(Number(output));
  }
  await batches.cancel(id);
  const programs = (await all(batches.results(id, { status: 'succeeded' }))).map(
    ({ timing }) => (timing.startMs ?? 0) + (timing.runMs ?? 0),
  );
  printTimes("Another key's single calls, beside a batch of 100,000", { 'queued for': waits, 'a program': programs });
  printRatio(
    "the longest wait / the longest of the batch's programs",
    percentile(waits, 100) / percentile(programs, 100),
    { max: 1 },
  );
}

/** Each program does a fixed amount of work, which takes 60 to 75% or 135 to 150% of its limit on an idle host. */
async function measureVerdicts(target: BenchTarget) {
  const programOf = (loops: number) => ({ code: `for n in range(${Math.round(loops)}): n * n` });
  const run = (executions: object[], limits: object) =>
    resultsOf(target, { defaults: { language: 'python', limits }, executions });
  const cpuMsOf = async (loops: number) =>
    median((await run(Array(15).fill(programOf(loops)), { cpuMs: 60_000 })).map(({ timing }) => timing.cpuMs ?? 0));
  const startMs = await cpuMsOf(0);
  const loopsPerMs = 2e6 / ((await cpuMsOf(2e6)) - startMs);
  const shares = Array.from({ length: 200 }, (_, index) => (index % 2 ? 0.6 : 1.35) + (0.15 * index) / 200);
  const programs = shares.map((share) => programOf((share * CPU_LIMIT_MS - startMs) * loopsPerMs));
  const judge = async () => {
    const byCpu = await run(programs, { cpuMs: CPU_LIMIT_MS });
    return { byCpu, byWall: await run(programs, { timeoutMs: CPU_LIMIT_MS }) };
  };

  const idle = await judge();
  const hogs = Array.from({ length: 2 * availableParallelism() }, () =>
    spawn(process.execPath, ['-e', 'for (;;);'], { detached: true, stdio: 'ignore', timeout: 600_000 }),
  );
  const full = await judge().finally(() => {
    for (const hog of hogs) hog.kill();
  });
  console.log(
    `\n200 programs near a limit of ${CPU_LIMIT_MS} ms, on an idle host and beside ${hogs.length} busy processes`,
  );
  for (const [name, title] of [
    ['byCpu', 'cpuMs'],
    ['byWall', 'timeoutMs'],
  ] as const) {
    const passed = (results: typeof idle) => results[name].filter(({ status }) => status === 'succeeded').length;
    const changed = full[name].filter(({ status }, index) => status !== idle[name][index].status);
    const starved = changed.filter(({ hints }) => hints.some(({ code }) => code === 'starved')).length;
    console.log(
      `  ${title}: ${passed(idle)} and ${passed(full)} succeeded. ${changed.length} changed, ${starved} of them with the hint starved`,
    );
    printRatio(
      `share with the same verdict, by ${title}`,
      1 - changed.length / 200,
      name === 'byCpu' ? { min: 1 } : undefined,
    );
  }
}

export const BATCH_SECTIONS: Record<string, () => Promise<void>> = {
  'batch-rate': () =>
    BenchTarget.with(BUBBLEWRAP, async (target) => {
      await warmUp(target, WARM_UP_EXECUTIONS);
      await batchRateOf(target);
      const rates = await ratesByTurns(`bubblewrap: Python hellos as a batch, and from ${CALLERS} callers`, target, 5, {
        batch: () => batchRateOf(target),
        singly: () => serviceRateOf(target, RATE_EXECUTIONS, HELLO_REQUEST),
      });
      printRatio('rate of a batch / rate of single calls', rates.batch / rates.singly, { min: 1 });
    }),
  'batch-acceptance': () => BenchTarget.with({ ...BUBBLEWRAP, separateProcesses: true }, measureAcceptance),
  'batch-fairness': () => BenchTarget.with(BUBBLEWRAP, measureWait),
  verdicts: () => BenchTarget.with(BUBBLEWRAP, measureVerdicts),
};
