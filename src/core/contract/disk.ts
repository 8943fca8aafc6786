// How a container's memory is shared out among its writable folders. They are all tmpfs, so they count as
// memory, and if they could fill it the kernel would have nothing left to kill but the guest.

export const MB = 1024 * 1024;

/** An inode takes about 1 KiB of kernel memory, so a folder's inodes can cost an eighth on top of its size. */
const INODES_PER_MB = 128;
const MIN_INODES = 512;
/** This much memory is kept free for the guest's buffers and the kernel's own tables. */
const RESERVE_MB = 8;
const FULL_SIZE_FOLDERS_FROM_MB = 128;

export function inodeLimitFor(sizeMb: number): number {
  return Math.max(MIN_INODES, sizeMb * INODES_PER_MB);
}

/**
 * Returns the sizes of the home folder and of /dev/shm. Both stop growing at 128 MiB of memory, so all containers from
 * that size up have the same mounts, and a warm one can be resized to fit a request.
 */
export function auxiliaryFoldersMb(memoryMb: number): { homeMb: number; shmMb: number } {
  const share = (divisor: number): number =>
    Math.max(1, Math.floor(Math.min(memoryMb, FULL_SIZE_FOLDERS_FROM_MB) / divisor));
  return { homeMb: share(16), shmMb: share(4) };
}

/** Returns the largest `diskMb` that fits in this much memory. An eighth of the memory is left for inodes. */
export function maxDiskMb(memoryMb: number): number {
  const { homeMb, shmMb } = auxiliaryFoldersMb(memoryMb);
  return Math.floor(((memoryMb - RESERVE_MB) * 7) / 8) - homeMb - shmMb;
}

/** Returns how large a folder must be for files of this size and number. */
export function diskMbFor({ bytes, entries }: { bytes: number; entries: number }): number {
  return Math.ceil(Math.max(bytes / MB, entries / INODES_PER_MB));
}

/** Returns how much more memory it takes to raise `maxDiskMb` by this much. */
export function memoryMbToHold(diskMb: number): number {
  return Math.ceil((diskMb * 8) / 7);
}
