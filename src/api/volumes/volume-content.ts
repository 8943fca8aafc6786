// Reads and writes a volume's files with no sandbox. Sandboxes that mount the volume are brought in step around each call,
// so that a caller who works on one side and then looks from the other finds its own changes.

import { storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { MB } from '../../core/contract/disk.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import type { ApiKeyStore } from '../../core/store/api-keys.js';
import { type VolumeRecord, type VolumeRecords, volumeNotFound } from '../../core/store/volume-records.js';
import { KeyedLimit } from '../../core/system/keyed-limit.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { readContent, storeContent } from '../../core/trees/file-content.js';
import { BLOCK_BYTES } from '../../core/trees/records.js';
import { retryWhileStale } from '../../core/trees/retry-while-stale.js';
import type { Tree } from '../../core/trees/tree.js';
import type { TreeStore } from '../../core/trees/tree-store.js';
import { commitVolumeFiles } from '../../core/trees/volume-commit.js';
import {
  loadVolumeFiles,
  newEntry,
  ROOT_PATH,
  type VolumeEntry,
  type VolumeFiles,
} from '../../core/trees/volume-files.js';
import type { SandboxService } from '../sandboxes/sandbox-service.js';
import { DEFAULT_MODES, removeEntry, requireEntry, type WriteOptions, writeFile } from './entries.js';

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

/** These count the bytes of one key's uploads. Those of uploads that have ended are in its stored bytes by now. */
interface UploadCounts {
  receivedBytes: number;
  endedBytes: number;
}

export class VolumeContent {
  private readonly cache = new Map<string, LoadedTree>();
  private readonly uploadsByOwner = new KeyedLimit<UploadCounts>(MAX_UPLOADS_PER_KEY, () => ({
    receivedBytes: 0,
    endedBytes: 0,
  }));
  private readonly commitsByVolume = new KeyedLimit(1, () => undefined);

  constructor(private readonly options: VolumeContentOptions) {}

  async read(volume: VolumeRecord): Promise<VolumeFiles> {
    return (await this.loadLatest(volume)).files;
  }

  async readFile(volume: VolumeRecord, path: string): Promise<{ sizeBytes: bigint; chunks: AsyncIterable<Buffer> }> {
    const { trees } = this.options;
    const { tree, files } = await this.loadLatest(volume);
    const entry = requireEntry(files, path, 'file');
    // A draft keeps the content from being deleted, if the file is replaced during a long download.
    async function* chunks(): AsyncGenerator<Buffer> {
      const draft = await trees.openDraft(volume.owner, undefined);
      try {
        if (tree) await draft.hold(tree);
        yield* readContent(trees.reader, entry);
      } finally {
        await draft.close();
      }
    }
    return { sizeBytes: entry.sizeBytes, chunks: chunks() };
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
    return this.uploadsByOwner.run(volume.owner, (counts) => {
      // The draft's room is read once, so what the key's other uploads add after that is counted here.
      const countedBytes = counts.endedBytes;
      let ownBytes = 0;
      let blockCount = 0;
      const upload = this.withDraft(volume, async (draft, checkRoom) => {
        const { tree, files } = await retryWhileStale(() => this.load(volume.id));
        // A write that will be refused is refused before its body is read.
        writeFile(new Map(files), path, { blocks: [], sizeBytes: 0n }, options);
        checkRoom(counts.receivedBytes - countedBytes);
        const stored = tree && (await draft.hold(tree)) ? files.get(path)?.blocks : undefined;
        const content = await storeContent(draft, body, stored ?? [], (newBytes) => {
          ownBytes += newBytes;
          counts.receivedBytes += newBytes;
          checkRoom(counts.receivedBytes - countedBytes);
          if (++blockCount * BLOCK_BYTES > MAX_FILE_MB * MB) {
            throw new SandboxError('no_space', `A file in a volume may have ${MAX_FILE_MB} MiB at most.`);
          }
        });
        return this.commit(volume.id, draft, (latest) => writeFile(latest, path, content, options));
      });
      return upload.finally(() => {
        counts.endedBytes += ownBytes;
      });
    });
  }

  private async loadLatest({ id }: VolumeRecord): Promise<LoadedTree> {
    await this.options.sandboxes.syncMountsOf(id);
    return retryWhileStale(() => this.load(id));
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
    return this.commitsByVolume.run(id, () => retryWhileStale(attempt));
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
}
