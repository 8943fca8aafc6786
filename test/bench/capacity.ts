// Measures what each process spends on an execution, and the latency that a steady load meets.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Service } from '../support/deployment.js';
import { BUBBLEWRAP, WARM_UP_EXECUTIONS } from './bubblewrap.js';
import { checkedMs, printTimes } from './figures.js';
import { HELLO_OUTPUT, HELLO_REQUEST, runHello, warmUp } from './hello.js';
import { serviceRateOf } from './rates.js';
import { BenchTarget } from './target.js';

const EXECUTIONS = 3000;
const SHARE_OF_TOP_RATE = 0.8;

export async function cpuMsOf(service: Service) {
  return (await service.metric('fumehood_process_cpu_seconds_total')) * 1000;
}

export async function cpuMsOfRedis(redis: Redis) {
  const seconds = [...(await redis.info('cpu')).matchAll(/^used_cpu_(?:sys|user):([\d.]+)/gm)];
  return seconds.reduce((sum, [, value]) => sum + Number(value) * 1000, 0);
}

/** Sends calls at even intervals, whether or not the earlier ones have ended. Each is timed from when it was due. */
async function latenciesAt(target: BenchTarget, perSecond: number, count: number) {
  const startedAt = performance.now();
  const latencies: Promise<number>[] = [];
  for (let index = 0; index < count; index++) {
    const dueAt = startedAt + (index * 1000) / perSecond;
    if (dueAt > performance.now()) await sleep(dueAt - performance.now());
    const lateMs = Math.max(0, performance.now() - dueAt);
    latencies.push(runHello(target).then((timed) => lateMs + checkedMs(timed, HELLO_OUTPUT)));
  }
  return Promise.all(latencies);
}

export const CAPACITY_SECTIONS: Record<string, () => Promise<void>> = {
  capacity: () =>
    BenchTarget.with({ ...BUBBLEWRAP, separateProcesses: true }, async (target) => {
      const redis = target.deployment.redis();
      const readCpuMs = () => Promise.all([cpuMsOf(target.api), cpuMsOf(target.worker), cpuMsOfRedis(redis)]);
      await warmUp(target, WARM_UP_EXECUTIONS);
      const before = await readCpuMs();
      const topRate = await serviceRateOf(target, EXECUTIONS, HELLO_REQUEST);
      const after = await readCpuMs();

      const ratePerCore = topRate / target.worker.profile.cpus;
      console.log(`\nbubblewrap, with separate processes: ${topRate.toFixed(1)} Python hellos a second`);
      for (const [index, name] of ['api', 'worker', 'Redis'].entries()) {
        const cpuMs = (after[index] - before[index]) / EXECUTIONS;
        const perSecond = 1000 / cpuMs;
        console.log(
          `  ${name.padEnd(6)} ${cpuMs.toFixed(2)} CPU-ms for each, so a core of it carries ${perSecond.toFixed(0)} a second, ` +
            `which is the work of ${(perSecond / ratePerCore).toFixed(0)} cores like these`,
        );
      }
      const rate = SHARE_OF_TOP_RATE * topRate;
      printTimes(`At ${rate.toFixed(1)} a second`, { fumehood: await latenciesAt(target, rate, EXECUTIONS) });
    }),
};
