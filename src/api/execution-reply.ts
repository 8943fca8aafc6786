// An execution as JSON. A large output goes from Redis to the caller a slice at a time, and is never parsed.
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { type Execution, executionSchema, summarySchema } from '../contract/execution.js';
import type { Records, StoredExecution } from '../store/records.js';

/** Its summary, left open for the members of its output. */
function opening(execution: Execution): string {
  return `${JSON.stringify(summarySchema.parse(execution)).slice(0, -1)},`;
}

export async function* executionJson(execution: StoredExecution, records: Records): AsyncGenerator<string | Buffer> {
  if (!execution.outputApart) return yield JSON.stringify(executionSchema.parse(execution));
  yield opening(execution);
  yield* records.outputSlices(execution);
}

export function sendExecution(execution: StoredExecution, reply: FastifyReply, records: Records): FastifyReply {
  if (!execution.outputApart) return reply.send(execution);
  return reply
    .type('application/json; charset=utf-8')
    .header('content-length', Buffer.byteLength(opening(execution)) + execution.outputApart - '{'.length)
    .send(Readable.from(executionJson(execution, records), { objectMode: false }));
}
