// Saves a running sandbox from time to time, so that a crash loses little, and keeps its volumes in step.
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../backoff.js';
import type { SandboxSaver } from './saver.js';
import type { Limit } from './shared-limit.js';

/** A sandbox that has never been saved cannot be restored, so the first save comes sooner than the rest. */
const FIRST_SAVE_AFTER_MS = 30_000;
const VOLUME_POLL_INTERVAL_MS = 1000;
/** A sync holds the sandbox's processes, so the pause after it is at least this many times as long. */
const PAUSE_PER_SYNC_TIME = 10;
const MAX_VOLUME_PAUSE_MS = 60_000;
const PAUSE_AFTER_FAILURE_MS = 10_000;

export interface BackgroundSavingOptions {
  saver: SandboxSaver;
  saveIntervalMs(): number;
  /** This bounds how many periodic saves the worker runs at once, so that callers' own do not wait for them. */
  limitAutosaves: Limit;
  onFailure(error: unknown): void;
  ended: AbortSignal;
}

export function startBackgroundSaving(options: BackgroundSavingOptions): void {
  const { saver, saveIntervalMs, limitAutosaves, ended } = options;
  void repeatUntilEnded(options, Math.min(FIRST_SAVE_AFTER_MS, saveIntervalMs()), async () => {
    await limitAutosaves(async () => {
      if (!ended.aborted) await saver.autosave();
      if (!ended.aborted) await saver.syncVolumes('deep');
    });
    return saveIntervalMs();
  });
  if (!saver.hasVolumes) return;
  void repeatUntilEnded(options, VOLUME_POLL_INTERVAL_MS, async () => {
    const startedAt = performance.now();
    await saver.syncVolumes('shallow');
    const pauseMs = PAUSE_PER_SYNC_TIME * (performance.now() - startedAt);
    return Math.min(MAX_VOLUME_PAUSE_MS, Math.max(VOLUME_POLL_INTERVAL_MS, pauseMs));
  });
}

/** `task` returns how long to wait before it runs again. The wait doubles with each failure, up to the save interval. */
async function repeatUntilEnded(
  { onFailure, ended, saveIntervalMs }: BackgroundSavingOptions,
  firstPauseMs: number,
  task: () => Promise<number>,
): Promise<void> {
  let failures = 0;
  for (let pauseMs = firstPauseMs; await sleep(pauseMs, true, { signal: ended }).catch(() => false); ) {
    try {
      pauseMs = await task();
      failures = 0;
    } catch (error) {
      if (!ended.aborted) onFailure(error);
      pauseMs = backoffMs(PAUSE_AFTER_FAILURE_MS, failures++, saveIntervalMs());
    }
  }
}
