// Sends an execution as JSON. A large output goes from storage to the caller a slice at a time.
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { FastifyReply } from 'fastify';
import { type Execution, executionSchema, summarySchema } from '../../core/contract/execution.js';
import { Problem } from '../../core/contract/problems.js';
import { ObjectNotFoundError } from '../../core/storage/storage.js';
import { logUnlessOutage } from '../../core/store/errors.js';
import type { ExecutionRecords } from '../../core/store/execution-records.js';
import type { StoredExecution } from '../../core/store/execution-rows.js';
import type { OutputFileReader } from '../../core/store/output-file/reader.js';
import { executionNotFound } from './execution-watch.js';

/** Smaller pieces are sent together, because each write costs a system call. */
const MIN_WRITE_CHARACTERS = 32 * 1024;
const EXECUTION_FIELDS = executionSchema.keyof().options;

/**
 * Opens the file that holds an execution's output, and keeps it from expiring while the reply is open. Returns
 * undefined if the output is in the record itself.
 */
export async function openOutputFile(
  execution: StoredExecution,
  reply: FastifyReply,
  records: ExecutionRecords,
): Promise<OutputFileReader | undefined> {
  if (!execution.outputFile) return undefined;
  if (!reply.raw.destroyed) {
    const releaseFile = records.holdOutputFile(execution);
    reply.raw.once('close', releaseFile);
  }
  try {
    return await records.openFile(execution.outputFile);
  } catch (error) {
    if (!(error instanceof ObjectNotFoundError)) throw error;
    if (!(await records.status(reply.request.owner, execution.id))) throw executionNotFound();
    reply.log.error({ err: error }, "a result's output is missing from storage");
    throw new Problem('not_found', "This execution's output is missing from storage. Run it again.");
  }
}

/** This puts the fields in the schema's order, and does not validate what our own workers wrote, which takes longer. */
function inlineJson(execution: Execution): string {
  return JSON.stringify(Object.fromEntries(EXECUTION_FIELDS.map((name) => [name, execution[name]])));
}

export async function* executionJson(
  execution: StoredExecution,
  file: OutputFileReader | undefined,
): AsyncGenerator<string> {
  if (!file) {
    yield inlineJson(execution);
    return;
  }
  // The summary's closing brace is cut off, so that the output's members continue the same object.
  yield JSON.stringify(summarySchema.parse(execution)).slice(0, -1);
  yield* file.outputMembers();
  yield '}';
}

/** Returns the execution with its whole output, which is then in memory. The caller must have bounded that output. */
export async function withOutput(
  execution: StoredExecution,
  reply: FastifyReply,
  records: ExecutionRecords,
): Promise<Execution> {
  const file = await openOutputFile(execution, reply, records);
  return file ? ((await json(executionJson(execution, file))) as Execution) : execution;
}

export async function* coalesceChunks(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let pending = '';
  for await (const piece of pieces) {
    pending += piece;
    if (pending.length < MIN_WRITE_CHARACTERS) continue;
    yield pending;
    pending = '';
  }
  if (pending) yield pending;
}

/** A failure after the first byte breaks the connection, so that a cut reply never passes for a whole one. */
export function sendStream(pieces: AsyncIterable<string>, reply: FastifyReply): FastifyReply {
  const logFault = logUnlessOutage(reply.log, 'a reply broke off');
  const stream = Readable.from(pieces, { objectMode: false });
  stream.on('error', (error) => {
    const isExpected = error instanceof ObjectNotFoundError || error instanceof Problem;
    if (!isExpected) logFault(error);
  });
  return reply.send(stream);
}

export async function sendExecution(
  execution: StoredExecution,
  reply: FastifyReply,
  records: ExecutionRecords,
): Promise<void> {
  const file = await openOutputFile(execution, reply, records);
  reply.type('application/json; charset=utf-8');
  return file ? sendStream(coalesceChunks(executionJson(execution, file)), reply) : reply.send(inlineJson(execution));
}
