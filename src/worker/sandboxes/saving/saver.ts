// Saves one sandbox's files and volumes, one save at a time. Its processes are held while each is read, so they leave the
// files as a power cut would. Only `suspend` comes with no calls under way.
import pLimit from 'p-limit';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError, type VolumeMount } from '../../../core/contract/sandbox.js';
import type { Metrics } from '../../../core/telemetry/metrics.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import type { Tree } from '../../../core/trees/tree.js';
import { emptyFolders } from '../../files/reset-files.js';
import { toTreeError } from '../../trees/errors.js';
import { OWN_AREA } from '../../trees/restore.js';
import type { TreeSummary } from '../../trees/transfer.js';
import { isSyscallError } from '../errors.js';
import type { SandboxNotices } from '../hints/notices.js';
import type { SavingContext } from './context.js';
import { type SaveOrigin, withDraftFor } from './limits.js';
import type { ContainerLayout } from './memory/handover.js';
import { type MemorySource, saveMemory } from './memory/save-memory.js';
import { MountedVolume } from './mounted-volume.js';
import { type Capture, type FilesWithMetadata, OwnFiles } from './own-files.js';
import type { Limit } from './shared-limit.js';

const toSaveError = toTreeError("The sandbox's files could not be saved.");

/** A periodic save has no memory, so it waits while a snapshot or a fork may still be taking the last one. */
const MEMORY_TAKEN_WITHIN_MS = 10_000;

export interface SaverOptions extends SavingContext {
  mounts: readonly VolumeMount[];
  files(): FilesWithMetadata;
  notices: SandboxNotices;
  metrics: Metrics;
  /** This bounds how many saves and restores the worker runs at once, and with that their memory. */
  limitTransfers: Limit;
  memory?: MemorySource | undefined;
}

function isCopyOf(copy: ContainerLayout['volumes'][number], mount: VolumeMount): boolean {
  return copy.id === mount.id && copy.path === mount.path;
}

export class SandboxSaver {
  private readonly oneAtATime = pLimit(1);
  /** From a pause until the resume, the processes stay held, and the container may be frozen. */
  private isSuspended = false;
  private readonly mounted: MountedVolume[] = [];
  private readonly own: OwnFiles;
  /** This is by `performance.now()`. */
  private memorySavedAt = -Infinity;
  /** These copies were restored with the sandbox's memory. */
  private earlierCopies: ContainerLayout['volumes'] = [];

  constructor(private readonly options: SaverOptions) {
    this.own = new OwnFiles(options, options.files);
  }

  get hasVolumes(): boolean {
    return this.mounted.length > 0;
  }

  restore(tree: Tree): Promise<void> {
    return this.inTurn(() => this.own.restore(tree)).catch(toTreeError('The saved files could not be restored.'));
  }

  /** Call this in the place of `restore` if the files came with the sandbox's memory, as did its copies of `volumes`. */
  async adopt(tree: Tree, volumes: ContainerLayout['volumes']): Promise<void> {
    const { guest, mounts } = this.options;
    this.own.saved = tree;
    this.earlierCopies = volumes.filter((copy) => mounts.some((mount) => isCopyOf(copy, mount)));
    const others = volumes.filter((copy) => !this.earlierCopies.includes(copy));
    await emptyFolders(
      guest,
      others.map(({ path }) => path),
    ).catch(toTreeError("A volume's files could not be removed."));
  }

  /**
   * Nothing runs in the sandbox yet, so this needs no hold. A volume that no longer fits, or whose path is taken, must not
   * keep the caller of a restored sandbox from its other files.
   */
  async mountVolumes({ mayLeaveOut }: { mayLeaveOut: boolean }): Promise<void> {
    const { mounts, notices, limitTransfers } = this.options;
    for (const [index, mount] of mounts.entries()) {
      const { name, path } = mount;
      const volume = new MountedVolume(mount, OWN_AREA.area + 1 + index, this.options);
      try {
        await limitTransfers(() => volume.fill(this.earlierCopies.some((copy) => isCopyOf(copy, mount)))).catch(
          toTreeError(`The volume ${quoteForMessage(name)} could not be mounted.`),
        );
        this.own.leaveOut(path);
        this.mounted.push(volume);
      } catch (error) {
        const isLasting = error instanceof SandboxError && (error.code === 'invalid' || error.code === 'no_space');
        if (!mayLeaveOut || !isLasting) throw error;
        notices.add(`${error.message} Until a later restore mounts it, nothing in ${path} reaches the volume.`);
      }
    }
  }

  /** Saves everything, and lets the processes go on. A caller's save is for a snapshot or a fork, so it has memory too. */
  save(origin: SaveOrigin): Promise<void> {
    return this.inTurn(async () => {
      const saveOwn = (): Promise<void> =>
        this.saveOwn(origin, (draft) => this.whileHeld(() => this.own.capture(draft)), origin === 'caller');
      await this.whileHeld(() => this.forEachVolume(this.mounted, (volume) => volume.save(origin))).finally(saveOwn);
    });
  }

  /**
   * Saves everything, or only the volumes. Whether or not that succeeds, the processes stay held until `resume`. It can be
   * called again, in a container that is not frozen.
   */
  suspend(origin: SaveOrigin, what: 'all' | 'volumes'): Promise<void> {
    return this.inTurn(async () => {
      this.isSuspended = true;
      this.options.guest.suspended = true;
      await this.options.guest.holdProcesses();
      // A volume that cannot be saved must not keep the other files from being saved.
      await this.forEachVolume(this.mounted, (volume) => volume.save(origin)).finally(async () => {
        if (what === 'all') await this.saveOwn(origin, (draft) => this.own.capture(draft));
      });
    });
  }

  /** Adds the memory to what `suspend` has just saved, if the sandbox is in a VM. It never rejects. */
  async addMemory(): Promise<void> {
    const { memory } = this.options;
    const save = async (): Promise<unknown> => this.own.saved && this.recordWithMemory(this.own.saved);
    if (memory) await this.oneAtATime(() => memory.limitSaves(save));
  }

  resume(): Promise<void> {
    return this.oneAtATime(async () => {
      this.isSuspended = false;
      this.options.guest.suspended = false;
      await this.options.guest.releaseProcesses();
    });
  }

  /** Saves the files if they have changed. The processes are held only for what changes while the rest is copied. */
  autosave(): Promise<void> {
    return this.inTurn(async () => {
      if (this.isSuspended || performance.now() - this.memorySavedAt < MEMORY_TAKEN_WITHIN_MS) return;
      const { own } = this;
      const capture = (draft: TreeDraft): Promise<Capture> => this.whileHeld(() => own.capture(draft));
      try {
        await this.saveOwn('worker', async (draft) => (await own.copyAhead(draft)) ?? capture(draft));
      } catch (error) {
        // A program can trip the first pass, by replacing a folder with a file as it is entered.
        const cause = error instanceof Error ? error.cause : undefined;
        if (!isSyscallError(cause, 'ENOTDIR', 'ELOOP', 'EINVAL', 'EISDIR', 'ESPIPE', 'ENXIO')) throw error;
        await this.saveOwn('worker', capture);
      }
    });
  }

  /** Brings in step each volume that is not. */
  syncVolumes(depth: keyof TreeSummary): Promise<void> {
    return this.oneAtATime(async () => {
      if (this.isSuspended) return;
      const due: MountedVolume[] = [];
      for (const volume of this.mounted) {
        // If the look fails, the sync does too, and says why.
        if (await volume.isOutOfStep(depth).catch(() => true)) due.push(volume);
      }
      if (due.length === 0) return;
      await this.options.limitTransfers(() => this.whileHeld(() => this.forEachVolume(due, (volume) => volume.sync())));
    });
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    return this.oneAtATime(() => this.options.limitTransfers(work));
  }

  private async whileHeld<T>(work: () => Promise<T>): Promise<T> {
    const { guest } = this.options;
    // The guest handles requests in order, so the work need not wait for these replies. It fails if they do.
    guest.holdProcesses().catch(() => {});
    try {
      return await work();
    } finally {
      guest.releaseProcesses().catch(() => {});
    }
  }

  private saveOwn(
    origin: SaveOrigin,
    capture: (draft: TreeDraft) => Promise<Capture>,
    wantsMemory: boolean = false,
  ): Promise<void> {
    const saving = withDraftFor(this.options, origin, async (draft) => {
      const captured = await capture(draft);
      const files = await this.own.commit(draft, captured);
      const mayHaveMemory = wantsMemory && this.options.memory !== undefined;
      const hasMemory = mayHaveMemory && (await this.whileHeld(() => this.recordWithMemory(files, captured.at)));
      if (!hasMemory) await this.own.record(files, captured.at);
      this.options.metrics.savedBytes.inc(draft.newBytes);
    });
    return this.counted(saving).catch(toSaveError);
  }

  /**
   * The sandbox's processes must be held. Returns false if the memory was not saved. Leave out `capturedAt` if nothing can
   * have changed the files since their capture.
   */
  private async recordWithMemory(files: Tree, capturedAt?: number): Promise<boolean> {
    const { options, own } = this;
    const source = options.memory;
    if (!source) return false;
    const volumes = this.mounted.map(({ mount: { id, path } }) => ({ id, path }));
    try {
      await saveMemory(options, {
        source,
        volumes,
        files,
        record: (tree) => own.record(tree, capturedAt ?? Date.now()),
      });
      this.memorySavedAt = performance.now();
      return true;
    } catch (error) {
      source.onFailure(error);
      return false;
    }
  }

  /** Every volume is tried, and then the first failure is thrown. `save` returns the number of conflicts. */
  private async forEachVolume(
    volumes: readonly MountedVolume[],
    save: (volume: MountedVolume) => Promise<number>,
  ): Promise<void> {
    const failures: unknown[] = [];
    for (const volume of volumes) {
      const { name, path } = volume.mount;
      const conflicts = await this.counted(save(volume))
        .catch(toTreeError(`The volume ${quoteForMessage(name)} could not be saved or brought up to date.`))
        .catch((error: unknown) => void failures.push(error));
      if (conflicts) {
        this.options.notices.add(
          `Some files in ${path} were also changed outside this sandbox. The other versions are kept beside them, ` +
            'with ".conflict-" and a number after their names.',
        );
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  private async counted<T>(saving: Promise<T>): Promise<T> {
    const { metrics, guest } = this.options;
    try {
      const result = await saving;
      metrics.saves.inc({ outcome: 'saved' });
      return result;
    } catch (error) {
      if (!guest.lost) metrics.saves.inc({ outcome: 'failed' });
      throw error;
    }
  }
}
