// The interfaces through which the image installer builds, pulls and unpacks images, whichever engine runs them.
import type { Readable } from 'node:stream';

export interface BuildInput {
  /** These files are the build context, with its Dockerfile at `DOCKERFILE_NAME`. */
  files: readonly ContextFile[];
  args: Readonly<Record<string, string>>;
  /** These are HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in whichever case they were set. They stay out of the image. */
  proxyVariables: Readonly<Record<string, string>>;
  tag: string;
  /** A fresh build ignores the layer cache, to pick up new packages. */
  fresh: boolean;
}

export interface ContextFile {
  path: string;
  mode: number;
  content: Buffer;
}

export const DOCKERFILE_NAME = '.fumehood.Dockerfile';

export interface Progress {
  onLine(line: string): void;
  signal?: AbortSignal;
}

export interface ImageDetails {
  /** This is when the image was built, in milliseconds. */
  createdAt: number;
  bytes: number;
}

/** A store makes and keeps images. `find`, `build` and `pull` return the image's digest on this host. */
export interface ImageStore {
  find(reference: string): Promise<string | undefined>;
  /** Returns undefined if the store does not have the image. */
  describe(digest: string): Promise<ImageDetails | undefined>;
  build(input: BuildInput, progress: Progress): Promise<string>;
  pull(reference: string, progress: Progress): Promise<string>;
  tag(digest: string, tag: string): Promise<void>;
  /** Returns one archive of all these images, which keeps their tags. */
  save(references: readonly string[], signal?: AbortSignal): Promise<Readable>;
}

export interface ArchivedImage {
  /** This is the digest of the image's config, which names every layer by digest. */
  digest: string;
  tags: readonly string[];
  /** Returns whether a file of the archive has this digest. Some stores name an image by its manifest's digest. */
  hasFileWithDigest(digest: string): boolean;
}

/** A cache holds images for an engine that runs them from a place of its own, and not from the store. */
export interface ImageCache {
  has(digest: string): Promise<boolean>;
  /** `choose` returns the digest to keep an image under, or undefined to leave it out. */
  add(
    archive: AsyncIterable<Buffer>,
    choose: (image: ArchivedImage) => string | undefined,
    signal?: AbortSignal,
  ): Promise<void>;
  /** Several deployments can share a cache, so each claims the images that it locks. */
  claim(digest: string, claimant: string): Promise<void>;
  listClaimed(claimant: string): Promise<string[]>;
  /** The image is removed with its last claim. None of the claimant's containers may be using it. */
  release(digest: string, claimant: string): Promise<void>;
}

/** An importer gives the engine the images that are fetched from storage. The caller names each with an id of its own. */
export interface ImageImporter {
  /** Returns the image's digest on this host. */
  find(id: string): Promise<string | undefined>;
  /** The archive has all of the image's files, and no layers. Returns the image's digest on this host. */
  add(id: string, archive: Readable, signal: AbortSignal): Promise<string>;
  /** This is as `add`, but for an archive in the form of `docker save`, with one image that has the tag `tagOf(id)`. */
  load(id: string, archive: Readable, signal: AbortSignal): Promise<string>;
  tagOf(id: string): string;
  /** Returns false if the engine will not part with the image yet. */
  remove(id: string): Promise<boolean>;
}
