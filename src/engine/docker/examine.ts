// What became of a container: its program's doing, or the engine's.
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { z } from 'zod';
import type { Examination } from '../engine.js';
import { readAccount } from './account.js';
import type { Attachment } from './attach.js';
import type { Daemon } from './daemon.js';

const CALL_MS = 5000;
const LOOK_EVERY_MS = 100;
/** The daemon hears of the OOM, of the exit and of the closed stream separately, so each gets a moment. */
const LOOKS = { forOom: 10, forExit: 50 };

type State = Docker.ContainerInspectInfo['State'];

const eventSchema = z.object({ Action: z.string() });

export async function examine(daemon: Daemon, id: string, attachment: Attachment): Promise<Examination> {
  const state = (): Promise<State> => stateOf(daemon, id);
  const engineFault = attachment.wasCut()
    ? await faultOfEngine(daemon, id, await lookUntil(LOOKS.forExit, state, ({ Running }) => !Running))
    : undefined;
  const oomKilled = !engineFault && (await lookUntil(LOOKS.forOom, () => knowsOfOom(daemon, id), Boolean));
  return { oomKilled, engineFault, guestLog: attachment.log() };
}

export async function hadOom(daemon: Daemon, id: string, isLikely: boolean): Promise<boolean> {
  if (await knowsOfOom(daemon, id)) return true;
  // The statistics are never out of date, so a plain failure need not wait for news that will not come.
  if (!isLikely || !(await readAccount(daemon, id)).metMemoryLimit) return false;
  return lookUntil(LOOKS.forOom, () => knowsOfOom(daemon, id), Boolean);
}

async function lookUntil<T>(looks: number, look: () => Promise<T>, isFinal: (seen: T) => boolean): Promise<T> {
  for (let count = 1; ; count++) {
    const seen = await look();
    if (isFinal(seen) || count === looks) return seen;
    await sleep(LOOK_EVERY_MS);
  }
}

async function stateOf(daemon: Daemon, id: string): Promise<State> {
  return (await daemon.call('inspect a container', (docker) => docker.getContainer(id).inspect(), CALL_MS)).State;
}

/** Engines before 24 set the flag only when the container ends. */
async function knowsOfOom(daemon: Daemon, id: string): Promise<boolean> {
  const { OOMKilled, Running, StartedAt } = await stateOf(daemon, id);
  return OOMKilled || (Running && (await recentActions(daemon, id, StartedAt)).includes('oom'));
}

/** For a stream that ended at the far side. */
async function faultOfEngine(daemon: Daemon, id: string, state: State): Promise<string | undefined> {
  // The guest exits with 0 only when it finds its stream closed, and we had not closed it.
  if (state.Running || state.ExitCode === 0) return "Docker dropped the container's stream.";
  if (state.OOMKilled) return undefined;
  // A daemon that stops kills its containers, which leaves the same 137 as a program's doing. Its events differ.
  const actions = await recentActions(daemon, id, state.StartedAt);
  if (actions.includes('kill')) return 'Docker was told to stop the container.';
  return actions.includes('die') ? undefined : 'Docker restarted under the container.';
}

/** The daemon keeps its latest events in memory, so one that has restarted has none from before. */
async function recentActions(daemon: Daemon, id: string, since: string): Promise<string[]> {
  const seconds = (time: string): number => Date.parse(time) / 1000;
  const lines = await daemon.call(
    "list a container's events",
    async (docker, abortSignal) => {
      // By its own clock, since it answers only once `until` has passed.
      const { SystemTime } = z.object({ SystemTime: z.string() }).parse(await docker.info());
      const span = { since: Math.floor(seconds(since)), until: seconds(SystemTime) };
      return text(await docker.getEvents({ ...span, filters: { container: [id] }, abortSignal }));
    },
    CALL_MS,
  );
  return lines.split('\n').flatMap((line) => (line ? [eventSchema.parse(JSON.parse(line)).Action] : []));
}
