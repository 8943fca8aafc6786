// What a worker does to an execution. Each step is a compare-and-set on the attempt's number.

import type { Redis } from 'ioredis';
import { z } from 'zod';
import type { OutputEvent } from '../contract/events.js';
import type { Header, Result } from '../contract/execution.js';
import { SCRIPTS } from './execution-scripts.js';
import type { Caller } from './keys.js';
import { recordKey } from './records.js';
import { defineScript, type Script, stored, whenConnected } from './redis.js';

/** After this long with no sign of life, and no other worker taking over, an api ends the execution. */
const PATIENCE_MS = 60_000;

/** Four missed heartbeats. It is also how long Redis must have been back, for silence to mean anything. */
const SILENCE_MS = 8000;

export interface Attempt {
  id: string;
  number: number;
  /** How many earlier attempts died with their worker, as opposed to being handed back. */
  lost: number;
  recordVersion: number;
  /** The request, as JSON. Not yet validated by this worker. */
  input: string;
  header: Header;
  /** A record from before there were policies has no key's name, and gets the policy for every key. */
  caller: Caller;
  requestId: string;
  queueMs: number;
  cancelRequested: boolean;
}

export interface NumberedEvent {
  sequence: number;
  event: OutputEvent;
}

export interface Ending {
  result: Result;
  /** What to store if Redis has no room for `result`. It must fit in what was reserved. */
  abridged(): Result;
  events: readonly NumberedEvent[];
  /** It ended in error with no program started, so its idempotency key may start it anew. */
  neverRan: boolean;
  /** This attempt only closed the record, and does not count as one. */
  uncounted: boolean;
}

const count = z.coerce.number();
const startedSchema = z
  .tuple([
    count,
    count,
    z.string(),
    z.string(),
    z.string(),
    count,
    count,
    z.string().nullable(),
    count,
    z.string(),
    z.string().nullable(),
  ])
  .nullable();
const verdictSchema = z.enum(['go', 'cancel', 'superseded']);

function eventArguments({ number }: Attempt, events: readonly NumberedEvent[]): string[] {
  return events.flatMap(({ sequence, event }) => [`${number}-${sequence}`, event.event, JSON.stringify(event.data)]);
}

export class Attempts {
  private readonly scripts: Record<'start' | 'progress' | 'release' | 'finish', Script>;

  private connectedAt = Infinity;

  constructor(private readonly redis: Redis) {
    whenConnected(redis, () => {
      this.connectedAt = performance.now();
    });
    this.scripts = {
      start: defineScript(redis, 'startExecution', SCRIPTS.start),
      progress: defineScript(redis, 'progressExecution', SCRIPTS.progress),
      release: defineScript(redis, 'releaseExecution', SCRIPTS.release),
      finish: defineScript(redis, 'finishExecution', SCRIPTS.finish),
    };
  }

  /** Tells how large an execution is, before it is claimed. Undefined if it has been erased. */
  async headerOf(id: string): Promise<Header | undefined> {
    const header = await stored(this.redis.hget(recordKey(id), 'header'));
    return header ? JSON.parse(header) : undefined;
  }

  /** Undefined if there is nothing to run, and 'held' if another worker may still be at it. Safe to repeat with the same claim. */
  async start(id: string, claim: string): Promise<Attempt | 'held' | undefined> {
    const mayTakeOver = performance.now() - this.connectedAt > SILENCE_MS;
    const answer = await this.scripts.start(id, claim, PATIENCE_MS, SILENCE_MS, Number(mayTakeOver));
    if (answer === 'held') return answer;
    const started = startedSchema.parse(answer);
    if (!started) return undefined;
    const [recordVersion, number, input, header, requestId, createdAt, startedAt, cancel, released, owner, keyName] =
      started;
    return {
      id,
      number,
      lost: number - 1 - released,
      recordVersion,
      input,
      header: JSON.parse(header),
      caller: { owner, keyName: keyName ?? '' },
      requestId,
      queueMs: startedAt - createdAt,
      cancelRequested: cancel !== null,
    };
  }

  async progress(attempt: Attempt, events: readonly NumberedEvent[]): Promise<z.infer<typeof verdictSchema>> {
    return verdictSchema.parse(
      await this.scripts.progress(attempt.id, attempt.number, PATIENCE_MS, ...eventArguments(attempt, events)),
    );
  }

  /** Puts it back in the queue. False if the caller has cancelled it meanwhile. */
  async release({ id, number }: Attempt): Promise<boolean> {
    return (await this.scripts.release(id, number)) === 1;
  }

  /** False if it had been ended or taken over by someone else. Safe to repeat. */
  async finish(attempt: Attempt, { result, abridged, events, neverRan, uncounted }: Ending): Promise<boolean> {
    const store = ({ status, outcome, output }: Result, mustFit: boolean): Promise<unknown> =>
      this.scripts.finish(
        ...[attempt.id, attempt.number, status, JSON.stringify(outcome), JSON.stringify(output)],
        ...[neverRan, uncounted, mustFit].map(Number),
        ...eventArguments(attempt, events),
      );
    const answer = await store(result, true);
    return (answer === 'no room' ? await store(abridged(), false) : answer) === 1;
  }
}
