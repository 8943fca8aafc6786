// What a worker does to an execution. Each step is a compare-and-set on the attempt's number, so an execution ends
// exactly once, even when a worker that was taken for dead comes back.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import type { OutputEvent } from '../contract/events.js';
import type { ExecutionSpec } from '../contract/execution.js';
import type { ExecutionResult, ProducedOutput } from '../contract/results.js';
import type { ObjectStore } from '../storage/object-store.js';
import type { Caller } from './api-keys.js';
import { renderInline } from './inline-output.js';
import { RECORD_VERSION, redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { newObjectKey } from './object-keys.js';
import type { IdentifiedEvent } from './output-file/format.js';
import { writeOutputFile } from './output-file/writer.js';
import type { JobSize } from './queues.js';
import { whenConnected, withStoreErrors } from './redis.js';

/** An api ends an execution that has had no heartbeat for this long, and that no other worker has taken over. */
const WORKER_LOST_AFTER_MS = 60_000;

/**
 * Another worker may take over an attempt that has been silent for this long, which is four missed heartbeats.
 * That worker must also have been connected for this long, because an outage of Redis silences every worker.
 */
const HEARTBEAT_TIMEOUT_MS = 8000;

export interface Attempt {
  id: string;
  number: number;
  /** How many earlier attempts died with their worker, as opposed to being handed back. */
  lost: number;
  recordVersion: number;
  /** The request as JSON, or the object that holds it. `AttemptStore.readInput` reads either. */
  input: string | StoredFile;
  /** This is the id of the tree of the snapshot that it starts from. */
  tree: string | undefined;
  /** This is the id of the tree of its template, if that was built through the API. */
  image?: string | undefined;
  spec: ExecutionSpec;
  caller: Caller;
  requestId: string;
  /** This names the span of that request, if its api sends traces. */
  trace: string | undefined;
  isBatchItem: boolean;
  /** For an item of a batch, this leaves out the wait for the items before it. Nor does a wait for a person count. */
  queueMs: number;
  cancelRequested: boolean;
  /** This is true if a person has approved the stored request. */
  isApproved: boolean;
}

export interface StoredFile {
  key: string;
  sizeBytes: number;
}

export interface NumberedEvent {
  sequence: number;
  event: OutputEvent;
}

/** The output and the events of an attempt, as JSON for Redis or as a file that is already in storage. */
export type PreparedOutput = { json: string; events: readonly NumberedEvent[] } | { file: StoredFile };

export interface FinishOptions extends Omit<ExecutionResult, 'output'> {
  /** The execution ended in error with no program started, so its idempotency key may be used again. */
  neverRan: boolean;
  /** This attempt only closed the record, and does not count as one. */
  uncounted: boolean;
}

interface StartArguments {
  id: string;
  claim: string;
  recordVersion: number;
  mayTakeOver: boolean;
  heartbeatTimeoutMs: number;
  workerLostAfterMs: number;
}

interface AttemptArguments {
  id: string;
  attempt: number;
}

/** Events and output reach a script either as JSON or as a file. */
interface OutputArguments {
  events?: string;
  file?: string;
  fileBytes?: number;
}

interface ProgressArguments extends AttemptArguments, OutputArguments {
  workerLostAfterMs: number;
  lastEventId?: string;
}

interface FinishArguments extends AttemptArguments, OutputArguments {
  status: string;
  outcome: string;
  output?: string;
  neverRan: boolean;
  uncounted: boolean;
}

const scripts = {
  start: loadScript<StartArguments>('attempts/start'),
  progress: loadScript<ProgressArguments>('attempts/progress'),
  release: loadScript<AttemptArguments>('attempts/release'),
  finish: loadScript<FinishArguments>('attempts/finish'),
};

const startedRecordSchema = z.object({
  v: z.coerce.number(),
  attempts: z.coerce.number(),
  released: z.coerce.number().default(0),
  input: z.string().default(''),
  inputFile: z.string().optional(),
  tree: z.string().optional(),
  image: z.string().optional(),
  inputBytes: z.coerce.number().default(0),
  header: z.string(),
  owner: z.string(),
  keyName: z.string().default(''),
  requestId: z.string(),
  trace: z.string().optional(),
  batch: z.string().optional(),
  createdAt: z.coerce.number(),
  queuedAt: z.coerce.number().optional(),
  startedAt: z.coerce.number(),
  cancel: z.string().optional(),
  approved: z.string().optional(),
});

const heartbeatResultSchema = z.enum(['go', 'cancel', 'superseded', 'no room']);
export type HeartbeatResult = z.infer<typeof heartbeatResultSchema>;

export class AttemptStore {
  private connectedAt = Infinity;

  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
  ) {
    whenConnected(redis, () => {
      this.connectedAt = performance.now();
    });
  }

  /** Returns undefined if the execution has been erased. */
  async sizeOf(id: string): Promise<JobSize | undefined> {
    const [specJson, compiles] = await withStoreErrors(this.redis.hmget(redisKeys.execution(id), 'header', 'compiles'));
    if (!specJson) return undefined;
    const { limits }: ExecutionSpec = JSON.parse(specJson);
    return { cpus: limits.cpus, memoryMb: limits.memoryMb, compiles: compiles === '1' };
  }

  /**
   * Claims the next attempt. Returns undefined if there is nothing to run, and 'retry later' if the caller should try again
   * later. Repeating the call with the same claim is safe.
   */
  async start(id: string, claim: string): Promise<Attempt | 'retry later' | undefined> {
    const reply = await scripts.start(this.redis, {
      id,
      claim,
      recordVersion: RECORD_VERSION,
      mayTakeOver: performance.now() - this.connectedAt > HEARTBEAT_TIMEOUT_MS,
      heartbeatTimeoutMs: HEARTBEAT_TIMEOUT_MS,
      workerLostAfterMs: WORKER_LOST_AFTER_MS,
    });
    if (reply === 'retry later') return reply;
    if (reply === null) return undefined;
    return toAttempt(id, startedRecordSchema.parse(JSON.parse(String(reply))));
  }

  /** Returns the request as JSON, which this worker has not validated yet. */
  async readInput({ input }: Attempt): Promise<string> {
    if (typeof input === 'string') return input;
    return (await this.objects.read(input.key, { offset: 0, length: input.sizeBytes })).toString();
  }

  /** Sends the attempt's heartbeat, and adds `events` to Redis. Sending the same events twice is harmless. */
  progress(attempt: Attempt, events: readonly NumberedEvent[] = []): Promise<HeartbeatResult> {
    return this.sendHeartbeat(attempt, events.length > 0 ? { events: toEventsJson(attempt, events) } : {});
  }

  /** Writes a file for `progressInFile`. `events` must be all the events since the last such file. */
  storeEvents(attempt: Attempt, events: readonly NumberedEvent[]): Promise<StoredFile> {
    return this.putFile(attempt, events, null);
  }

  /**
   * Sends the attempt's heartbeat, and replaces its events in Redis with the file, whose last event has the number
   * `lastSequence`. Repeating the call is safe.
   */
  progressInFile(attempt: Attempt, file: StoredFile, lastSequence: number): Promise<HeartbeatResult> {
    const lastEventId = eventIdOf(attempt, lastSequence);
    return this.sendHeartbeat(attempt, { file: file.key, fileBytes: file.sizeBytes, lastEventId });
  }

  /** Puts the execution back in the queue. Returns false if the caller has cancelled it meanwhile. */
  async release(attempt: Attempt): Promise<boolean> {
    return (await scripts.release(this.redis, { id: attempt.id, attempt: attempt.number })) === 1;
  }

  /** Returns undefined if the output and the events are too large for Redis. `events` must be all of the attempt's. */
  async prepareInline(output: ProducedOutput, events: readonly NumberedEvent[]): Promise<PreparedOutput | undefined> {
    const json = await renderInline(output, events);
    return json === undefined ? undefined : { json, events };
  }

  async prepareFile(
    attempt: Attempt,
    output: ProducedOutput,
    events: readonly NumberedEvent[],
  ): Promise<PreparedOutput> {
    return { file: await this.putFile(attempt, events, output) };
  }

  /**
   * Ends the execution. Returns false if another process had ended it or taken it over, and 'no room' if the output
   * must be a file. Repeating the call is safe.
   */
  async finish(attempt: Attempt, options: FinishOptions, output: PreparedOutput): Promise<boolean | 'no room'> {
    const outputArguments =
      'file' in output
        ? { file: output.file.key, fileBytes: output.file.sizeBytes }
        : { output: output.json, events: toEventsJson(attempt, output.events) };
    const reply = await scripts.finish(this.redis, {
      id: attempt.id,
      attempt: attempt.number,
      status: options.status,
      outcome: JSON.stringify(options.outcome),
      neverRan: options.neverRan,
      uncounted: options.uncounted,
      ...outputArguments,
    });
    return reply === 'no room' ? reply : reply === 1;
  }

  private async sendHeartbeat(
    attempt: Attempt,
    newEvents: OutputArguments & { lastEventId?: string },
  ): Promise<HeartbeatResult> {
    const reply = await scripts.progress(this.redis, {
      id: attempt.id,
      attempt: attempt.number,
      workerLostAfterMs: WORKER_LOST_AFTER_MS,
      ...newEvents,
    });
    return heartbeatResultSchema.parse(reply);
  }

  private async putFile(
    attempt: Attempt,
    events: readonly NumberedEvent[],
    output: ProducedOutput | null,
  ): Promise<StoredFile> {
    const key = newObjectKey(attempt.id, output ? 'output' : 'events');
    const content = writeOutputFile(withEventIds(attempt, events), output, attempt.spec.outputEncoding);
    await this.objects.put(key, content);
    return { key, sizeBytes: content.sizeBytes };
  }
}

function toAttempt(id: string, record: z.infer<typeof startedRecordSchema>): Attempt {
  return {
    id,
    number: record.attempts,
    lost: record.attempts - 1 - record.released,
    recordVersion: record.v,
    input: record.inputFile ? { key: record.inputFile, sizeBytes: record.inputBytes } : record.input,
    tree: record.tree,
    image: record.image,
    spec: JSON.parse(record.header),
    caller: { owner: record.owner, keyName: record.keyName },
    requestId: record.requestId,
    trace: record.trace,
    isBatchItem: record.batch !== undefined,
    queueMs: record.startedAt - (record.queuedAt ?? record.createdAt),
    cancelRequested: record.cancel !== undefined,
    isApproved: record.approved !== undefined,
  };
}

function eventIdOf(attempt: Attempt, sequence: number): string {
  return `${attempt.number}-${sequence}`;
}

function withEventIds(attempt: Attempt, events: readonly NumberedEvent[]): IdentifiedEvent[] {
  return events.map(({ sequence, event }) => ({ id: eventIdOf(attempt, sequence), ...event }));
}

function toEventsJson(attempt: Attempt, events: readonly NumberedEvent[]): string {
  return JSON.stringify(withEventIds(attempt, events).map(({ id, event, data }) => [id, event, JSON.stringify(data)]));
}
