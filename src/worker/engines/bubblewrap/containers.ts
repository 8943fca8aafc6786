// Starts the bubblewrap engine's containers, each through a spawner that has the right view of its image.
import { statSync } from 'node:fs';
import type { Container, ContainerSize, ForkServer, ForkServerCommand } from '../engine.js';
import { UID } from '../hardening.js';
import type { ImageView } from './arguments.js';
import type { CgroupNames } from './cgroups/names.js';
import { createContainerHandle } from './container.js';
import { withEngineErrors } from './errors.js';
import type { BubblewrapHost } from './host-check.js';
import { containerUidFor } from './host-user.js';
import { type ContainerRecipe, containerRecipe, encodeSpawnRequest, forkServerRecipe } from './spawn-request.js';
import { type ContainerReport, Spawner } from './spawner.js';

/** A new spawner costs about as much as a Python program, so one that may be needed again is kept for a while. */
const SPAWNER_IDLE_MS = 10_000;

export class Containers {
  private readonly spawners = new Set<Spawner>();
  /** These spawners serve every container that has their view. */
  private readonly sharedSpawners = new Map<string, Spawner>();
  private isClosed = false;

  constructor(private readonly names: CgroupNames) {}

  async start(host: BubblewrapHost, view: ImageView, size: ContainerSize): Promise<Container> {
    const recipe = containerRecipe(host, size, false);
    const startWith = async (spawner: Spawner): Promise<Container> =>
      (await this.spawn(spawner, host, containerUidFor(host.profile), recipe)).container;
    if (view.root) return startWith(this.startSpawner(host, view, 0));

    const spawner = this.sharedSpawnerFor(host, view);
    return startWith(spawner).catch((error: unknown) => {
      // The spawner had died unnoticed, and never saw the request, so its successor gets it.
      if (!spawner.isClosing || this.isClosed) throw error;
      return startWith(this.sharedSpawnerFor(host, view));
    });
  }

  /** The server has a spawner to itself, so that it can see no container but those that it has forked into. */
  async startForkServer(
    host: BubblewrapHost,
    view: ImageView,
    size: ContainerSize,
    command: ForkServerCommand,
  ): Promise<ForkServer> {
    const spawner = this.startSpawner(host, view, 0);
    const server = await this.spawn(spawner, host, UID, forkServerRecipe(host, size, command));
    // The server writes nothing to its stream. Reading it is how Node finds its end.
    server.container.stream.resume();
    const recipe = containerRecipe(host, size, true);
    const start = async (): Promise<Container> =>
      (await this.spawn(spawner, host, containerUidFor(host.profile), recipe)).container;
    return {
      start: () => withEngineErrors('start a container', start),
      ended: server.ended.then(({ log, exitCode }) => log.trim() || `It exited with ${exitCode ?? 'its spawner'}.`),
      close: server.container.destroy,
    };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.spawners].map((spawner) => spawner.close()));
  }

  private sharedSpawnerFor(host: BubblewrapHost, view: ImageView): Spawner {
    // An image that was evicted and fetched again has the same path, but a spawner would go on seeing the old folder.
    const inodes = [view.image, view.guest].map(({ path }) => statSync(path).ino);
    const key = [host.program, view.image.path, view.hasRoot, ...inodes].join(':');
    const running = this.sharedSpawners.get(key);
    if (running && !running.isClosing) return running;
    const spawner = this.startSpawner(host, view, SPAWNER_IDLE_MS);
    this.sharedSpawners.set(key, spawner);
    void spawner.closed.then(() => {
      if (this.sharedSpawners.get(key) === spawner) this.sharedSpawners.delete(key);
    });
    return spawner;
  }

  private startSpawner(host: BubblewrapHost, view: ImageView, idleMs: number): Spawner {
    const spawner = new Spawner(host, view, idleMs);
    this.spawners.add(spawner);
    void spawner.closed.then(() => this.spawners.delete(spawner));
    return spawner;
  }

  private async spawn(
    spawner: Spawner,
    { cgroups }: BubblewrapHost,
    uid: number,
    recipe: ContainerRecipe,
  ): Promise<{ container: Container; ended: Promise<ContainerReport> }> {
    const name = this.names.next();
    const cgroup = cgroups.cgroupNamed(name);
    const spawned = await spawner.spawn(name, encodeSpawnRequest(name, uid, cgroup, recipe));
    this.names.inUse.add(name);
    const container = createContainerHandle(name, cgroup, spawned, () => {
      this.names.inUse.delete(name);
      spawner.forget(name);
    });
    return { container, ended: spawned.ended };
  }
}
