// The image lock names, for the guest and each template, the one digest that workers on this host may start.
import { join } from 'node:path';
import { z } from 'zod';
import { imageContentsSchema } from '../../core/store/image-records.js';
import { OperatorError } from '../../core/system/errors.js';
import { readIfPresent, replaceFile, withFileLock } from '../../core/system/shared-files.js';

/** A process waits this long for another to finish its change. */
const CHANGE_WAIT_MS = 60_000;

const entrySchema = z.looseObject({
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  /** A hash of all that the image was made from, which tells when it is out of date. */
  inputs: z.string(),
  lockedAt: z.string(),
  /** The guest's entry has no contents, and a template's entry in an older lock may lack them. */
  contents: imageContentsSchema.optional(),
  /** This is set if a worker fetched the image from storage. It is the digest on the host that built the image. */
  fetched: z.string().optional(),
  /** This is when a fetched or bundled image was built, in milliseconds. */
  builtAt: z.number().optional(),
});
export type LockEntry = z.infer<typeof entrySchema>;

const lockSchema = z.looseObject({
  version: z.literal(1),
  guest: entrySchema.optional(),
  /** The microVM engine has this image in the place of the guest's. */
  microvm: entrySchema.optional(),
  templates: z.record(z.string(), entrySchema),
});
export type ImageLock = z.infer<typeof lockSchema>;

/** Returns the image's digest on the host that built it, by which storage knows it. */
export function originalDigestOf({ fetched, digest }: LockEntry): string {
  return fetched ?? digest;
}

/** An image that this host made counts as built when it was locked. The time is in milliseconds. */
export function builtAtOf({ builtAt, lockedAt }: LockEntry): number {
  return builtAt ?? Date.parse(lockedAt);
}

export function guestEntriesOf({ guest, microvm }: ImageLock): LockEntry[] {
  return [guest, microvm].flatMap((entry) => entry ?? []);
}

export function entriesOf(lock: ImageLock): LockEntry[] {
  return [...guestEntriesOf(lock), ...Object.values(lock.templates)];
}

function lockPath(dataDir: string): string {
  return join(dataDir, 'images.lock.json');
}

export async function readLock(dataDir: string): Promise<ImageLock> {
  const text = await readIfPresent(lockPath(dataDir));
  try {
    const lock = lockSchema.parse(text === undefined ? { version: 1, templates: {} } : JSON.parse(text));
    // With a prototype, looking up a template named "constructor" would find a function.
    Object.setPrototypeOf(lock.templates, null);
    return lock;
  } catch {
    throw new OperatorError(
      `${lockPath(dataDir)} is damaged, or from a later version of Fumehood. Delete it and run: fumehood images build`,
    );
  }
}

export function writeLock(dataDir: string, lock: ImageLock): Promise<void> {
  return replaceFile(lockPath(dataDir), `${JSON.stringify(lock, null, 2)}\n`);
}

/** `change` edits the lock in place. No other process changes it meanwhile. */
export function changeLock(dataDir: string, change: (lock: ImageLock) => void): Promise<void> {
  return withFileLock(lockPath(dataDir), { waitMs: CHANGE_WAIT_MS }, async () => {
    const lock = await readLock(dataDir);
    change(lock);
    await writeLock(dataDir, lock);
  });
}
