// What Redis keeps about a tree. The schema is a storage format. records.ts explains the parts of a tree.
import { z } from 'zod';
import { MB } from '../contract/disk.js';
import { partialLimitsSchema } from '../contract/limits.js';
import { SYSTEM_ROOT } from '../contract/sandbox.js';

/** A pack of which less than this share is still used is written again, so that deleted content leaves storage. */
const MIN_USED_SHARE = 0.5;
const SMALL_PACK_BYTES = MB;
/** Each small change leaves a small pack. Once there are more than this, they are written again as one. */
const MAX_SMALL_PACKS = 32;
/** A guest is sent the ids of the packs that it may use, and they must fit in one frame. */
const MAX_KEPT_PACKS = 16_384;
/** A file takes whole pages of a tmpfs. */
const PAGE_BYTES = 4096;
/** An entry takes this much of the kernel's memory. */
const INODE_BYTES = 1024;

const packSchema = z.object({
  id: z.string(),
  bytes: z.number(),
  /** This is how much of the pack the tree uses. */
  usedBytes: z.number(),
});
export type TreePack = z.infer<typeof packSchema>;

/** A footprint is the space that files take in a container. */
const footprintSchema = z.object({ bytes: z.number(), entries: z.number() });
export type Footprint = z.infer<typeof footprintSchema>;

/** image.ts explains the parts of an image's index. */
const imageInfoSchema = z.object({
  /** The variables are encrypted for this owner. */
  owner: z.string(),
  /** This is how much of a worker's disk the image takes. */
  bytes: z.number(),
  /** The index's first packs have the home folder alone, and the first `folderPacks` all of the folders in `roots`. */
  homePacks: z.number(),
  folderPacks: z.number(),
  /** A sandbox with no root can write to these, besides its home folder and /tmp. */
  folders: z.array(z.string()),
  /** The key is a language's name, and the first language is the default. */
  versions: z.record(z.string(), z.string()),
  limits: partialLimitsSchema,
  warmsContext: z.boolean(),
  /** Every program gets these variables. */
  sealedEnv: z.string(),
  /** The steps of a build and the start command get these. */
  sealedBuildEnv: z.string(),
  user: z.string(),
  workdir: z.string().optional(),
  shell: z.string(),
  start: z
    .object({ command: z.string(), readyCommand: z.string().optional(), readyPort: z.number().optional() })
    .optional(),
});
export type ImageInfo = z.infer<typeof imageInfoSchema>;

/** A blob is compressed and encrypted, and fills these packs in their order. Its key and its tag are in `sealedKey`. */
const blobSchema = z.object({ packs: z.array(z.object({ id: z.string(), bytes: z.number() })), sealedKey: z.string() });
export type SealedBlob = z.infer<typeof blobSchema>;

/** This is a sandbox's memory, as a VM's. worker/sandboxes/saving/memory/ writes and reads it. */
const memorySchema = z.object({
  format: z.object({ software: z.string(), processor: z.string(), image: z.string(), size: z.string() }),
  vm: blobSchema,
  /** This has what the worker knew of the sandbox's processes. */
  handover: blobSchema,
});
export type TreeMemory = z.infer<typeof memorySchema>;

export const treeSchema = z.object({
  v: z.literal(1),
  id: z.string(),
  /** These packs hold the content. */
  packs: z.array(packSchema),
  /** These hold the index, in order. Each block's content has its own hash there, which is checked when it is read. */
  index: z.array(z.object({ id: z.string(), bytes: z.number(), sha256: z.string() })),
  /** The folders that were saved, by their paths. A volume has one, whose path is empty. */
  roots: z.record(z.string(), footprintSchema),
  /** The guest's hash of the whole tree, by which it is known to be unchanged. A volume's tree has none. */
  digest: z.string().optional(),
  /** This is set if the tree has all the files of an image. */
  image: imageInfoSchema.optional(),
  /** This is set if a sandbox's memory was saved with its files. Its packs are among `packs` too. */
  memory: memorySchema.optional(),
});
export type Tree = z.infer<typeof treeSchema>;

function packsOfMemory(memory: TreeMemory | undefined): TreePack[] {
  const packs = memory ? [...memory.vm.packs, ...memory.handover.packs] : [];
  return packs.map((pack) => ({ ...pack, usedBytes: pack.bytes }));
}

/** Returns a tree with the same files, and with this memory or none. It must be committed, and so get an id of its own. */
export function withMemory(tree: Tree, memory: TreeMemory | undefined): Tree {
  const earlier = new Set(packsOfMemory(tree.memory).map(({ id }) => id));
  return { ...tree, memory, packs: [...tree.packs.filter(({ id }) => !earlier.has(id)), ...packsOfMemory(memory)] };
}

/** Returns the packs that the tree's successor may go on using. What it needs from the others is stored again. */
export function packsWorthKeeping(packs: readonly TreePack[]): TreePack[] {
  const wellUsed = packs.filter(({ bytes, usedBytes }) => usedBytes >= bytes * MIN_USED_SHARE);
  const large = wellUsed.filter(({ bytes }) => bytes >= SMALL_PACK_BYTES);
  return (wellUsed.length - large.length > MAX_SMALL_PACKS ? large : wellUsed).slice(0, MAX_KEPT_PACKS);
}

export function toWholePages(bytes: number): number {
  return Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES;
}

export function sumFootprints(footprints: readonly Footprint[]): Footprint {
  return {
    bytes: footprints.reduce((sum, { bytes }) => sum + bytes, 0),
    entries: footprints.reduce((sum, { entries }) => sum + entries, 0),
  };
}

export function footprintOf(tree: Pick<Tree, 'roots'> | undefined): Footprint {
  return sumFootprints(Object.values(tree?.roots ?? {}));
}

/** Returns how much of a container's memory the files take. */
export function memoryMbFor({ bytes, entries }: Footprint): number {
  return Math.ceil((bytes + entries * INODE_BYTES) / MB);
}

/** Returns the folders that hold anything. Each root counts itself as one entry. */
export function usedRootsOf({ roots }: Pick<Tree, 'roots'>): string[] {
  return Object.entries(roots).flatMap(([path, { entries }]) => (entries > 1 ? path : []));
}

/** Such a tree was saved from a sandbox with root, and only another can take it. */
export function hasSystemChanges({ roots }: Pick<Tree, 'roots'>): boolean {
  return Object.hasOwn(roots, SYSTEM_ROOT);
}
