// `fumehood batch` from start to finish: it sends the file, or finds the batch that it sent before, and saves the results.
import { createHash } from 'node:crypto';
import { createReadStream, openAsBlob } from 'node:fs';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ApiError, type Batch, ConnectionError, Fumehood, type FumehoodOptions } from '../../../client/index.js';
import { messageOf, OperatorError } from '../../../core/system/errors.js';
import { printTable, printToStdout } from '../../../core/system/terminal.js';
import { listenForInterruption } from '../interruption.js';
import { printNotice } from '../reporting.js';
import { showProgress } from './progress.js';
import { ResultsFile } from './results-file.js';

/** Once the batch is running, the command waits out a restart of the server, for about three minutes. */
const MAX_RETRIES_WHILE_RUNNING = 30;
const NO_VERDICT_EXIT_CODE = 1;

export interface BatchFlags {
  out?: string;
  overwrite?: boolean;
  cancel?: boolean;
  json?: boolean;
}

export async function runBatch(file: string, flags: BatchFlags, access: FumehoodOptions): Promise<number> {
  const out = flags.out ?? `${file.replace(/\.(jsonl?|ndjson)$/i, '')}.results.jsonl`;
  if (resolve(out) === resolve(file)) throw new OperatorError('--out names the file of executions. Give another.');
  const signal = listenForInterruption();
  try {
    const inputHash = await hashFile(file);
    if (flags.cancel) await ResultsFile.requireUnfinished(out, inputHash);
    const results = await ResultsFile.open(out, inputHash, flags.overwrite ?? false);
    const batch = await sendAndSave(file, results, flags, access, signal).finally(() => results.close());
    printSummary(batch, out, flags);
    return batch.counts.error || batch.counts.cancelled ? NO_VERDICT_EXIT_CODE : 0;
  } catch (error) {
    if (signal.aborted || error instanceof ConnectionError) {
      printNotice('A batch that was accepted goes on. Run the same command to carry on, or add --cancel.');
    }
    if (signal.aborted) return Number(signal.reason);
    throw error instanceof Error && 'syscall' in error ? new OperatorError(messageOf(error)) : error;
  }
}

async function hashFile(path: string): Promise<string> {
  if (!(await stat(path)).isFile()) throw new OperatorError(`${path} is not a plain file. Save the executions to one.`);
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}

async function sendAndSave(
  file: string,
  results: ResultsFile,
  flags: BatchFlags,
  access: FumehoodOptions,
  signal: AbortSignal,
): Promise<Batch> {
  const { id, total } = await findOrSend(file, results, flags, new Fumehood(access), signal);
  const { batches } = new Fumehood({ ...access, maxRetries: MAX_RETRIES_WHILE_RUNNING });
  if (flags.cancel) await batches.cancel(id, { signal });
  const endProgress = showProgress(total, () => results.count);
  try {
    for await (const result of batches.results(id, { offset: results.count, signal })) await results.append(result);
  } finally {
    endProgress();
  }
  const batch = await batches.get(id, { signal });
  await results.finish();
  return batch;
}

async function findOrSend(
  file: string,
  results: ResultsFile,
  { overwrite, cancel }: BatchFlags,
  { batches }: Fumehood,
  signal: AbortSignal,
): Promise<Batch> {
  const { batchId, idempotencyKey } = results.state;
  if (batchId) {
    const batch = await batches.get(batchId, { signal }).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === 'not_found')) throw error;
    });
    if (batch) {
      printNotice(`Carrying on with ${batchId}, after ${results.count} of ${batch.total} results.`);
      return batch;
    }
    if (!overwrite || cancel) {
      throw new OperatorError(
        `${batchId} has expired or been erased, or is not this key's. Give --overwrite to start again.`,
      );
    }
  }
  const batch = await batches
    .create(await openAsBlob(file), { idempotencyKey, signal })
    .catch(async (error: unknown) => {
      // A batch that is refused for what it is has left nothing to carry on with. After another failure, it may exist.
      if (!(error instanceof ApiError && [400, 403, 404, 413].includes(error.status))) throw error;
      await results.finish();
      throw error.code === 'not_found' ? error : new OperatorError(`${file}: ${error.message}`);
    });
  await results.begin(batch.id);
  printNotice(`Sent ${batch.total} executions as ${batch.id}.`);
  return batch;
}

function printSummary(batch: Batch, out: string, { json }: BatchFlags): void {
  printNotice(`The results are in ${out}`);
  if (json) {
    printToStdout(JSON.stringify(batch, null, 2));
    return;
  }
  const row = (name: string, count: number): string[] => [
    name,
    String(count),
    `${((100 * count) / batch.total).toFixed(1)}%`,
  ];
  printTable([...Object.entries(batch.counts).map(([status, count]) => row(status, count)), row('total', batch.total)]);
}
