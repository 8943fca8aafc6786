// Places the files that a program starts from in its container.
import { WORK_DIR } from '../../core/languages/language.js';
import type { InputFile } from '../../core/planning/input-files.js';
import type { GuestClient } from '../guest-client/guest.js';
import { WINDOW_BYTES } from '../guest-client/protocol.js';

/** Each transfer takes a stream, and this many stay well within the guest's fixed table of streams. */
const MAX_CONCURRENT_TRANSFERS = 16;

/** A caller sends only regular files with UTF-8 names, but a build can also leave folders, links and other names. */
export interface TreeEntry extends InputFile {
  /** It is a regular file by default. A link's `content` is its target, which only the container ever resolves. */
  kind?: 'file' | 'folder' | 'link';
  /** With latin1, `path` has one character for each byte of the name. */
  pathEncoding?: 'utf8' | 'latin1';
}

/** An entry with an absolute path. */
export type PlacedFile = TreeEntry;

export function prefixPaths(folder: string, files: readonly TreeEntry[]): PlacedFile[] {
  return files.map((file) => ({ ...file, path: `${folder}/${file.path}` }));
}

/** The first batch starts synchronously, which `fitInOneWindow` relies on. */
export async function inBatches<T, R>(items: readonly T[], transfer: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let start = 0; start < items.length; start += MAX_CONCURRENT_TRANSFERS) {
    const batch = items.slice(start, start + MAX_CONCURRENT_TRANSFERS);
    results.push(...(await Promise.all(batch.map(transfer))));
  }
  return results;
}

export async function placeFiles(guest: GuestClient, files: readonly PlacedFile[]): Promise<void> {
  await Promise.all([guest.makeFolder(WORK_DIR), inBatches(files, (file) => placeFile(guest, file))]);
}

function placeFile(guest: GuestClient, { path, pathEncoding, kind, content, mode }: PlacedFile): Promise<void> {
  const pathBytes = Buffer.from(path, pathEncoding);
  if (kind === 'folder') return guest.makeFolder(pathBytes, mode);
  if (kind === 'link') return guest.makeLink(pathBytes, content);
  return guest.writeFile(pathBytes, content, mode);
}

/**
 * Returns true if `placeFiles` sends all the files at once, with no wait for flow-control credit. The guest handles
 * frames in order, so the program can then be started without waiting to hear that they were written.
 */
export function fitInOneWindow(files: readonly PlacedFile[]): boolean {
  return files.length <= MAX_CONCURRENT_TRANSFERS && files.every(({ content }) => content.length <= WINDOW_BYTES);
}
