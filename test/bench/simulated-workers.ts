// This process plays many workers, which run nothing and answer at once. They claim, finish and report with a worker's
// own code, and make its regular calls to Redis at its intervals. They leave out storage, and reports of usage.
// Usage: simulated-workers.ts REDIS_URL COUNT

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { isBuiltOnFirstUse, parseConfig } from '../../src/core/config/config.js';
import { BUILT_TEMPLATES } from '../../src/core/config/template.js';
import type { CreateCall } from '../../src/core/contract/worker-calls.js';
import { AttemptStore } from '../../src/core/store/attempts.js';
import { Deliveries } from '../../src/core/store/deliveries.js';
import { ImageRecords } from '../../src/core/store/image-records.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { PubSub } from '../../src/core/store/pub-sub.js';
import { type ClaimedJob, findBusyQueues } from '../../src/core/store/queues.js';
import { connectRedis, waitForFirstConnect } from '../../src/core/store/redis.js';
import { SandboxLeases, type SandboxReport } from '../../src/core/store/sandbox-leases.js';
import { WorkerRegistry, type WorkerStatus } from '../../src/core/store/worker-registry.js';
import { repeat } from '../../src/core/system/repeat.js';
import { createLog } from '../../src/core/telemetry/log.js';
import { ResourceBudget } from '../../src/worker/budget.js';
import { Dispatcher } from '../../src/worker/dispatcher.js';
import { saveResult } from '../../src/worker/executions/save-result.js';
import { resultOf } from '../support/program-results.js';
import { HELLO_OUTPUT } from './hello.js';

const SIZE = { cpus: 8, memoryMb: 32_768 };
const MAX_SANDBOXES = 400;
const OFFERED = ['python', 'node', 'bash', 'base', 'code-interpreter-v1'];
const LONGEST_INTERVAL_MS = 5000;

const [url, count] = process.argv.slice(2);
const log = createLog('silent');
const config = parseConfig('', 'fumehood.yaml');
const never = new AbortController().signal;
const offers = OFFERED.map((template) => ({
  template,
  image: `sha256:${'0'.repeat(64)}`,
  description: config.templates.get(template)?.description,
  versions: { python: '3.13.5', bash: '5.2.37' },
}));
const buildable = [...config.templates.values()]
  .filter((template) => isBuiltOnFirstUse(template, config))
  .map(({ name }) => ({ template: name }));

function fail(error: unknown): never {
  console.error(error);
  process.exit(1);
}

async function connect() {
  const redis = connectRedis({ url }, log);
  await waitForFirstConnect(redis);
  return redis;
}

async function simulate() {
  const id = `wk_${randomBytes(8).toString('hex')}`;
  const redis = await connect();
  const pubSub = new PubSub(await connect(), ['work', 'cancel', 'deliveries']);
  const attempts = new AttemptStore(redis, undefined as never);
  const leases = new SandboxLeases(redis);
  const sandboxes = new Map<string, SandboxReport>();

  const server = createServer(async (request, response) => {
    const call = (await json(request)) as CreateCall;
    const startedAt = Date.now();
    const lifetime = {
      state: 'running',
      startedAt,
      endAt: startedAt + call.timeoutMs,
      pausedMs: call.pausedMs,
    } as const;
    const report = { id: call.id, epoch: call.epoch, lifetime };
    if (call.action === 'create') {
      await leases.report(id, [{ ...report, sealed: randomBytes(96).toString('base64') }]);
      sandboxes.set(call.id, report);
    } else {
      sandboxes.delete(call.id);
    }
    response.end(JSON.stringify({ lifetime }));
  }).listen(0, '127.0.0.1');
  server.keepAliveTimeout = 0;
  await once(server, 'listening');

  const run = async (job: ClaimedJob) => {
    const attempt = await attempts.start(job.id, job.claim);
    if (attempt === 'retry later') return job.postpone();
    if (attempt) {
      const events = [{ sequence: 1, event: { event: 'stdout', data: { text: HELLO_OUTPUT } } }] as const;
      const options = {
        attempts,
        attempt,
        events,
        neverRan: false,
        uncounted: false,
        cancel: never,
        abandon: never,
        log,
      };
      await saveResult(resultOf({ stdout: HELLO_OUTPUT }), options);
    }
    await job.complete();
  };
  const budget = new ResourceBudget(SIZE);
  budget.fitTo(SIZE as never);
  const queueKeys = [...OFFERED, BUILT_TEMPLATES].map((template) => ({ template }));
  new Dispatcher({
    redis,
    pubSub,
    budget,
    queueKeys: () => queueKeys,
    defaultCost: () => config.limits.default,
    costOf: async ({ size }) => size,
    onBlockedBySandboxes: () => {},
    onStoreFull: () => fail('Redis is full.'),
    onError: fail,
    handle: (job) => run(job).catch(fail),
  });

  const status = (): WorkerStatus => ({
    v: 1,
    id,
    host: `fumehood-worker-${id}`,
    whyNotReady: null,
    largest: SIZE,
    offers,
    buildable,
    faults: {},
    builds: 0,
    sandboxes: {
      url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      secret: '0'.repeat(64),
      room: MAX_SANDBOXES - sandboxes.size,
    },
  });
  const every = (ms: number, task: () => Promise<unknown>) => repeat(ms, async () => void (await task()), fail);
  every(1000, () => redis.pexpire(redisKeys.writeProbe, 1));
  every(1000, () => new Deliveries(redis).claim({ room: 128, maxPerOwner: 16, sending: [], leaseMs: 30_000 }));
  every(2000, () => new WorkerRegistry(redis).publish(status()));
  every(2000, () => new ImageRecords(redis).list('any').then(() => findBusyQueues(redis, buildable)));
  every(5000, () => new ImageRecords(redis).list('any'));
  every(5000, () => leases.report(id, [...sandboxes.values()]));
}

// Real workers start at different times, so their regular calls don't come together.
for (let index = 0; index < Number(count); index++) {
  await Promise.all([simulate(), sleep(LONGEST_INTERVAL_MS / Math.max(Number(count), 50))]);
}
process.stdin.on('end', () => process.exit(0)).resume();
