// Queues 100,000 executions and runs them all, to show that neither the depth of the queue nor the count of executions
// changes the rate or the memory. The bare interpreter's rate is taken beside each of the service's. A fifth as many
// then come from callers that wait, because those take another path through the api.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Service } from '../support/deployment.js';
import { withBareShell } from './baselines.js';
import { BUBBLEWRAP } from './bubblewrap.js';
import { fromCallers, median, printRatio } from './figures.js';
import { HELLO_REQUEST, PYTHON_HELLO, warmUp } from './hello.js';
import { bareRateOf, CALLERS } from './rates.js';
import { BenchTarget } from './target.js';

const TOTAL = Number(process.argv[2] ?? 100_000);
const STEPS = 20;
/** The first step also warms the processes up, so these many after it are compared with as many at the end. */
const COMPARED_STEPS = 3;
const config = `quotas:
  eachKey: { queuedExecutions: ${TOTAL}, requestBurst: ${TOTAL} }
  all: { queuedExecutions: ${TOTAL} }`;
const request = { ...HELLO_REQUEST, queueTimeoutMs: 3_600_000 };

async function residentMb(service: Service) {
  return (await service.metric('fumehood_process_resident_memory_bytes')) / 2 ** 20;
}

function compareEnds(values: number[]) {
  return { early: median(values.slice(1, 1 + COMPARED_STEPS)), late: median(values.slice(-COMPARED_STEPS)) };
}

function printGrowth(name: string, sizesMb: number[]) {
  const { early, late } = compareEnds(sizesMb);
  printRatio(`${name}, ${late.toFixed(0)} MiB late / ${early.toFixed(0)} MiB early`, late / early, { max: 1.1 });
}

await BenchTarget.with({ ...BUBBLEWRAP, config, separateProcesses: true }, (target) =>
  withBareShell('python', { 'main.py': PYTHON_HELLO }, async (bare) => {
    const { api, worker } = target;
    const succeeded = () => worker.metric('fumehood_executions_total{language="python",status="succeeded"}');
    // A stopped worker leaves the cores to whatever is measured, and the logs are dropped so that they take no memory here.
    const withWorkerStopped = async <T>(work: () => Promise<T>) => {
      worker.child.kill('SIGSTOP');
      api.logs.length = 0;
      worker.logs.length = 0;
      return work().finally(() => worker.child.kill('SIGCONT'));
    };

    // One key's share of the private Redis would not hold so many.
    const redis = target.deployment.redis();
    await redis.config('SET', 'maxmemory', '2gb');
    await target.deployment.cli(['drain', '--cordon']);
    const apiMb: number[] = [];
    for (let step = 0; step < STEPS; step++) {
      await fromCallers(CALLERS, TOTAL / STEPS, async () => {
        const answer = await target.caller.post('/v1/executions', request, ['prefer: respond-async']);
        if ((answer as { status: unknown }).status !== 'queued') throw new Error(JSON.stringify(answer));
      });
      apiMb.push(await residentMb(api));
    }
    const depth = await api.metric('fumehood_queue_depth{template="python"}');
    console.log(`Queued: ${depth}, in ${/used_memory_human:(\S+)/.exec(await redis.info('memory'))?.[1]} of Redis`);
    await target.deployment.cli(['drain', '--uncordon']);

    const workerMb: number[] = [];
    const sharesOfBare: number[] = [];
    for (let step = 1; step <= STEPS; step++) {
      const startedAt = performance.now();
      const before = await succeeded();
      let done = before;
      while (done < (step * TOTAL) / STEPS) {
        await sleep(1000);
        const now = await succeeded();
        if (now === done) throw new Error(`The executions stopped at ${done}.`);
        done = now;
      }
      const rate = ((done - before) * 1000) / (performance.now() - startedAt);
      const bareRate = await withWorkerStopped(() => bareRateOf(bare, 400));
      workerMb.push(await residentMb(worker));
      sharesOfBare.push(rate / bareRate);
      console.log(
        `  ${done} done: ${rate.toFixed(1)} a second, bare ${bareRate.toFixed(1)}, ${workerMb.at(-1)?.toFixed(0)} MiB`,
      );
    }
    const { early, late } = compareEnds(sharesOfBare);
    printRatio(
      `share of the bare rate, ${early.toFixed(2)} with a deep queue / ${late.toFixed(2)} at its end`,
      early / late,
      {
        min: 0.9,
      },
    );
    printGrowth("the api's memory as it queues them", apiMb);
    printGrowth("the worker's memory", workerMb);

    const waitingApiMb: number[] = [];
    for (let step = 0; step < STEPS; step++) {
      await warmUp(target, TOTAL / STEPS / 5);
      waitingApiMb.push(await residentMb(api));
    }
    printGrowth("the api's memory with callers that wait", waitingApiMb);
  }),
);
