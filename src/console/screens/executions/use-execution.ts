// Loads an execution, and follows its output until it has ended.
import { signal as observable } from '@preact/signals';
import { useEffect, useState } from 'preact/hooks';
import { followExecution } from '../../../client/execution-events.js';
import type { AdminExecution } from '../../../core/contract/admin/work.js';
import type { Execution } from '../../../core/contract/execution.js';
import { decodeOutput } from '../../bytes.js';
import { call } from '../../calls/call.js';
import { connectionFor, currentSession } from '../../calls/session.js';
import { type Resource, useResource } from '../../calls/use-resource.js';
import { isOpen } from '../../parts/status-counts.js';
import { PART_LENGTH } from '../../parts/text-block.js';

/** The events bring news sooner. This finds the end if their stream can't be had. */
const REFRESH_MS = 2000;
const DRAW_INTERVAL_MS = 100;

/** A browser has only six connections to a server for all its tabs, so a hidden tab holds no stream. */
const isVisible = observable(!document.hidden);
document.addEventListener('visibilitychange', () => {
  isVisible.value = !document.hidden;
});

export interface OwnedExecution {
  execution: Execution;
  owner: string;
}

export function useExecution(id: string, knownOwner: string | undefined): Resource<OwnedExecution> {
  const load = async (signal: AbortSignal): Promise<OwnedExecution> => {
    const { isAdmin, keyName } = currentSession();
    let owner = knownOwner ?? keyName;
    if (isAdmin && !knownOwner)
      owner = (await call<AdminExecution>('GET', `/v1/admin/executions/${id}`, { signal })).keyName;
    return { owner, execution: await call<Execution>('GET', `/v1/executions/${id}`, { owner, signal }) };
  };
  return useResource([id, knownOwner], load, {
    refreshMs: ({ execution }) => (isOpen(execution.status) ? REFRESH_MS : undefined),
  });
}

/** Returns the end of what the program has printed so far, on both streams. `onEnd` is called when it has a result. */
export function useLiveOutput({ execution, owner }: OwnedExecution, onEnd: () => void): string {
  const { id, outputEncoding } = execution;
  const [output, setOutput] = useState('');
  const follows = isVisible.value;

  useEffect(() => {
    if (!follows) return undefined;
    const controller = new AbortController();
    let tail = '';
    const timer = setInterval(() => setOutput(tail), DRAW_INTERVAL_MS);
    const follow = async (): Promise<void> => {
      for await (const event of followExecution(connectionFor(owner), id, { signal: controller.signal })) {
        // A new attempt prints from the start again.
        if (event.type === 'status') tail = '';
        if (event.type === 'stdout' || event.type === 'stderr') {
          tail = (tail + decodeOutput(event.text, outputEncoding)).slice(-PART_LENGTH);
        }
      }
      onEnd();
    };
    // The execution is also polled, and that reports any failure.
    follow().catch(() => {});
    return () => {
      controller.abort();
      clearInterval(timer);
    };
  }, [id, owner, follows]);

  return output;
}
