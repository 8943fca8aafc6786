// Compares a real api and Redis that have one simulated worker with a pair that have 200, and 50,000 sandboxes. Both run
// throughout, so that what the simulation takes of the shared cores slows them alike.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Execution } from '../../src/core/contract/execution.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { ApiDeployment, until } from '../support/deployment.js';
import { cpuMsOf, cpuMsOfRedis } from './capacity.js';
import { checkedMs, fromCallers, median, printRatio, printTimes, timed } from './figures.js';
import { HELLO_OUTPUT, HELLO_REQUEST } from './hello.js';
import { HttpCaller } from './http-caller.js';

const WORKERS = 200;
const SANDBOXES = 50_000;
const WARM_UP_CALLS = 3000;
const ROUNDS = 1000;
const REST_MS = 2;
const IDLE_MS = 10_000;
const LOAD_EXECUTIONS = 20_000;
const LOAD_CALLERS = 64;
const CONFIG = `quotas: { eachKey: { sandboxes: 100000, requestsPerSecond: 100000, requestBurst: 100000 } }`;

async function startFleet(deployment: ApiDeployment, workerCount: number) {
  const api = await deployment.start('api');
  // The api's log is read and dropped, so that this process does not spend its time on parsing it.
  api.child.stdout?.removeAllListeners('data').on('data', () => {});
  const redis = deployment.redis();
  const read = (name: string) => readFileSync(join(deployment.dir, 'redis', name), 'utf8').trim();
  const url = `redis://:${read('password')}@127.0.0.1:${read('port')}`;
  const argv = ['--import', 'tsx', 'test/bench/simulated-workers.ts', url, String(workerCount)];
  const workers = spawn(process.execPath, argv, { stdio: ['pipe', 'inherit', 'inherit'] });
  const exited = once(workers, 'exit');
  await until('the workers', async () => (await (await fetch(`${api.url}/readyz`)).json()).workers === workerCount);

  const caller = new HttpCaller(api.url, deployment.key);
  const check = async (expected: string, call: () => Promise<string>) => checkedMs(await timed(call), expected);
  const calls = {
    create: () =>
      check('base', async () => {
        const reply = await caller.post('/sandboxes', { templateID: 'base', timeout: 3600 });
        return (reply as { templateID?: string }).templateID ?? JSON.stringify(reply);
      }),
    submit: () =>
      check('ex_', async () => {
        const reply = await caller.post('/v1/executions', HELLO_REQUEST, ['prefer: respond-async']);
        return (reply as Execution).id?.slice(0, 3) ?? JSON.stringify(reply);
      }),
    run: () =>
      check(HELLO_OUTPUT, async () => {
        const reply = await caller.post('/v1/executions', HELLO_REQUEST);
        return (reply as Execution).stdout ?? JSON.stringify(reply);
      }),
  };
  const stop = () => {
    workers.stdin.end();
    return exited;
  };
  const killSandboxes = async () => {
    const ids = await redis.smembers(redisKeys.sandboxes);
    await fromCallers(8, ids.length, (index) =>
      deployment.client(api).fetch(`/sandboxes/${ids[index]}`, { method: 'DELETE' }),
    );
  };
  return { api, redis, calls, killSandboxes, stop };
}

type SimulatedFleet = Awaited<ReturnType<typeof startFleet>>;

async function compareCalls(small: SimulatedFleet, large: SimulatedFleet) {
  for (const name of ['create', 'submit', 'run'] as const) {
    const times = { small: [] as number[], large: [] as number[] };
    for (let round = 0; round < ROUNDS; round++) {
      for (const [side, fleet] of Object.entries({ small, large })) {
        await sleep(REST_MS);
        times[side].push(await fleet.calls[name]());
      }
    }
    printTimes(`A ${name}, with 1 worker, and with ${WORKERS} workers and ${SANDBOXES} sandboxes`, times);
    printRatio('large / small', median(times.large) / median(times.small), name === 'run' ? undefined : { max: 1.2 });
  }
}

async function measureCapacity({ api, redis, calls }: SimulatedFleet) {
  const cpuDuring = async (work: () => Promise<unknown>) => {
    const before = [performance.now(), await cpuMsOfRedis(redis), await cpuMsOf(api)];
    await work();
    const after = [performance.now(), await cpuMsOfRedis(redis), await cpuMsOf(api)];
    const [wallMs, redisMs, apiMs] = after.map((value, index) => value - before[index]);
    return { wallMs, redisMs, apiMs };
  };
  const idle = await cpuDuring(() => sleep(IDLE_MS));
  const idleShare = idle.redisMs / idle.wallMs;
  const memoryMb = Number(/^used_memory:(\d+)/m.exec(await redis.info('memory'))?.[1]) / 2 ** 20;
  console.log(
    `\nThe large fleet, with ${await redis.scard(redisKeys.sandboxes)} sandboxes, in ${memoryMb.toFixed(0)} MiB of Redis`,
  );
  console.log(
    `  idle, Redis takes ${(idleShare * 100).toFixed(0)}% of a core, and the api ${((idle.apiMs / idle.wallMs) * 100).toFixed(0)}%`,
  );

  const load = await cpuDuring(() => fromCallers(LOAD_CALLERS, LOAD_EXECUTIONS, calls.run));
  const eachMs = (load.redisMs - idleShare * load.wallMs) / LOAD_EXECUTIONS;
  console.log(
    `  ${LOAD_CALLERS} callers ran ${((LOAD_EXECUTIONS * 1000) / load.wallMs).toFixed(0)} executions a second`,
  );
  console.log(
    `  each took ${eachMs.toFixed(2)} CPU-ms of Redis, and ${(load.apiMs / LOAD_EXECUTIONS).toFixed(2)} of the api`,
  );
  console.log(
    `  so a core of Redis's own carries ${(((1 - idleShare) * 1000) / eachMs).toFixed(0)} a second, beside this fleet`,
  );
}

async function measureFleets() {
  const deployments = [new ApiDeployment({ config: CONFIG }), new ApiDeployment({ config: CONFIG })];
  const fleets: SimulatedFleet[] = [];
  try {
    fleets.push(await startFleet(deployments[0], 1), await startFleet(deployments[1], WORKERS));
    const [small, large] = fleets;
    await fromCallers(16, SANDBOXES, large.calls.create);
    // The small fleet's api must be as warm as the large one's, and yet have few sandboxes.
    await fromCallers(16, WARM_UP_CALLS, small.calls.create);
    await small.killSandboxes();
    for (const { calls } of fleets) await fromCallers(8, WARM_UP_CALLS, () => calls.submit().then(calls.run));
    await compareCalls(small, large);
    await small.stop();
    await measureCapacity(large);
  } finally {
    for (const fleet of fleets) await fleet.stop();
    for (const deployment of deployments) await deployment.close();
  }
}

export const FLEET_SECTIONS: Record<string, () => Promise<void>> = { fleet: measureFleets };
