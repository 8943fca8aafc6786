// Works out what to tell a caller when a call to a sandbox's worker fails. A caller that hears "not found" throws its
// sandbox away, so that is said only once the worker or the record says it. In any doubt, it is told to try again.
import { setTimeout as sleep } from 'node:timers/promises';
import { pausedSandboxGone, SandboxError } from '../../core/contract/sandbox.js';
import { sandboxEnded } from '../../core/contract/sandbox-end.js';
import { workerReplySchema } from '../../core/contract/worker-calls.js';
import type { LocatedSandbox, SandboxRecords } from '../../core/store/sandbox-records.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import { codeOf } from '../../core/system/errors.js';
import { type WorkerClient, WRONG_WORKER } from './worker-client.js';

/**
 * A worker reports to Redis every 2 s. One that misses a report, and whose port is closed too, is dead.
 * The verdict must come within the 5 s that E2B's SDKs give their health probe.
 */
const DEAD_AFTER_SILENCE_MS = 3500;
const POLL_INTERVAL_MS = 200;
/**
 * No worker is declared dead until we have watched it for this long, because its earlier silence may have been an
 * outage of Redis. A live worker reports within this time once Redis answers.
 */
const MIN_WATCH_MS = 2400;
const REPLY_TIMEOUT_MS = 2000;

function isPortClosed(error: unknown): boolean {
  return codeOf(error) === 'ECONNREFUSED' || codeOf(error) === WRONG_WORKER;
}

function workerUnreachable(): SandboxError {
  return new SandboxError(
    'unavailable',
    "The api cannot reach the sandbox's worker, and the sandbox may well be alive. Try again shortly. " +
      'If this lasts, the operator should check FUMEHOOD_WORKER_URL.',
  );
}

function callWasCut(): SandboxError {
  return new SandboxError(
    'unavailable',
    "The sandbox's worker stopped during this call, which may or may not have been carried out. " +
      'The next call restores the sandbox from its last save.',
  );
}

/** Waits until the worker has reported again, or has been silent for long enough to lose its sandbox. */
async function waitForHeartbeatOrDeath(sandbox: LocatedSandbox, records: SandboxRecords): Promise<void> {
  let previousSilenceMs = 0;
  // This counts polls and not real time, because a poll can be slow for the same reason as the worker's report.
  for (let watchedMs = 0; watchedMs <= DEAD_AFTER_SILENCE_MS + POLL_INTERVAL_MS; watchedMs += POLL_INTERVAL_MS) {
    const fatalSilenceMs = watchedMs < MIN_WATCH_MS ? Number.MAX_SAFE_INTEGER : DEAD_AFTER_SILENCE_MS;
    const silenceMs = await records.takeFromSilentWorker(sandbox.id, fatalSilenceMs);
    // No figure means that the sandbox has no worker now, and a smaller one that the worker has reported.
    if (silenceMs === undefined || silenceMs < previousSilenceMs) return;
    previousSilenceMs = silenceMs;
    await sleep(POLL_INTERVAL_MS);
  }
}

/**
 * A connection is reset when its sandbox pauses or ends, but also by a fault in the network, so this asks the worker
 * which it was. It returns the error that explains the reset, or undefined if the worker does not answer in time.
 */
async function findCauseOfReset(sandbox: LocatedSandbox, workerClient: WorkerClient): Promise<unknown> {
  try {
    const reply = await withTimeout(REPLY_TIMEOUT_MS, workerClient.call(sandbox, { action: 'look', id: sandbox.id }));
    if (reply === TIMED_OUT) return undefined;
    if (workerReplySchema.parse(reply).lifetime.state === 'paused') return pausedSandboxGone();
    return new SandboxError(
      'unavailable',
      "The connection to the sandbox's worker broke, and the call may or may not have been carried out. " +
        'The sandbox is running. Try again.',
    );
  } catch (error) {
    return error;
  }
}

export async function explainWorkerFailure(
  error: unknown,
  sandbox: LocatedSandbox,
  workerClient: WorkerClient,
  records: SandboxRecords,
): Promise<SandboxError> {
  const wasReset = codeOf(error) === 'ECONNRESET' || codeOf(error) === 'EPIPE';
  const cause = wasReset ? await findCauseOfReset(sandbox, workerClient) : error;
  if (cause instanceof SandboxError) return cause;
  if (isPortClosed(cause)) await waitForHeartbeatOrDeath(sandbox, records);
  const found = await records.find(sandbox.id);
  if (found) return found !== 'placing' && found.worker === undefined ? callWasCut() : workerUnreachable();
  return sandboxEnded((await records.endOf(sandbox.id))?.reason);
}
