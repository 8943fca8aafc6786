// All that goes on while a caller is attached to an agent's command: its output is followed, its input is sent, the
// network is watched, and the sandbox is kept from pausing.
import { repeat } from '../../core/system/repeat.js';
import { Wakeup } from '../../core/system/wakeup.js';
import { CommandFollower, type FollowedCommand } from './command-follower.js';
import { InputSender } from './input-sender.js';
import type { NetworkWatch } from './network-watch.js';
import { MIN_ATTENDED_MS } from './pause-timer.js';
import type { AgentEvent, Command, CommandOutcome, StartOptions } from './types.js';

const WATCH_INTERVAL_MS = 1000;
const KEEP_ALIVE_INTERVAL_MS = 60_000;
const KEEP_ALIVE_TIMEOUT_MS = 3000;
/** A program that is told of two sizes in quick succession may see only the last, and so no change. */
const REDRAW_DELAY_MS = 100;
const DETACHED: CommandOutcome = { status: 'detached', exitCode: null, description: 'The command runs on.' };

export interface AttachedCommand extends Omit<FollowedCommand, 'onAttached'> {
  network: NetworkWatch;
  pauseAfterMs: number;
  postponePause(ms: number, signal: AbortSignal): Promise<void>;
}

/** With `argv`, this starts the command first. */
export async function attachTo(
  command: AttachedCommand,
  options: StartOptions,
  argv?: Command,
): Promise<CommandOutcome> {
  const { sandbox, record, network, pauseAfterMs, postponePause } = command;
  const { onEvent, input, terminalSize, detach } = options;
  const finished = new AbortController();
  const signal = AbortSignal.any([finished.signal, options.signal ?? []].flat());
  const sender = input && new InputSender(sandbox, record, input, { signal, onEvent });
  const report = async (events: readonly AgentEvent[]): Promise<void> => {
    for (const event of events) await onEvent?.(event);
  };

  /** A program draws its whole screen again when the size changes, which mends a gap in its output. */
  const fitTerminal = async (hasGap: boolean): Promise<void> => {
    if (!record.hasTerminal || !terminalSize) return;
    if (hasGap) {
      await sandbox.resize({ tag: record.tag }, { ...terminalSize(), cols: terminalSize().cols + 1 }, signal);
      await new Wakeup().sleep(REDRAW_DELAY_MS, signal);
    }
    await sandbox.resize({ tag: record.tag }, terminalSize(), signal);
  };
  const onAttached = (hasGap: boolean): void => {
    fitTerminal(hasGap).catch(() => {});
    const inputSent = sender?.resume().catch((error: unknown) => finished.abort(error));
    if (detach) void Promise.resolve(record.hasTerminal ? undefined : inputSent).then(() => finished.abort(DETACHED));
  };

  // A failure of these is ignored, because the command's own stream reports an outage or the sandbox's end.
  const ignore = (): void => {};
  // An abort does not cut this short, or it could arrive after the last one.
  const pauseIn = (ms: number): Promise<void> => postponePause(ms, AbortSignal.timeout(KEEP_ALIVE_TIMEOUT_MS));
  const tasks = [
    repeat(KEEP_ALIVE_INTERVAL_MS, () => pauseIn(Math.max(pauseAfterMs, MIN_ATTENDED_MS)), ignore),
    repeat(WATCH_INTERVAL_MS, async () => report(await network.readDenials(signal)), ignore),
    repeat(WATCH_INTERVAL_MS, async () => report(await network.readApprovals(signal)), ignore),
  ];
  try {
    return await new CommandFollower({ ...command, onAttached }, { ...options, signal }).follow(argv);
  } catch (error) {
    if (error === DETACHED) return DETACHED;
    throw error;
  } finally {
    const hasLeft = signal.aborted;
    finished.abort();
    await Promise.all(tasks.map((task) => task.stop()));
    if (hasLeft) await pauseIn(pauseAfterMs).catch(ignore);
  }
}
