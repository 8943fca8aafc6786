import type { Readable } from 'node:stream';
import { GUEST_RECIPE, MICROVM_RECIPE } from '../../core/config/built-in-templates.js';
import type { ImageRecipe, OperatorTemplate } from '../../core/config/template.js';
import { OperatorError } from '../../core/system/errors.js';
import type { ArchivedImage, ImageCache, ImageDetails } from '../engines/image-store.js';
import type { Bundle, BundledImage } from './bundle.js';
import { contentsOf } from './contents.js';
import { ImageMaker, type ImageMakerOptions, type InstallOptions } from './image-maker.js';
import { builtAtOf, changeLock, type ImageLock, type LockEntry, readLock } from './lock.js';
import { archiveTagOf, type PreparedRecipe, prepareRecipe, tagPrefixOf } from './prepared-recipe.js';

const MAX_LISTED_IMAGES = 20;

/** This is an image with the guest in it, of which each engine needs one. `name` is its field in the lock. */
export interface GuestImage {
  isGuest: true;
  name: 'guest' | 'microvm';
  recipe: ImageRecipe;
}
export type Installable = OperatorTemplate | GuestImage;

export const GUEST_IMAGE: GuestImage = { isGuest: true, name: 'guest', recipe: GUEST_RECIPE };
/** This has QEMU and a kernel too. */
export const MICROVM_IMAGE: GuestImage = { isGuest: true, name: 'microvm', recipe: MICROVM_RECIPE };

export function isGuestImage(target: Installable): target is GuestImage {
  return 'isGuest' in target;
}

export type ImageState = 'current' | 'outdated' | 'missing' | 'not installed';

interface InspectedImage {
  state: ImageState;
  entry?: LockEntry;
}

export interface ImageInstallerOptions extends ImageMakerOptions {
  /** If the engine has a cache, an image counts as on this host when it is cached, and the store only makes images. */
  cache: ImageCache | undefined;
  /** This is the image that the engine takes its guest from. */
  guest: GuestImage;
  /** The engine runs a part of the guest's image as root, so nobody who can only write to storage may supply that. */
  needsOwnGuest?: boolean;
  /** These images are unpacked into the cache with no store. */
  bundle: Bundle;
  /** Returns the name by which the cache knows this data folder's claims. */
  claimant(): Promise<string>;
  /** The images that our Dockerfiles start from, by build argument. */
  bases: Record<string, string>;
}

interface PreparedTarget {
  target: Installable;
  prepared: PreparedRecipe;
}

/** A template may be named guest too, so in storage the guest has a name that no template can have. */
export function storedNameOf(target: Installable): string {
  return isGuestImage(target) ? `+${target.name}` : target.name;
}

export function entryOf(lock: ImageLock, target: Installable): LockEntry | undefined {
  return isGuestImage(target) ? lock[target.name] : lock.templates[target.name];
}

export function writeEntry(dataDir: string, target: Installable, entry: LockEntry): Promise<void> {
  return changeLock(dataDir, (lock) => {
    if (isGuestImage(target)) lock[target.name] = entry;
    else lock.templates[target.name] = entry;
  });
}

export function notMadeHereError(installedCount: number, unmatchedImages: readonly string[]): OperatorError {
  const listed = unmatchedImages.slice(0, MAX_LISTED_IMAGES).join(', ');
  return new OperatorError(
    `${installedCount} installed, but no template here is made like ${listed}. ` +
      'Save and load with the same version of Fumehood, config file, FUMEHOOD_DEBIAN_IMAGE and FUMEHOOD_NODE_IMAGE.',
  );
}

/** Builds, pulls or loads images, and records them in the lock. */
export class ImageInstaller {
  private readonly maker: ImageMaker;

  constructor(private readonly options: ImageInstallerOptions) {
    this.maker = new ImageMaker(options);
  }

  get guest(): GuestImage {
    return this.options.guest;
  }

  mayFetch(target: Installable): boolean {
    return !isGuestImage(target) || !this.options.needsOwnGuest;
  }

  async inspect(target: Installable): Promise<InspectedImage> {
    const entry = await this.readEntry(target);
    if (!entry) return { state: 'not installed' };
    if (!(await this.isOnHost(entry))) return { state: 'missing', entry };
    return { state: entry.inputs === (await this.inputsOf(target)) ? 'current' : 'outdated', entry };
  }

  /** Returns the target's entry in the lock, unless its image is missing. This does not read the recipe. */
  async findInstalled(target: Installable): Promise<LockEntry | undefined> {
    const entry = await this.readEntry(target);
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
      if (!isGuestImage(target) && !entry.contents) {
        // The image is what the recipe says, so an entry that lacks its contents can get them now.
        await writeEntry(this.options.dataDir, target, { ...entry, contents: contentsOf(target) });
      }
      return entry.digest;
    }

    const bundledDigest = options.fresh ? undefined : await this.installBundled(target, options);
    if (bundledDigest) return bundledDigest;
    const prepared = await this.prepare(target);
    const digest = await this.maker.findOrMake(prepared, options);
    await this.maker.withImageLock(prepared, options, () => this.fillCache(prepared, digest, options));
    await this.lock(target, prepared, digest);
    return digest;
  }

  /** Returns undefined unless the worker image has the target's image. */
  findBundled(target: Installable): BundledImage | undefined {
    return this.options.bundle.get(target.recipe);
  }

  /** Returns the digest of the image that it unpacked, or undefined if the bundle has none that is better than the host's. */
  async installBundled(target: Installable, options: InstallOptions): Promise<string | undefined> {
    const { cache } = this.options;
    const bundled = this.findBundled(target);
    if (!cache || !bundled) return undefined;
    const { digest, builtAt } = bundled;
    const prepared = await this.prepare(target);
    const entry = await this.findInstalled(target);
    if (entry?.inputs === prepared.inputs && builtAtOf(entry) >= builtAt.getTime()) return undefined;

    await this.maker.withImageLock(prepared, options, async () => {
      if (await cache.has(digest)) return;
      options.onStep(`Unpacking the ${prepared.recipe.name} image`);
      const archive = bundled.openArchive();
      await cache.add(archive, () => digest, options.signal).finally(() => archive.destroy());
    });
    // With this time in the lock, a later build in storage replaces the image on every worker, whenever that started.
    await this.lock(target, prepared, digest, builtAt.getTime());
    return digest;
  }

  /** Returns the hash of the target's recipe, if one of these tags from `save` names an image that was made from it. */
  async inputsInTags(target: Installable, tags: readonly string[]): Promise<string | undefined> {
    const prefix = tagPrefixOf(target.recipe);
    const tag = tags.find((each) => each.startsWith(prefix));
    if (!tag) return undefined;
    // A host that only fetches need not have the template's Dockerfile, and then has to take the tag's word.
    const prepared = await this.prepare(target).catch(() => undefined);
    if (!prepared) return tag.slice(prefix.length);
    return tags.includes(archiveTagOf(prepared)) ? prepared.inputs : undefined;
  }

  /** Returns an archive for `load`. Its images are built or pulled first if need be. The lock stays as it is. */
  async save(targets: readonly Installable[], options: InstallOptions): Promise<Readable> {
    const { store } = this.options;
    const tags = new Set<string>();
    for (const target of targets) {
      const prepared = await this.prepare(target);
      await store.tag(await this.maker.findOrMake(prepared, options), archiveTagOf(prepared));
      tags.add(archiveTagOf(prepared));
    }
    return store.save([...tags], options.signal);
  }

  /** Returns the images that were unpacked for this lock, including those that it no longer names. */
  async listUnpacked(): Promise<string[]> {
    return (await this.options.cache?.listClaimed(await this.options.claimant())) ?? [];
  }

  async releaseUnpacked(digest: string): Promise<void> {
    await this.options.cache?.release(digest, await this.options.claimant());
  }

  /** Returns undefined if the store does not have the image. */
  async describe(digest: string): Promise<ImageDetails | undefined> {
    return this.bundledAs(digest) ? undefined : this.options.store.describe(digest);
  }

  /** Returns an archive of one image that the bundle or the store has, in the form of `docker save`. */
  async archiveOf(digest: string, signal: AbortSignal): Promise<Readable> {
    return this.bundledAs(digest)?.openArchive() ?? this.options.store.save([digest], signal);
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
        'This is for the bubblewrap and microvm engines. With Docker, run `docker load`, then: fumehood images build',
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
      options.onStep(`Unpacking ${matching.map(({ target }) => target.name).join(', ')}`);
      return digest;
    };
    await cache.add(archive, choose, options.signal);
    for (const { target, prepared } of candidates) {
      const digest = loaded.get(target);
      if (digest) await this.lock(target, prepared, digest);
    }
    if (unmatchedImages.length === 0) return loaded;
    throw notMadeHereError(loaded.size, unmatchedImages);
  }

  private bundledAs(digest: string): BundledImage | undefined {
    return [...this.options.bundle.values()].find((image) => image.digest === digest);
  }

  /** The lock can have a fetched image from when this data folder's workers ran in another way. */
  private async readEntry(target: Installable): Promise<LockEntry | undefined> {
    const entry = entryOf(await readLock(this.options.dataDir), target);
    return entry?.fetched && !this.mayFetch(target) ? undefined : entry;
  }

  private async isOnHost({ digest }: LockEntry): Promise<boolean> {
    const { cache, store } = this.options;
    return cache ? cache.has(digest) : (await store.find(digest)) !== undefined;
  }

  private async lock(target: Installable, { inputs }: PreparedRecipe, digest: string, builtAt?: number): Promise<void> {
    const { cache, claimant, dataDir } = this.options;
    const contents = isGuestImage(target) ? undefined : contentsOf(target);
    await cache?.claim(digest, await claimant());
    await writeEntry(dataDir, target, { digest, inputs, lockedAt: new Date().toISOString(), contents, builtAt });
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
    return prepareRecipe(target.recipe, this.options.bases);
  }
}
