import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { EngineError } from '../engine.js';
import type { QmpClient } from './qmp.js';

const MAX_POLL_INTERVAL_MS = 20;
const ENDS: readonly unknown[] = ['completed', 'failed', 'cancelled'];

const statusSchema = z.object({ status: z.string().optional() });

/** Waits until QEMU has finished loading or saving a state, and can run the VM. Throws if the transfer failed. */
export async function awaitTransfer(qmp: Pick<QmpClient, 'execute'>, timeoutMs: number): Promise<void> {
  const statusOf = async (command: string): Promise<string | undefined> =>
    statusSchema.parse(await qmp.execute(command)).status;
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 1; performance.now() < deadline; pauseMs = Math.min(MAX_POLL_INTERVAL_MS, pauseMs + 1)) {
    const transfer = await statusOf('query-migrate');
    // QEMU reports the end of a save a moment before it leaves this state, in which it refuses to run the VM.
    const hasEnded = ENDS.includes(transfer) && (await statusOf('query-status')) !== 'finish-migrate';
    if (hasEnded && transfer === 'completed') return;
    if (hasEnded) break;
    await sleep(pauseMs);
  }
  throw new EngineError('QEMU did not complete the transfer.');
}
