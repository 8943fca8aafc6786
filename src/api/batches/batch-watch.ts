// Waits on a batch, and streams its results.
import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyReply } from 'fastify';
import type { Batch } from '../../core/contract/batch.js';
import type { ExecutionStatus } from '../../core/contract/execution.js';
import { Problem } from '../../core/contract/problems.js';
import type { ResultsPage } from '../../core/store/batch-items.js';
import type { StoredExecution } from '../../core/store/execution-rows.js';
import { coalesceChunks, executionJson } from '../executions/execution-reply.js';
import { ExecutionWatch } from '../executions/execution-watch.js';
import type { Services } from '../services.js';

/** A follower that has caught up lets results gather for this long, so that it does not cost a call for each. */
const GATHER_MS = 25;
/** JSON allows a space before a value. One is sent this often, so that proxies do not close a quiet stream. */
const KEEP_ALIVE_INTERVAL_MS = 15_000;

export interface ResultsQuery {
  status?: ExecutionStatus | undefined;
  offset: number;
  follow: boolean;
}

export function batchNotFound(): Problem {
  return new Problem('not_found', 'This key has no batch with that id. It may have expired or been erased.');
}

export async function requireBatch(owner: string, id: string, { batches }: Services): Promise<Batch> {
  const batch = await batches.get(owner, id);
  if (!batch) throw batchNotFound();
  return batch;
}

/** Returns the batch once it has ended, or as it is when the wait is over. */
export async function waitForBatch(
  id: string,
  waitMs: number,
  reply: FastifyReply,
  services: Services,
): Promise<Batch> {
  const deadline = performance.now() + waitMs;
  const watch = new ExecutionWatch(id, ['ended'], reply, services);
  const read = (): Promise<Batch> => requireBatch(reply.request.owner, id, services);
  try {
    let latest = await read();
    while (latest.status === 'running' && !watch.isOver && performance.now() < deadline) {
      await watch.sleep(deadline - performance.now());
      latest = (await watch.read(read)) ?? latest;
    }
    return latest;
  } finally {
    watch.close();
  }
}

/** Yields a line for each result. It throws where it can't go on, so that a cut stream never passes for a whole one. */
export async function* resultLines(
  id: string,
  { status, offset, follow }: ResultsQuery,
  reply: FastifyReply,
  services: Services,
): AsyncGenerator<string> {
  const watch = new ExecutionWatch(id, ['batch', 'ended'], reply, services);
  // The offset counts the lines of this stream, so with a filter the results must be read in order to be passed over.
  let position = status ? 0 : offset;
  let linesToSkip = status ? offset : 0;
  // A first write is due at once, because it is what sends the headers.
  let lastWriteAt = -Infinity;
  const readPage = async (): Promise<ResultsPage> => {
    const page = await services.batchItems.resultsAfter(reply.request.owner, id, position);
    if (!page) throw batchNotFound();
    return page;
  };
  try {
    while (!watch.isOver) {
      const page = await watch.read(readPage);
      const results = page?.results ?? [];
      position += results.length;
      const matching = results.filter((result) => !status || result.status === status);
      const wanted = matching.slice(linesToSkip);
      linesToSkip -= matching.length - wanted.length;
      yield* coalesceChunks(linesOf(wanted, services));
      if (wanted.length > 0) lastWriteAt = performance.now();
      if (results.length > 0) continue;
      if (page && !(follow && page.isBatchRunning)) return;

      if (performance.now() - lastWriteAt > KEEP_ALIVE_INTERVAL_MS) {
        yield ' ';
        lastWriteAt = performance.now();
      }
      await sleep(GATHER_MS);
      await watch.sleep();
    }
    throw new Problem('shutting_down', 'This api is shutting down. Ask again, with an offset.');
  } finally {
    watch.close();
  }
}

async function* linesOf(results: readonly StoredExecution[], { records }: Services): AsyncGenerator<string> {
  for (const result of results) {
    yield* executionJson(result, result.outputFile ? await records.openFile(result.outputFile) : undefined);
    yield '\n';
  }
}
