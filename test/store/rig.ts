// Starts a real api, Redis and storage, and lets a test play the worker. That uses the worker's own code to claim jobs
// and store results, but runs no container.
import { onTestFinished } from 'vitest';
import type { ExecutionResult } from '../../src/core/contract/results.js';
import { ObjectStore } from '../../src/core/storage/object-store.js';
import { AttemptStore } from '../../src/core/store/attempts.js';
import { KeyChanges } from '../../src/core/store/key-changes.js';
import { PubSub } from '../../src/core/store/pub-sub.js';
import { QueueConsumer } from '../../src/core/store/queues.js';
import { connectRedis, waitForFirstConnect } from '../../src/core/store/redis.js';
import { checkStorageIdentity } from '../../src/core/store/storage-identity.js';
import { createLog } from '../../src/core/telemetry/log.js';
import { OutputPublisher } from '../../src/worker/executions/output-publisher.js';
import { saveResult } from '../../src/worker/executions/save-result.js';
import { Client } from '../support/client.js';
import { deployApi, until } from '../support/deployment.js';
import { resultOf } from '../support/program-results.js';
import { startRedis } from '../support/servers.js';
import { folderStorage, type TestStorage } from '../support/storage.js';

export const HELLO = { language: 'bash', code: 'echo hello' };
export const ASYNC = { prefer: 'respond-async' };

interface RigOptions {
  storage?: TestStorage;
  config?: string;
  env?: Record<string, string>;
  server?: Awaited<ReturnType<typeof startRedis>>;
}

export async function startRig({ config, env, ...options }: RigOptions = {}) {
  const storage = options.storage ?? (await folderStorage());
  const server = options.server ?? (await startRedis());
  const deployment = deployApi({ config, env: { REDIS_URL: server.url, ...storage.env, ...env } });
  const api = await deployment.start('api');
  const client = deployment.client(api);
  await until('the default key', async () => (await client.fetch('/v1/executions')).status !== 401);
  const keys = new KeyChanges(await connectForTest(server.url));
  const newKey = async (name: string, options = {}) =>
    new Client(api.url, (await keys.create({ name, ...options })).key);
  const worker = await standInWorker(server.url, storage);
  return { ...server, storage, deployment, api, client, newKey, worker };
}

/** The connection closes when the test ends. */
export async function connectForTest(url: string) {
  const redis = connectRedis({ url }, createLog('silent'));
  onTestFinished(() => redis.disconnect());
  await waitForFirstConnect(redis);
  return redis;
}

async function standInWorker(url: string, { storage }: TestStorage) {
  const redis = await connectForTest(url);
  const pubSub = new PubSub(await connectForTest(url), ['cancel']);
  const objects = new ObjectStore(storage);
  await checkStorageIdentity(redis, objects);
  const attempts = new AttemptStore(redis, objects);
  const consumer = new QueueConsumer('execution.bash.any', redis, () => {});
  onTestFinished(() => consumer.close());

  /** Takes jobs until one gives an attempt. Returns undefined once the queue is empty. */
  const tryToStart = async () => {
    for (let job = await consumer.claimNext(); job; job = await consumer.claimNext()) {
      const attempt = await attempts.start(job.id, job.claim);
      if (attempt === 'retry later') {
        await job.postpone();
        continue;
      }
      await job.complete();
      if (attempt) return attempt;
    }
    return undefined;
  };

  /** Waits for a job, and starts an attempt that the test then drives. */
  const start = async () => {
    const attempt = await until('a job', tryToStart);
    const publisher = new OutputPublisher(attempts, attempt, pubSub, () => {});
    onTestFinished(() => publisher.close());
    let stdout = '';
    const print = (text: string) => {
      stdout += text;
      publisher.emit({ event: 'stdout', data: { text } });
    };
    const finish = async (output: Partial<ExecutionResult['output']> = {}, status?: ExecutionResult['status']) => {
      publisher.endOutput();
      return saveResult(resultOf({ stdout, ...output }, status), {
        attempts,
        attempt,
        events: publisher.eventLog.events,
        neverRan: false,
        uncounted: false,
        cancel: publisher.cancel,
        abandon: publisher.cancel,
        log: createLog('silent'),
      }).finally(() => publisher.close());
    };
    return { id: attempt.id, attempt, publisher, print, finish };
  };

  /** Runs the next job as if its program had printed `stdout`. Returns the execution's id. */
  const run = async (
    stdout: string,
    output?: Partial<ExecutionResult['output']>,
    status?: ExecutionResult['status'],
  ) => {
    const { id, print, finish } = await start();
    print(stdout);
    await finish(output, status);
    return id;
  };
  return { attempts, consumer, tryToStart, start, run };
}
