// An ordinary execution takes one call to Redis from its api. These tests hold that call to what the separate ones did.
import { Queue } from 'bullmq';
import { describe, expect, it, onTestFinished } from 'vitest';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { sha256 } from '../../src/core/system/sha256.js';
import { problemOf } from '../support/client.js';
import { until } from '../support/deployment.js';
import { ASYNC, connectForTest, HELLO, startRig } from './rig.js';

const QUEUE = 'execution.bash.any';

/** Collects the commands that clients send, and not those of scripts, that mention this text. */
async function recordCommands(url: string, text: string) {
  const monitor = await (await connectForTest(url)).monitor();
  onTestFinished(() => monitor.disconnect());
  const commands: string[][] = [];
  monitor.on('monitor', (_time, args: string[], source) => {
    if (source !== 'lua' && args.some((arg) => arg.includes(text))) commands.push(args);
  });
  return commands;
}

describe('a job', () => {
  it('is what BullMQ itself would have added, with the size of its execution', async () => {
    const { client, url, redis, worker } = await startRig();
    const { id } = await client.submit({ ...HELLO, limits: { cpus: 0.5, memoryMb: 100 } });
    const size = { cpus: 0.5, memoryMb: 100, compiles: false };
    const queue = new Queue('by-bullmq', { prefix: redisKeys.queuePrefix, connection: await connectForTest(url) });
    onTestFinished(() => queue.close());
    await queue.add(
      'execution',
      { v: 1, size },
      { jobId: id, priority: 1, removeOnComplete: true, removeOnFail: true },
    );

    const describeJobIn = async (name: string) => {
      const { data, opts, timestamp, ...fields } = await redis.hgetall(redisKeys.job(name, id));
      const { attempts = 0, ...options } = JSON.parse(opts);
      const score = await redis.zscore(redisKeys.queuePart(name, 'prioritized'), id);
      return { ...fields, data: JSON.parse(data), options, attempts, score, hasTime: /^\d{13}$/.test(timestamp) };
    };
    expect(await describeJobIn(QUEUE)).toEqual(await describeJobIn('by-bullmq'));
    expect(await worker.consumer.claimNext()).toMatchObject({ id, size });
  });

  it('of a program that can reach other hosts is added only after the api has heard that its record exists', async () => {
    const { client, url, worker } = await startRig({
      config: 'keys: { default: { hosts: [example.com] } }',
    });
    const commands = await recordCommands(url, 'ex_');
    const { id } = await client.submit({ ...HELLO, network: { allow: ['example.com'] } });
    await expect.poll(() => commands.length).toBe(2);
    expect(commands[0]).not.toContain('addsJob');
    expect(await worker.run('')).toBe(id);
  });
});

it('a caller that waits gets the result from its message, as a read would give it', async () => {
  const { client, url, redis, worker } = await startRig();
  const running = client.run(HELLO);
  const attempt = await worker.start();
  attempt.print('a line\n"é😀\\ \u2028 /\u0001\n');
  const messages: string[] = [];
  const subscriber = await connectForTest(url);
  await subscriber.psubscribe('fumehood:results:*');
  subscriber.on('pmessage', (_pattern, channel) => messages.push(channel));
  await attempt.finish();
  expect(await running).toEqual(await client.get(attempt.id));

  const [channel] = await until('the message', () => messages.length > 0 && messages);
  // This record is not what Redis holds, so only the message can have given it to the next caller.
  const record = await redis.hgetall(redisKeys.execution(attempt.id));
  const waiting = client.run(HELLO);
  const { id } = await worker.start();
  const resend = setInterval(() => void redis.publish(channel, `${id}\n${JSON.stringify(record)}`), 20);
  expect(await waiting.finally(() => clearInterval(resend))).toMatchObject({ id, stdout: (await running).stdout });
});

describe('a key that was valid at its last request', () => {
  it('is checked by the call that creates the execution', async () => {
    const { newKey, url } = await startRig();
    const client = await newKey('known');
    await client.submit(HELLO);
    const commands = await recordCommands(url, 'requestBurst');
    const { id } = await client.submit(HELLO);
    await expect.poll(() => commands.flat()).toContain(id);
    expect(commands).toHaveLength(1);
  });

  it.each([
    ['a good request', HELLO],
    ['a bad one', { language: 'no such language', code: '' }],
    ['a body that is no object', 'text'],
  ])('is refused for %s once it has been revoked', async (_name, body) => {
    const { newKey, deployment, redis } = await startRig();
    const client = await newKey('doomed');
    await client.json('/v1/executions');
    await deployment.cli(['keys', 'revoke', 'doomed']);
    expect(await problemOf(await client.post(body, ASYNC), 401)).toMatchObject({ code: 'unauthorized' });
    expect(await redis.keys('*ex_*')).toEqual([]);
  });

  it('is refused once the default key has been replaced, though that keeps its id', async () => {
    const { client, deployment } = await startRig();
    await client.submit(HELLO);
    await deployment.start('api', { FUMEHOOD_API_KEY: `e2b_${'1'.repeat(40)}` });
    await expect.poll(async () => (await client.post(HELLO, ASYNC)).status).toBe(401);
  });

  it('is told its real wait when it is over its rate, and is not counted for that request', async () => {
    const { newKey, url } = await startRig({
      config: 'quotas: { eachKey: { requestsPerSecond: 0.001, requestBurst: 1 } }',
    });
    const [client, other] = [await newKey('limited'), await newKey('other')];
    await client.submit(HELLO);
    const commands = await recordCommands(url, 'requestBurst');
    const refusal = await client.post(HELLO, ASYNC);
    expect([refusal.status, Number(refusal.headers.get('retry-after')) > 900]).toEqual([429, true]);
    // Another key's request marks the end of the commands.
    const marker = sha256(other.key);
    await other.json('/v1/executions');
    await expect.poll(() => commands.flat()).toContain(marker);
    expect(commands).toHaveLength(2);
  });

  it('has each request counted once against its rate, whether it is accepted, repeated or refused', async () => {
    const { newKey } = await startRig({ config: 'quotas: { eachKey: { requestsPerSecond: 0.001, requestBurst: 6 } }' });
    const client = await newKey('limited');
    const again = { ...ASYNC, 'idempotency-key': 'again' };
    const requests = [
      [HELLO, ASYNC],
      [HELLO, again],
      [HELLO, again],
      [{ ...HELLO, code: 'other' }, again],
      [{}, ASYNC],
    ];
    const statuses: number[] = [];
    for (const [body, headers] of [...requests, requests[0], requests[0]])
      statuses.push((await client.post(body, headers)).status);
    expect(statuses).toEqual([202, 202, 202, 409, 400, 202, 429]);
  });
});
