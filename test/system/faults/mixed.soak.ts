// Two apis and two workers are killed in turn, and Redis is restarted, while callers retry as the docs advise.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { type Execution, executionSchema } from '../../../src/core/contract/execution.js';
import { fromCallers, percentile } from '../../bench/figures.js';
import { all, type Client, eventsOf } from '../../support/client.js';
import { deploy, type Service } from '../../support/deployment.js';
import { ENGINES } from '../../support/engines.js';
import { forksUsed } from '../../support/forks.js';
import { operatorsRedis } from '../../support/redis.js';

const EXECUTIONS = Number(process.env.SOAK_EXECUTIONS ?? 2000);
const CALLERS = 12;
const FAULT_INTERVAL_MS = 12_000;
const HOUR_MS = 3_600_000;

/** Each program prints its token, so that no result can pass for another's. */
const KINDS: [status: string, request: (token: string) => object][] = [
  ['succeeded', (token) => ({ language: 'python', code: `print("${token}")` })],
  ['succeeded', (token) => ({ language: 'bash', code: 'cat', stdin: `${token}\n` })],
  ['succeeded', (token) => ({ language: 'javascript', code: 'console.log(process.env.T)', env: { T: token } })],
  ['succeeded', (token) => ({ language: 'bash', code: `sleep 0.5; echo ${token}` })],
  ['succeeded', (token) => ({ language: 'bash', code: 'cat', cases: [{ stdin: 'a' }, { stdin: `${token}\n` }] })],
  [
    'succeeded',
    (token) => ({
      language: 'bash',
      code: `echo ${token}; yes ${token} | head -c 300000 >&2`,
      limits: { outputBytes: 1 << 20 },
    }),
  ],
  ['failed', (token) => ({ language: 'python', code: `print("${token}"); raise SystemExit(3)` })],
  ['timed_out', (token) => ({ language: 'bash', code: `echo ${token}; sleep 99`, limits: { timeoutMs: 1500 } })],
  [
    'out_of_memory',
    (token) => ({ language: 'python', code: `print("${token}"); b"x" * (300 << 20)`, limits: { memoryMb: 128 } }),
  ],
];

const CALL_STYLES: ((client: Client, body: object, headers: Record<string, string>) => Promise<Execution>)[] = [
  (client, body, headers) => client.run(body, headers),
  async (client, body, headers) => {
    const reply = await client.post(body, { ...headers, prefer: 'respond-async' });
    return client.ended(executionSchema.parse(await reply.json()).id);
  },
  async (client, body, headers) => {
    const events = await all(eventsOf(await client.post(body, { ...headers, accept: 'text/event-stream' })));
    return executionSchema.parse(events.at(-1)?.data);
  },
];

const TITLE = `ends each of ${EXECUTIONS} executions once, with its own output, under $name`;

it.each(Object.values(ENGINES))(TITLE, { timeout: HOUR_MS }, async ({ name, containersOf, hasForkServers }) => {
  const redis = await operatorsRedis();
  const deployment = deploy({
    env: { REDIS_URL: redis.url, FUMEHOOD_WORKER_CPUS: '2', FUMEHOOD_ENGINE: name },
    // Python's pool is kept small enough for this load to outrun it, so that its programs run in forks.
    config: hasForkServers ? 'templates: { python: { pool: { min: 0, max: 1 } } }' : undefined,
  });
  const everyService: Service[] = [];
  const start = async (role: 'api' | 'worker') => {
    const service = await deployment.start(role);
    everyService.push(service);
    return service;
  };
  const live = {
    api: [await start('api'), await start('api')],
    worker: [await start('worker'), await start('worker')],
  };
  await Promise.all(live.worker.map((worker) => worker.ready()));

  const workerKilledAt: number[] = [];
  let forks = 0;
  const replace = async (role: 'api' | 'worker', signal: NodeJS.Signals) => {
    if (role === 'worker') forks += await forksUsed(live.worker[0], 'python');
    if (role === 'worker' && signal === 'SIGKILL') workerKilledAt.push(Date.now());
    await live[role].shift()?.stop(signal);
    live[role].push(await start(role));
  };
  const faults = Object.entries({
    'workers killed': () => replace('worker', 'SIGKILL'),
    'apis killed': () => replace('api', 'SIGKILL'),
    'workers stopped': () => replace('worker', 'SIGTERM'),
    'Redis restarts': () =>
      redis
        .stop()
        .then(() => sleep(2000))
        .then(redis.start),
  });
  const faultCounts: Record<string, number> = {};
  let isOver = false;
  const faultLoop = (async () => {
    for (let turn = 0; await sleep(FAULT_INTERVAL_MS).then(() => !isOver); turn++) {
      const [fault, injectFault] = faults[turn % faults.length];
      await injectFault();
      faultCounts[fault] = (faultCounts[fault] ?? 0) + 1;
    }
  })();

  let retries = 0;
  const began = Date.now();
  const results = await fromCallers(CALLERS, EXECUTIONS, async (index) => {
    const token = `token-${index}-of-soak`;
    const [status, request] = KINDS[index % KINDS.length];
    const body = { ...request(token), queueTimeoutMs: HOUR_MS, retentionMs: 2 * HOUR_MS, metadata: { token } };
    const callStyle = CALL_STYLES[Math.floor(index / KINDS.length) % CALL_STYLES.length];
    for (let tries = 1; ; tries++, retries++, await sleep(500)) {
      const api = live.api[(index + tries) % live.api.length];
      const execution = await callStyle(deployment.client(api), body, { 'idempotency-key': token }).catch((error) => {
        if (tries > 200) throw error;
      });
      if (execution?.finishedAt) return { token, status, execution };
    }
  }).finally(() => {
    isOver = true;
  });
  const seconds = (Date.now() - began) / 1000;
  await faultLoop;

  const client = deployment.client(await live.api[0].ready());
  const lost = results.filter(({ execution }) => execution.error?.code === 'worker_lost');
  for (const each of results) {
    const { token, status, execution } = each;
    // The only fault that a caller may see is that two workers died under the same execution.
    if (lost.includes(each)) expect(execution.attempts).toBeGreaterThanOrEqual(2);
    else expect(execution).toMatchObject({ status, stdout: `${token}\n`, metadata: { token } });
    expect(execution.stderr?.match(/token-\d+-of-soak/g)?.find((other) => other !== token)).toBeUndefined();
    expect(await client.get(execution.id)).toEqual(execution);
  }
  const listed: string[] = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await client.json(`/v1/executions?limit=200${cursor && `&cursor=${cursor}`}`);
    listed.push(...page.executions.map(({ id }: Execution) => id));
    cursor = page.nextCursor;
  }
  expect(listed.sort()).toEqual(results.map(({ execution }) => execution.id).sort());
  const ends = everyService.flatMap(({ logs }) => logs.filter(({ msg }) => msg === 'execution ended'));
  expect(new Set(ends.map(({ executionId }) => executionId)).size).toBe(ends.length);

  const workerIds = (services: Service[]) => services.map(({ logs }) => logs.find((line) => line.workerId)?.workerId);
  for (const worker of live.worker) await worker.ready();
  const dead = workerIds(everyService.filter((service) => !live.worker.includes(service))).filter(Boolean);
  for (const worker of dead) await expect.poll(() => containersOf(deployment.id, String(worker))).toEqual([]);
  await Promise.all(live.worker.map((worker) => worker.stop()));
  expect(await containersOf(deployment.id)).toEqual([]);

  const reruns = results.map(({ execution }) => execution).filter(({ attempts }) => attempts > 1);
  const takeovers = reruns.flatMap(({ createdAt, timing }) => {
    const restartedAt = Date.parse(createdAt) + (timing?.queueMs ?? 0);
    const killedAt = workerKilledAt.findLast((at) => at < restartedAt && at > Date.parse(createdAt));
    return killedAt ? (restartedAt - killedAt) / 1000 : [];
  });
  expect(Object.keys(faultCounts)).toHaveLength(faults.length);
  expect(takeovers.length).toBeGreaterThan(0);
  expect(forks > 0).toBe(hasForkServers);
  console.log({
    executions: results.length,
    seconds,
    ...faultCounts,
    retries,
    forks,
    reruns: reruns.length,
    workerLost: lost.length,
    takeoverSeconds: { median: percentile(takeovers, 50), longest: percentile(takeovers, 100) },
  });
});

it('gives each of 1,000 callers at once exactly its own answer', { timeout: HOUR_MS }, async () => {
  const deployment = deploy();
  const api = await deployment.start('api');
  const worker = await deployment.start('worker');
  const client = deployment.client(await api.ready());
  const numbers = Array.from({ length: 1000 }, (_, n) => n);
  const answers = await Promise.all(
    numbers.map((n) => client.runPatiently({ language: 'bash', code: `echo ${n}`, queueTimeoutMs: HOUR_MS })),
  );
  expect(answers.map(({ stdout, attempts }) => [stdout, attempts])).toEqual(numbers.map((n) => [`${n}\n`, 1]));
  await expect.poll(() => worker.metric('fumehood_executions_total{language="bash",status="succeeded"}')).toBe(1000);
});
