// Runs programs in forks. A key gets a fork server only when it outruns the pool, so these helpers first do that.
import { expect } from 'vitest';
import type { Client } from './client.js';
import { type DeploymentOptions, type Service, until, useServer } from './deployment.js';

export const BUBBLEWRAP = { FUMEHOOD_ENGINE: 'bubblewrap' };

/** This names a library, so that it also suits an interpreter that has preloaded some. */
const FILLER = '# numpy';
const BURST = 6;

export function forksUsed(worker: Service, template: string) {
  return worker.metric(`fumehood_forks_used_total{template="${template}"}`);
}

/** The caller can have its result before the worker has counted it. The worker logs the end after that. */
async function runAndAwaitCount(worker: Service, client: Client, request: object) {
  const execution = await client.run(request);
  const isItsEnd = ({ msg, executionId }: Record<string, unknown>) =>
    msg === 'execution ended' && executionId === execution.id;
  await until('the log of the end', () => worker.logs.some(isItsEnd));
  return execution;
}

/** Sends bursts until one call of the client's, by itself, runs in a fork. Nothing else may be using the worker. */
export function untilForking(worker: Service, client: Client, template: string) {
  const run = () => runAndAwaitCount(worker, client, { template, code: FILLER });
  return until(`a fork server for ${template}`, async () => {
    const before = await forksUsed(worker, template);
    await run();
    if ((await forksUsed(worker, template)) > before) return true;
    await Promise.all(Array.from({ length: BURST }, run));
    return false;
  });
}

/** Runs a server on bubblewrap for a whole test file. Its pool is so small that any burst outruns it. */
export function useForkingServer(template: string, options: DeploymentOptions = {}) {
  const server = useServer({
    only: [template],
    config: 'pool: { max: 1 }',
    ...options,
    env: { ...BUBBLEWRAP, ...options.env },
  });
  /** Runs the request, and checks by the worker's metrics whether it was a fork that ran it. */
  const run = async (request: object, { isFork = true, client = server.client } = {}) => {
    await untilForking(server.service, client, template);
    const before = await forksUsed(server.service, template);
    const execution = await runAndAwaitCount(server.service, client, { template, ...request });
    expect((await forksUsed(server.service, template)) - before).toBe(isFork ? 1 : 0);
    return execution;
  };
  return Object.assign(server, { run });
}
