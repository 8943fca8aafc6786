// Tracks which of a worker's containers ran out of memory, were told to stop, or died.
// The daemon remembers only its last 256 events, which on a busy host is a few seconds' worth. So a worker
// subscribes for as long as it has containers, and keeps their events itself.
import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { EngineError } from '../engine.js';
import { type DockerDaemon, QUICK_CALL_TIMEOUT_MS } from './daemon.js';

const ACTIONS = ['oom', 'kill', 'die'];
const RESUBSCRIBE_DELAY_MS = 1000;
const KEEP_ALIVE_MS = 30_000;
/** As a `since`, in Unix seconds, this asks for all that the daemon remembers. Zero would ask for nothing. */
const EARLIEST_TIME = 1;

const eventSchema = z.object({
  Action: z.string(),
  Actor: z.object({ Attributes: z.object({ name: z.string() }) }),
});
type DockerEvent = z.infer<typeof eventSchema>;

interface Subscription {
  /** This is the latest connection, which after an upgrade of the daemon may speak another version of the API. */
  daemon: DockerDaemon;
  abortController: AbortController;
}

/** Returns undefined for a blank line, and for one that was cut short when its connection broke. */
function parseEvent(line: string): DockerEvent | undefined {
  try {
    return eventSchema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

export class ContainerEvents {
  private readonly actionsByName = new Map<string, Set<string>>();
  private readonly exitListeners = new Map<string, () => void>();
  private readonly filters: { type: ['container']; event: string[]; label: string[] };
  private subscription: Subscription | undefined;

  /** Every container that will be watched has these labels. */
  constructor(labels: Record<string, string>) {
    const label = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
    this.filters = { type: ['container'], event: ACTIONS, label };
  }

  /** Keeps the container's events until `forget`. It does not wait, since a subscription begins with a replay. */
  watch(daemon: DockerDaemon, name: string): void {
    this.actionsByName.set(name, new Set());
    if (this.subscription) {
      this.subscription.daemon = daemon;
      return;
    }
    this.subscription = { daemon, abortController: new AbortController() };
    void this.staySubscribed(this.subscription);
  }

  /** Resolves when the subscription has shown the container's exit. That may be never, so the caller needs a timeout. */
  whenExited(name: string): Promise<void> {
    const hasNothingToAwait = this.actionsByName.get(name)?.has('die') ?? true;
    return hasNothingToAwait ? Promise.resolve() : new Promise((resolve) => this.exitListeners.set(name, resolve));
  }

  forget(name: string): void {
    this.exitListeners.delete(name);
    this.actionsByName.delete(name);
    if (this.actionsByName.size === 0) this.close();
  }

  close(): void {
    this.subscription?.abortController.abort();
    this.subscription = undefined;
  }

  /**
   * Returns what has happened to the container up to now. The daemon is asked too, because the subscription can be
   * behind or cut. A restarted daemon has no earlier events, so a container that ended while it was away has no `die`.
   */
  async actionsOf(daemon: DockerDaemon, name: string): Promise<ReadonlySet<string>> {
    // The container may be forgotten while the daemon is being asked.
    const actions = this.actionsByName.get(name) ?? new Set<string>();
    const lines = await daemon.call(
      "list a container's events",
      async (docker, abortSignal) => {
        // The daemon answers only once `until` has passed by its own clock.
        const { SystemTime } = z.object({ SystemTime: z.string() }).parse(await docker.info());
        const until = Date.parse(SystemTime) / 1000;
        const filters = { event: ACTIONS, container: [name] };
        return text(await docker.getEvents({ since: EARLIEST_TIME, until, filters, abortSignal }));
      },
      QUICK_CALL_TIMEOUT_MS,
    );
    for (const line of lines.split('\n')) {
      const event = parseEvent(line);
      if (event) actions.add(event.Action);
    }
    return actions;
  }

  private record({ Action, Actor }: DockerEvent): void {
    const { name } = Actor.Attributes;
    this.actionsByName.get(name)?.add(Action);
    if (Action === 'die') this.exitListeners.get(name)?.();
  }

  private async staySubscribed(subscription: Subscription): Promise<void> {
    const closed = subscription.abortController.signal;
    while (!closed.aborted) {
      await this.subscribe(subscription.daemon, closed).catch((error: unknown) => {
        // The worker's pings report a daemon that is away, and `actionsOf` reports one that refuses to list events.
        if (!(error instanceof EngineError)) throw error;
      });
      await sleep(RESUBSCRIBE_DELAY_MS, undefined, { ref: false });
    }
  }

  /** Returns when the connection ends, for whatever reason. */
  private async subscribe(daemon: DockerDaemon, closed: AbortSignal): Promise<void> {
    const response = (await daemon.call('follow its events', (docker, timedOut) =>
      docker.getEvents({
        since: EARLIEST_TIME,
        filters: this.filters,
        abortSignal: AbortSignal.any([closed, timedOut]),
      }),
    )) as IncomingMessage;
    if (response.destroyed) return;
    // The connection can be silent for hours, and it must not keep the process from exiting.
    response.socket.setKeepAlive(true, KEEP_ALIVE_MS).unref();
    createInterface({ input: response })
      .on('line', (line) => {
        const event = parseEvent(line);
        if (event) this.record(event);
      })
      // A connection that fails also closes.
      .on('error', () => {});
    await new Promise((resolve) => response.on('close', resolve));
  }
}
