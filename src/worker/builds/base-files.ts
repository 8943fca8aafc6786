// Stores the layers of the image that a build starts from, and merges them in memory. No name in a layer is ever used as a
// path on the host, and a link in one can lead only to another of the image's files.
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import type { DecompressOptions } from '../../core/archives/decompress.js';
import { ArchiveTooLargeError, TarScanner, type TarVisitor } from '../../core/archives/tar-scanner.js';
import type { HomeFile } from '../../core/config/template.js';
import { MB } from '../../core/contract/disk.js';
import { SYSTEM_COPY_DIR } from '../../core/contract/guest-dir.js';
import { Problem, quoteForMessage } from '../../core/contract/problems.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { isInside } from '../../core/policy/mounts.js';
import { isOutage } from '../../core/store/errors.js';
import { messageOf } from '../../core/system/errors.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { type StoredContent, storeContent } from '../../core/trees/file-content.js';
import { DEFAULT_PATH, ROOT_HOST_UID } from '../engines/hardening.js';
import { applyLayer, emptyTree, type LayerEntry, toLayerEntry, WHITEOUT_PREFIX } from '../engines/layers/tree.js';
import { type ImageFolder, MAX_IMAGE_ENTRIES, MAX_IMAGE_NAME_CHARACTERS } from '../images/built/files.js';

const NO_CONTENT: StoredContent = { blocks: [], sizeBytes: 0n };

const DEBIAN_USER_PATH = '/usr/local/bin:/usr/bin:/bin:/usr/local/games:/usr/games';

/**
 * Debian's and Alpine's profiles replace PATH, so a login shell, which E2B's SDKs use, would lose what the image put
 * there. Any other PATH is the caller's own, and stays.
 */
const RESTORE_PATH: HomeFile = {
  path: '/etc/profile.d/00-fumehood-path.sh',
  mode: 0o644,
  content: Buffer.from(`case $PATH in ${DEFAULT_PATH} | ${DEBIAN_USER_PATH}) PATH=\${FUMEHOOD_PATH:-$PATH} ;; esac\n`),
};

export interface BaseFilesOptions {
  draft: TreeDraft;
  imageMb: number;
  signal: AbortSignal;
  /** This is called before content is stored, and may throw. */
  checkRoom(): void;
}

export class BaseFiles {
  private readonly tree = emptyTree<StoredContent>();
  private readonly scanner: TarScanner;

  constructor(private readonly options: BaseFilesOptions) {
    this.scanner = new TarScanner(
      { entries: 2 * MAX_IMAGE_ENTRIES, bytes: options.imageMb * MB, nameCharacters: MAX_IMAGE_NAME_CHARACTERS },
      options.signal,
    );
  }

  async addLayer(source: AsyncIterable<Buffer>, options: DecompressOptions = {}): Promise<void> {
    const entries: LayerEntry<StoredContent>[] = [];
    const visit: TarVisitor = async (header, content) => {
      const path = posix.resolve('/', header.name);
      if (header.name.split('/').includes('..'))
        throw new Error(`${quoteForMessage(header.name)} leads out of its folder`);
      // The image of a template with root has a second copy of all its files, which would only take room.
      const isWanted = !isInside(path, SYSTEM_COPY_DIR);
      if (content && !isWanted) for await (const _chunk of content);
      if (!isWanted) return;
      const entry = toLayerEntry(header, content && (await this.store(content)));
      const isDevice = header.type === 'block-device' || header.type === 'character-device';
      const isHarmless = isInside(path, '/dev') || posix.basename(path).startsWith(WHITEOUT_PREFIX);
      if (isDevice && !isHarmless) throw new Error(`${quoteForMessage(header.name)} is a device`);
      entries.push(asRoots(entry));
    };
    await this.scanner.scan(source, visit, options).catch((error: unknown) => this.explain(error));
    await applyLayer(this.tree, entries);
  }

  /** Adds the files, each at its absolute path, and returns all of the image's. */
  async finish(added: readonly HomeFile[]): Promise<ImageFolder> {
    for (const { path, mode, content } of [...added, RESTORE_PATH]) {
      const stored = content.length > 0 ? await this.store(Readable.from([content])) : NO_CONTENT;
      await applyLayer(this.tree, [
        asRoots({ kind: 'file', path, mode, uid: 0, gid: 0, mtime: new Date(), content: stored }),
      ]);
    }
    return this.tree.root;
  }

  private store(content: AsyncIterable<Buffer>): Promise<StoredContent> {
    return storeContent(this.options.draft, content, [], this.options.checkRoom);
  }

  private explain(error: unknown): never {
    const isExplained = error instanceof SandboxError || error instanceof Problem || isOutage(error);
    if (isExplained) throw error;
    const limit = error instanceof ArchiveTooLargeError ? ' with the layers before it (builds.imageMb)' : '';
    throw new SandboxError('invalid', `A layer of the image cannot be used: ${messageOf(error)}${limit}.`);
  }
}

/** A build has one user, who owns every file. */
function asRoots(entry: LayerEntry<StoredContent>): LayerEntry<StoredContent> {
  return { ...entry, uid: ROOT_HOST_UID };
}
