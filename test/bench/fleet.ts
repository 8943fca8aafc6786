// Compares a real api and Redis that have one simulated worker with a pair that have 200, and 50,000 sandboxes. Both run
// throughout, so that what the simulation takes of the shared cores slows them alike. The small pair is also timed
// before the large one starts, with the cores to itself.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Execution } from '../../src/core/contract/execution.js';
import { KeyChanges } from '../../src/core/store/key-changes.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { Client } from '../support/client.js';
import { ApiDeployment, until } from '../support/deployment.js';
import { cpuMsOf, cpuMsOfRedis } from './capacity.js';
import { checkedMs, fromCallers, median, printRatio, printTimes, timed } from './figures.js';
import { HELLO_OUTPUT, HELLO_REQUEST } from './hello.js';
import { HttpCaller } from './http-caller.js';

const CALL_NAMES = ['create', 'submit', 'run'] as const;
const WORKERS = 200;
const SANDBOXES = 50_000;
const KEY_COUNT = 10;
const WARM_UP_CALLS = 3000;
const ROUNDS = 1000;
const REST_MS = 2;
const IDLE_MS = 10_000;
const LOAD_EXECUTIONS = 20_000;
const LOAD_CALLERS = 64;
const CONFIG = `quotas: { eachKey: { sandboxes: 10000, requestsPerSecond: 100000, requestBurst: 100000 } }`;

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

  const changes = new KeyChanges(redis);
  const keys = await fromCallers(1, KEY_COUNT, async (index) => (await changes.create({ name: `key${index}` })).key);
  const callers = keys.map((key) => new HttpCaller(api.url, key));
  let turn = 0;
  const nextCaller = () => callers[turn++ % KEY_COUNT];
  const created: [id: string, key: string][] = [];
  const check = async (expected: string, call: () => Promise<string>) => checkedMs(await timed(call), expected);
  const calls = {
    create: () =>
      check('base', async () => {
        const key = keys[turn % KEY_COUNT];
        const reply = (await nextCaller().post('/sandboxes', { templateID: 'base', timeout: 3600 })) as Record<
          string,
          string
        >;
        created.push([reply.sandboxID, key]);
        return reply.templateID ?? JSON.stringify(reply);
      }),
    submit: () =>
      check('ex_', async () => {
        const reply = await nextCaller().post('/v1/executions', HELLO_REQUEST, ['prefer: respond-async']);
        return (reply as Execution).id?.slice(0, 3) ?? JSON.stringify(reply);
      }),
    run: () =>
      check(HELLO_OUTPUT, async () => {
        const reply = await nextCaller().post('/v1/executions', HELLO_REQUEST);
        return (reply as Execution).stdout ?? JSON.stringify(reply);
      }),
  };
  const stop = () => {
    workers.stdin.end();
    return exited;
  };
  const killSandboxes = async () => {
    for (const [id, key] of created) await new Client(api.url, key).fetch(`/sandboxes/${id}`, { method: 'DELETE' });
  };
  return { api, redis, calls, killSandboxes, stop };
}

type CallName = (typeof CALL_NAMES)[number];
type SimulatedFleet = Awaited<ReturnType<typeof startFleet>>;

/** Returns the times of each fleet's calls. The fleets take turns. */
async function timeCalls(name: CallName, fleets: SimulatedFleet[]) {
  const times = fleets.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, { calls }] of fleets.entries()) {
      await sleep(REST_MS);
      times[index].push(await calls[name]());
    }
  }
  return times;
}

async function warmUp({ calls }: SimulatedFleet, creates: number) {
  await fromCallers(16, creates, calls.create);
  await fromCallers(8, WARM_UP_CALLS, () => calls.submit().then(calls.run));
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
    const small = await startFleet(deployments[0], 1);
    fleets.push(small);
    await warmUp(small, WARM_UP_CALLS);
    const alone: Record<string, number[]> = {};
    for (const name of CALL_NAMES) [alone[name]] = await timeCalls(name, [small]);
    await small.killSandboxes();

    const large = await startFleet(deployments[1], WORKERS);
    fleets.push(large);
    await warmUp(large, SANDBOXES);
    for (const name of CALL_NAMES) {
      const [beside, times] = await timeCalls(name, [small, large]);
      printTimes(`A ${name}`, { 'small, alone': alone[name], small: beside, large: times });
      printRatio('large / small', median(times) / median(beside), name === 'run' ? undefined : { max: 1.2 });
      printRatio('large / small, alone', median(times) / median(alone[name]));
    }
    await small.stop();
    await measureCapacity(large);
  } finally {
    for (const fleet of fleets) await fleet.stop();
    for (const deployment of deployments) await deployment.close();
  }
}

export const FLEET_SECTIONS: Record<string, () => Promise<void>> = { fleet: measureFleets };
