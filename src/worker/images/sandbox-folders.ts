// Decides which writable folders a template's sandboxes get. A folder is mounted over whatever the image has at its
// path, so one in which the image keeps files stays as it is, and read-only.
import { posix } from 'node:path';
import type { Template } from '../../core/config/template.js';
import { SANDBOX_FOLDERS } from '../../core/contract/sandbox.js';
import { ImageRejectedError } from '../engines/engine.js';
import { GuestSyscallError } from '../guest-client/connection.js';
import type { GuestClient } from '../guest-client/guest.js';

/**
 * A template's own folder may hold a few empty ones, because bubblewrap leaves in an image the mount points of the
 * folders that were once asked for.
 */
const MAX_EMPTY_DEPTH = 7;
const MAX_EMPTY_FOLDERS = 16;
/** To add a mount point to a folder for one container alone, bubblewrap needs a mount for each entry in it. */
const MAX_NEIGHBOURS = 100;

/** `guest` is in a container of the template's image that has none of these folders. */
export async function findSandboxFolders(guest: GuestClient, template: Template): Promise<string[]> {
  const usable: string[] = [];
  for (const path of new Set([...SANDBOX_FOLDERS, ...template.folders])) {
    const isOwn = template.folders.includes(path);
    if (await hidesNothing(guest, path, isOwn ? MAX_EMPTY_DEPTH : 0)) {
      usable.push(path);
    } else if (isOwn) {
      throw new ImageRejectedError(
        `Its folder ${path} would hide what the image has there. Take it out of folders, or name an empty one.`,
      );
    }
  }
  return usable;
}

/** Tells whether a folder can be mounted at the path, without hiding anything of the image's. */
export async function hidesNothing(guest: GuestClient, path: string, emptyDepth: number = 0): Promise<boolean> {
  const state = await stateOf(guest, path);
  if (state !== 'folder') return state === 'absent';
  const listing = await guest.list(path, MAX_EMPTY_FOLDERS).catch(toErrorCode);
  // A folder that can't even be entered, as /root usually can't, has nothing that a program could miss.
  if (typeof listing === 'string') return (await guest.stat(`${path}/.`).catch(toErrorCode)) === 'EACCES';
  for (const { name, kind } of listing.entries) {
    const mayBeEmpty = kind === 'folder' && emptyDepth > 0;
    if (!mayBeEmpty || !(await hidesNothing(guest, `${path}/${name}`, emptyDepth - 1))) return false;
  }
  return listing.complete;
}

/** Tells whether the nearest folder of the path that exists is small. The path must not be blocked. */
export async function hasFewNeighbours(guest: GuestClient, path: string): Promise<boolean> {
  if ((await stateOf(guest, path)) === 'absent') return hasFewNeighbours(guest, posix.dirname(path));
  const listing = await guest.list(path, MAX_NEIGHBOURS).catch(toErrorCode);
  return typeof listing !== 'string' && listing.complete;
}

/** A path is blocked if it is anything but a real folder, or lies behind a link, a file or a closed folder. */
async function stateOf(guest: GuestClient, path: string): Promise<'folder' | 'absent' | 'blocked'> {
  if (path === '/') return 'folder';
  const parentState = await stateOf(guest, posix.dirname(path));
  if (parentState !== 'folder') return parentState;
  const info = await guest.stat(path).catch(toErrorCode);
  if (typeof info === 'string') return info === 'ENOENT' ? 'absent' : 'blocked';
  return info.kind === 'folder' && !info.linkTarget ? 'folder' : 'blocked';
}

function toErrorCode(error: unknown): string {
  if (error instanceof GuestSyscallError) return error.code;
  throw error;
}
