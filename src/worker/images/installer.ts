import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { GUEST_RECIPE } from '../../core/config/built-in-templates.js';
import type { ImageRecipe, OperatorTemplate } from '../../core/config/template.js';
import type { StoredImage } from '../../core/store/image-records.js';
import { OperatorError } from '../../core/system/errors.js';
import { withFileLock } from '../../core/system/shared-files.js';
import type { ArchivedImage, ImageCache, ImageDetails, ImageStore } from '../engines/image-store.js';
import { contentsOf } from './contents.js';
import { entriesOf, type ImageLock, type LockEntry, lockPath, readLock, writeLock } from './lock.js';
import { archiveTagOf, type PreparedRecipe, prepareRecipe } from './prepared-recipe.js';

/** An install waits this long for another process's install to finish. */
const OTHER_INSTALL_WAIT_MS = 2 * 60 * 60_000;
const MAX_LISTED_IMAGES = 20;

export const GUEST_IMAGE = Symbol('the guest');
export type Installable = OperatorTemplate | typeof GUEST_IMAGE;

export type ImageState = 'current' | 'outdated' | 'missing' | 'not installed';

interface InspectedImage {
  state: ImageState;
  entry?: LockEntry;
}

export interface ImageInstallerOptions {
  store: ImageStore;
  /** If the engine has a cache, an image counts as on this host when it is cached, and the store only makes images. */
  cache: ImageCache | undefined;
  dataDir: string;
  /** Returns the name by which the cache knows this data folder's claims. */
  claimant(): Promise<string>;
  /** The images that our Dockerfiles start from, by build argument. */
  bases: Record<string, string>;
  proxyVariables: Record<string, string>;
}

export interface InstallOptions {
  /**
   * If this is set, images are rebuilt with no layer cache. Each rebuilt recipe is added, so that it is rebuilt once.
   */
  fresh?: Set<ImageRecipe>;
  signal?: AbortSignal;
  onStep(sentence: string): void;
  onLine(line: string): void;
}

interface PreparedTarget {
  target: Installable;
  prepared: PreparedRecipe;
}

export function imageNameOf(target: Installable): string {
  return target === GUEST_IMAGE ? 'guest' : target.name;
}

/** A template may be named guest too, so in storage the guest has a name that no template can have. */
export function storedNameOf(target: Installable): string {
  return target === GUEST_IMAGE ? '+guest' : target.name;
}

export function entryOf(lock: ImageLock, target: Installable): LockEntry | undefined {
  return target === GUEST_IMAGE ? lock.guest : lock.templates[target.name];
}

function recipeOf(target: Installable): ImageRecipe {
  return target === GUEST_IMAGE ? GUEST_RECIPE : target.recipe;
}

/** Builds, pulls or loads images, and records them in the lock. */
export class ImageInstaller {
  constructor(private readonly options: ImageInstallerOptions) {}

  async inspect(target: Installable): Promise<InspectedImage> {
    const entry = entryOf(await readLock(this.options.dataDir), target);
    if (!entry) return { state: 'not installed' };
    if (!(await this.isOnHost(entry))) return { state: 'missing', entry };
    return { state: entry.inputs === (await this.inputsOf(target)) ? 'current' : 'outdated', entry };
  }

  /** Returns the target's entry in the lock, unless its image is missing. This does not read the recipe. */
  async findInstalled(target: Installable): Promise<LockEntry | undefined> {
    const entry = entryOf(await readLock(this.options.dataDir), target);
    return entry && (await this.isOnHost(entry)) ? entry : undefined;
  }

  /** Returns the hash of all that the target's image would be made from now. */
  async inputsOf(target: Installable): Promise<string> {
    return (await this.prepare(target)).inputs;
  }

  /** Returns the image's digest. Nothing is built or pulled if the locked image is present and current. */
  async install(target: Installable, options: InstallOptions): Promise<string> {
    const { state, entry } = await this.inspect(target);
    if (entry && state === 'current' && !options.fresh) {
      if (target !== GUEST_IMAGE && !entry.contents) {
        // The image is what the recipe says, so an entry that lacks its contents can get them now.
        await this.withLockFile(options, () => this.setEntry(target, { ...entry, contents: contentsOf(target) }));
      }
      return entry.digest;
    }

    const prepared = await this.prepare(target);
    const digest = await this.findOrMake(prepared, options);
    await this.withImageLock(prepared, options, () => this.fillCache(prepared, digest, options));
    await this.withLockFile(options, () => this.writeLockEntry(target, prepared, digest));
    return digest;
  }

  /** Returns an archive for `load`. Its images are built or pulled first if need be. The lock stays as it is. */
  async save(targets: readonly Installable[], options: InstallOptions): Promise<Readable> {
    const { store } = this.options;
    const tags = new Set<string>();
    for (const target of targets) {
      const prepared = await this.prepare(target);
      await store.tag(await this.findOrMake(prepared, options), archiveTagOf(prepared));
      tags.add(archiveTagOf(prepared));
    }
    return store.save([...tags], options.signal);
  }

  /** Locks an image that a worker has fetched from storage, and that has this digest on this host. */
  lockFetched(target: Installable, image: StoredImage, digest: string): Promise<void> {
    const { inputs, contents } = image;
    const entry = { digest, inputs, lockedAt: new Date().toISOString(), contents, fetched: image.digest };
    return this.withLockFile({}, () => this.setEntry(target, entry));
  }

  /** Takes a fetched image out of the lock, so that the host's workers stop using it. */
  unlockFetched(digest: string): Promise<void> {
    return this.withLockFile({}, async () => {
      const lock = await readLock(this.options.dataDir);
      for (const [name, entry] of Object.entries(lock.templates)) {
        if (entry.fetched && entry.digest === digest) delete lock.templates[name];
      }
      await writeLock(this.options.dataDir, lock);
    });
  }

  /** Returns the images that were unpacked for this lock, including those that it no longer names. */
  async listUnpacked(): Promise<string[]> {
    return (await this.options.cache?.listClaimed(await this.options.claimant())) ?? [];
  }

  async releaseUnpacked(digest: string): Promise<void> {
    await this.options.cache?.release(digest, await this.options.claimant());
  }

  /** Returns undefined if the store does not have the image. */
  describe(digest: string): Promise<ImageDetails | undefined> {
    return this.options.store.describe(digest);
  }

  /** Returns an archive of one image that the store has, in the form of `docker save`. */
  archiveOf(digest: string, signal: AbortSignal): Promise<Readable> {
    return this.options.store.save([digest], signal);
  }

  /** Installs each target whose current image is in the archive, without using the store. Returns their digests. */
  async load(
    targets: readonly Installable[],
    archive: AsyncIterable<Buffer>,
    options: InstallOptions,
  ): Promise<Map<Installable, string>> {
    const { cache } = this.options;
    if (!cache) {
      throw new OperatorError(
        'This is for FUMEHOOD_ENGINE=bubblewrap. With Docker, run `docker load`, then: fumehood images build',
      );
    }
    const candidates = await Promise.all(
      targets.map(async (target): Promise<PreparedTarget> => ({ target, prepared: await this.prepare(target) })),
    );
    const loaded = new Map<Installable, string>();
    const unmatchedImages: string[] = [];
    const choose = ({ digest, tags }: ArchivedImage): string | undefined => {
      const matching = candidates.filter(({ prepared }) => tags.includes(archiveTagOf(prepared)));
      if (matching.length === 0) {
        unmatchedImages.push(tags[0] ?? digest);
        return undefined;
      }
      for (const { target } of matching) loaded.set(target, digest);
      options.onStep(`Unpacking ${matching.map(({ target }) => imageNameOf(target)).join(', ')}`);
      return digest;
    };
    await cache.add(archive, choose, options.signal);
    await this.withLockFile(options, async () => {
      for (const { target, prepared } of candidates) {
        const digest = loaded.get(target);
        if (digest) await this.writeLockEntry(target, prepared, digest);
      }
    });
    if (unmatchedImages.length === 0) return loaded;
    const listed = unmatchedImages.slice(0, MAX_LISTED_IMAGES).join(', ');
    throw new OperatorError(
      `${loaded.size} installed, but no template here is made like ${listed}. ` +
        'Save and load with the same version of Fumehood, config file, FUMEHOOD_DEBIAN_IMAGE and FUMEHOOD_NODE_IMAGE.',
    );
  }

  private async isOnHost({ digest }: LockEntry): Promise<boolean> {
    const { cache, store } = this.options;
    return cache ? cache.has(digest) : (await store.find(digest)) !== undefined;
  }

  /** Each image has a lock of its own, so that a long build in the background holds up no other. */
  private withImageLock<T>({ recipe }: PreparedRecipe, options: InstallOptions, work: () => Promise<T>): Promise<T> {
    const onWait = (): void => options.onStep(`Waiting for another build of the ${recipe.name} image`);
    const path = join(this.options.dataDir, `build-${recipe.name}`);
    return withFileLock(path, { waitMs: OTHER_INSTALL_WAIT_MS, signal: options.signal, onWait }, work);
  }

  private withLockFile<T>({ signal }: Pick<InstallOptions, 'signal'>, work: () => Promise<T>): Promise<T> {
    return withFileLock(lockPath(this.options.dataDir), { waitMs: OTHER_INSTALL_WAIT_MS, signal }, work);
  }

  private async writeLockEntry(target: Installable, { inputs }: PreparedRecipe, digest: string): Promise<void> {
    const contents = target === GUEST_IMAGE ? undefined : contentsOf(target);
    await this.options.cache?.claim(digest, await this.options.claimant());
    await this.setEntry(target, { digest, inputs, lockedAt: new Date().toISOString(), contents });
  }

  private async setEntry(target: Installable, entry: LockEntry): Promise<void> {
    const lock = await readLock(this.options.dataDir);
    if (target === GUEST_IMAGE) lock.guest = entry;
    else lock.templates[target.name] = entry;
    await writeLock(this.options.dataDir, lock);
  }

  private async fillCache(
    { recipe }: PreparedRecipe,
    digest: string,
    { onStep, signal }: InstallOptions,
  ): Promise<void> {
    const { cache, store } = this.options;
    if (!cache || (await cache.has(digest))) return;
    onStep(`Unpacking the ${recipe.name} image`);
    const archive = await store.save([digest], signal);
    await cache
      .add(archive, (image) => (image.hasFileWithDigest(digest) ? digest : undefined), signal)
      .finally(() => archive.destroy());
    if (!(await cache.has(digest))) throw new OperatorError(`Docker's archive of ${digest} holds another image.`);
  }

  private prepare(target: Installable): Promise<PreparedRecipe> {
    return prepareRecipe(recipeOf(target), this.options.bases);
  }

  /** Returns the name by which a child's build finds its parent. The image that the workers use comes first. */
  private async findOrMakeParent(parent: PreparedRecipe, options: InstallOptions): Promise<string> {
    const { store, dataDir } = this.options;
    const entry = entriesOf(await readLock(dataDir)).find(({ fetched, inputs }) => fetched && inputs === parent.inputs);
    if (entry && !options.fresh && (await store.find(entry.digest))) return entry.digest;
    await this.findOrMake(parent, options);
    return parent.reference;
  }

  /** Returns the digest of the recipe's image in the store, and pulls or builds it first if need be. */
  private async findOrMake(prepared: PreparedRecipe, options: InstallOptions): Promise<string> {
    const { recipe, reference, files, parent } = prepared;
    const { store, proxyVariables } = this.options;
    const fresh = options.fresh !== undefined && !options.fresh.has(recipe);
    options.fresh?.add(recipe);
    const findExisting = async (): Promise<string | undefined> => (fresh ? undefined : store.find(reference));
    const existing = await findExisting();
    if (existing) return existing;

    const args = { ...prepared.args };
    if (parent) args.PARENT_IMAGE = await this.findOrMakeParent(parent, options);
    // Workers that start together wait for one build, and then find its image.
    return this.withImageLock(prepared, options, async () => {
      const madeMeanwhile = await findExisting();
      if (madeMeanwhile) return madeMeanwhile;
      if (recipe.kind === 'registry') {
        options.onStep(`Pulling ${reference}`);
        return store.pull(reference, options);
      }
      options.onStep(`Building the ${recipe.name} image`);
      return store.build({ files, args, proxyVariables, tag: reference, fresh }, options);
    });
  }
}
