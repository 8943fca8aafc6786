// Reads and writes a volume's files with no sandbox. Sandboxes that mount the volume are brought in step around each call,
// so that a caller who works on one side and then looks from the other finds its own changes.
import pLimit, { type LimitFunction } from 'p-limit';
import { storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { MB } from '../../core/contract/disk.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import type { ApiKeyStore } from '../../core/store/api-keys.js';
import { type VolumeRecord, type VolumeRecords, volumeNotFound } from '../../core/store/volume-records.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { BLOCK_BYTES } from '../../core/trees/records.js';
import type { Tree } from '../../core/trees/tree.js';
import type { TreeStore } from '../../core/trees/tree-store.js';
import { commitVolumeFiles, retryWhileStale } from '../../core/trees/volume-commit.js';
import {
  loadVolumeFiles,
  newEntry,
  ROOT_PATH,
  type VolumeEntry,
  type VolumeFiles,
} from '../../core/trees/volume-files.js';
import type { SandboxService } from '../sandboxes/sandbox-service.js';
import { DEFAULT_MODES, removeEntry, requireEntry, type WriteOptions, writeFile } from './entries.js';
import { readContent, storeContent } from './file-content.js';

/** Calls to one volume come in runs, so the maps of the latest few trees are kept. */
const MAX_CACHED_TREES = 4;
/** An upload holds up to 12 MiB of buffers, so a key's further uploads wait. */
const MAX_UPLOADS_PER_KEY = 8;
const MAX_FILE_MB = 8192;

export interface VolumeContentOptions {
  volumes: VolumeRecords;
  trees: TreeStore;
  keys: ApiKeyStore;
  sandboxes: SandboxService;
  config: CurrentConfig;
}

interface LoadedTree {
  tree: Tree | undefined;
  /** This map is shared, and must not be changed. */
  files: VolumeFiles;
}

/** This is the work that is under way for one volume or one key. */
interface Lane {
  limit: LimitFunction;
  users: number;
  /** These bytes are not counted against the key's quota yet. */
  uploadedBytes: number;
}

export class VolumeContent {
  private readonly cache = new Map<string, LoadedTree>();
  private readonly lanes = new Map<string, Lane>();

  constructor(private readonly options: VolumeContentOptions) {}

  async read({ id }: VolumeRecord): Promise<VolumeFiles> {
    await this.options.sandboxes.syncMountsOf(id);
    return (await retryWhileStale(() => this.load(id))).files;
  }

  async readFile(volume: VolumeRecord, path: string): Promise<{ sizeBytes: bigint; chunks: AsyncIterable<Buffer> }> {
    const entry = requireEntry(await this.read(volume), path, 'file');
    return { sizeBytes: entry.sizeBytes, chunks: readContent(this.options.trees.reader, entry) };
  }

  /** `edit` changes the map that it is given. It is called again if another writer gets in first. */
  change<T>(volume: VolumeRecord, edit: (files: VolumeFiles) => T): Promise<T> {
    return this.withDraft(volume, (draft, checkRoom) => {
      checkRoom(0);
      return this.commit(volume.id, draft, edit);
    });
  }

  /** This works even for a key that is over its quota. */
  remove(volume: VolumeRecord, path: string): Promise<void> {
    return this.withDraft(volume, (draft) => this.commit(volume.id, draft, (files) => removeEntry(files, path)));
  }

  /** The file appears whole or not at all. */
  writeFile(
    volume: VolumeRecord,
    path: string,
    body: AsyncIterable<Buffer>,
    options: WriteOptions,
  ): Promise<VolumeEntry> {
    return this.inLane(`key ${volume.owner}`, MAX_UPLOADS_PER_KEY, (lane) =>
      this.withDraft(volume, async (draft, checkRoom) => {
        const { tree, files } = await retryWhileStale(() => this.load(volume.id));
        // A write that will be refused is refused before its body is read.
        writeFile(new Map(files), path, { blocks: [], sizeBytes: 0n }, options);
        checkRoom(lane.uploadedBytes);
        const stored = tree && (await draft.hold(tree)) ? files.get(path)?.blocks : undefined;
        let blockCount = 0;
        let newBytes = 0;
        try {
          const content = await storeContent(draft, body, stored ?? [], (bytes) => {
            newBytes += bytes;
            lane.uploadedBytes += bytes;
            checkRoom(lane.uploadedBytes);
            if (++blockCount * BLOCK_BYTES > MAX_FILE_MB * MB) {
              throw new SandboxError('no_space', `A file in a volume may have ${MAX_FILE_MB} MiB at most.`);
            }
          });
          return await this.commit(volume.id, draft, (latest) => writeFile(latest, path, content, options));
        } finally {
          lane.uploadedBytes -= newBytes;
        }
      }),
    );
  }

  private async withDraft<T>(
    { id, owner }: VolumeRecord,
    write: (draft: TreeDraft, checkRoom: (bytes: number) => void) => Promise<T>,
  ): Promise<T> {
    const { trees, keys, sandboxes, config } = this.options;
    const storedMb = storedMbOf(config(), (await keys.nameOf(owner)) ?? '');
    await sandboxes.syncMountsOf(id);
    const result = await trees.withDraft(owner, storedMb * MB, (draft) =>
      write(draft, (bytes) => {
        if (bytes >= draft.room.bytes) throw storedLimitReached(draft.room.limit, storedMb);
      }),
    );
    await sandboxes.syncMountsOf(id);
    return result;
  }

  /** This api's own writers take turns, so that only those of other processes can make a commit stale. */
  private commit<T>(id: string, draft: TreeDraft, edit: (files: VolumeFiles) => T): Promise<T> {
    const { trees, volumes } = this.options;
    const attempt = async (): Promise<T> => {
      const { found, tree, files } = await this.load(id);
      const edited = new Map(files);
      const result = edit(edited);
      draft.reuse(tree?.packs ?? []);
      const committed = await commitVolumeFiles(draft, trees.reader, edited);
      await volumes.update(found, committed.tree.id);
      this.remember(committed.tree.id, committed);
      return result;
    };
    return this.inLane(`volume ${id}`, 1, () => retryWhileStale(attempt));
  }

  private async load(id: string): Promise<LoadedTree & { found: VolumeRecord }> {
    const { volumes, trees } = this.options;
    const found = await volumes.find(id);
    if (!found) throw volumeNotFound();
    if (!found.tree) {
      return {
        found,
        tree: undefined,
        files: new Map([[ROOT_PATH, newEntry(ROOT_PATH, 'folder', DEFAULT_MODES.folder)]]),
      };
    }
    const cached = this.cache.get(found.tree);
    if (cached) return { found, ...cached };
    const tree = await trees.records.get(found.tree);
    const loaded = { tree, files: await loadVolumeFiles(trees.reader, tree) };
    this.remember(tree.id, loaded);
    return { found, ...loaded };
  }

  private remember(treeId: string, loaded: LoadedTree): void {
    this.cache.set(treeId, loaded);
    for (const oldest of [...this.cache.keys()].slice(0, -MAX_CACHED_TREES)) this.cache.delete(oldest);
  }

  private async inLane<T>(name: string, concurrency: number, work: (lane: Lane) => Promise<T>): Promise<T> {
    const lane = this.lanes.get(name) ?? { limit: pLimit(concurrency), users: 0, uploadedBytes: 0 };
    this.lanes.set(name, lane);
    lane.users++;
    try {
      return await lane.limit(() => work(lane));
    } finally {
      if (--lane.users === 0) this.lanes.delete(name);
    }
  }
}
