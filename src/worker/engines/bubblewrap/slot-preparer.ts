// Gives each container a slot: a cgroup, with a bwrap process in it that waits to be told what to make. One spare slot
// is made ahead, because the worker's fork and two execs take about as long as all that bubblewrap then does. A slot
// has no namespace and no image until it is launched, and is used once.
import { randomBytes } from 'node:crypto';
import type { Container, ContainerSize } from '../engine.js';
import { BwrapProcess } from './bwrap-process.js';
import type { Cgroup } from './cgroups/cgroup.js';
import { makeCgroup, removeCgroup } from './cgroups/lifecycle.js';
import { createContainerHandle } from './container.js';
import type { BubblewrapHost } from './host-check.js';

export interface PreparedSlot {
  host: BubblewrapHost;
  size: ContainerSize;
  cgroup: Cgroup;
  bwrap: BwrapProcess;
  /** The container has no guest until `bwrap.launch` is called. */
  container: Container;
}

export class SlotPreparer {
  /** This process is using the cgroups that have these names. */
  readonly namesInUse = new Set<string>();

  private spare: Promise<PreparedSlot | undefined> | undefined;
  private isClosed = false;

  constructor(private readonly namePrefix: string) {}

  /** Returns a slot with the limits of `size` in force. */
  async take(host: BubblewrapHost, size: ContainerSize): Promise<PreparedSlot> {
    // A slot's user is fixed when it is made, and the spare is kept for executions.
    if (host.profile.hasRoot) return this.makeSlot(host, size);
    const spare = await this.takeSpare();
    const reused = spare ? await this.reuseOrDestroy(spare, host, size) : undefined;
    const slot = reused ?? (await this.makeSlot(host, size));
    const destroy = (): Promise<void> => {
      // The next spare is made only now, because an earlier fork would hold up this container's program.
      if (!this.isClosed) this.spare ??= this.makeSlot(host, size).catch(() => undefined);
      return slot.container.destroy();
    };
    return { ...slot, container: { ...slot.container, destroy } };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const spare = await this.takeSpare();
    await spare?.container.destroy();
  }

  /** The field is cleared before anyone waits for the spare, so two callers never get the same one. */
  private takeSpare(): Promise<PreparedSlot | undefined> | undefined {
    const { spare } = this;
    this.spare = undefined;
    return spare;
  }

  /** Returns undefined if the spare has died, cannot be resized, or was made before the host was last checked. */
  private async reuseOrDestroy(
    spare: PreparedSlot,
    host: BubblewrapHost,
    size: ContainerSize,
  ): Promise<PreparedSlot | undefined> {
    if (spare.host === host && spare.bwrap.pid !== undefined) {
      try {
        if (!haveSameLimits(spare.size, size)) await spare.container.resize(size);
        return spare;
      } catch {
        // If the fault is not the spare's own, a new slot will fail in the same way and report it.
      }
    }
    // If the removal fails, the worker's reaper removes the cgroup later.
    await spare.container.destroy().catch(() => {});
    return undefined;
  }

  private async makeSlot(host: BubblewrapHost, size: ContainerSize): Promise<PreparedSlot> {
    const id = `${this.namePrefix}${randomBytes(8).toString('hex')}`;
    const cgroup = host.cgroups.cgroupNamed(id);
    this.namesInUse.add(id);
    try {
      await makeCgroup(cgroup);
      cgroup.setLimits(size);
      const bwrap = new BwrapProcess(host, cgroup.joinFiles);
      const container = createContainerHandle(id, cgroup, bwrap, () => this.namesInUse.delete(id));
      return { host, size, cgroup, bwrap, container };
    } catch (error) {
      await removeCgroup(cgroup).catch(() => {});
      this.namesInUse.delete(id);
      throw error;
    }
  }
}

function haveSameLimits(a: ContainerSize, b: ContainerSize): boolean {
  return a.memoryMb === b.memoryMb && a.cpus === b.cpus && a.pids === b.pids;
}
