// Holds a built image's files in memory, without their content, and turns them into a tree's records and back.
// A guest may have written the records, so each entry must lie directly in a real folder, and no link is followed.
import { isUtf8 } from 'node:buffer';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { isInside } from '../../../core/policy/mounts.js';
import { DamagedTreeError } from '../../../core/trees/errors.js';
import type { StoredContent } from '../../../core/trees/file-content.js';
import { allFilesOf, type ImageTree } from '../../../core/trees/image.js';
import type { TreeReader } from '../../../core/trees/reader.js';
import {
  type Block,
  type Entry,
  encodeBlock,
  encodeEntry,
  fromRecordText,
  isWhiteout,
  parseBlock,
  parseEntry,
  parseEntryPath,
  RecordType,
  type TreeRecord,
  toRecordText,
  typeOf,
} from '../../../core/trees/records.js';
import { type Footprint, type Tree, toWholePages } from '../../../core/trees/tree.js';
import { checkedBlock } from '../../../core/trees/volume-files.js';
import { emptyFolder, type FolderNode, modeForRoot, type TreeNode } from '../../engines/layers/tree.js';

export type ImageFolder = FolderNode<StoredContent>;
export type ImageNode = TreeNode<StoredContent>;

export const MAX_IMAGE_ENTRIES = 500_000;
/** This bounds all paths and links' targets together. */
export const MAX_IMAGE_NAME_CHARACTERS = 64_000_000;
const NS_PER_MS = 1_000_000n;
/** A tar archive can hold no later time than this, which is in the year 2242. */
const MAX_TIME_MS = 8 ** 11 * 1000 - 1000;
const LINK_MODE = 0o777;

/** Yields the node and all that is in it, each folder before its entries. */
export function* walk(node: ImageNode, path: string): Generator<[path: string, node: ImageNode]> {
  const stack: [string, ImageNode][] = [[path, node]];
  for (let next = stack.pop(); next; next = stack.pop()) {
    yield next;
    const [parent, folder] = next;
    if (folder.kind !== 'folder') continue;
    for (const [name, child] of [...folder.entries].reverse()) stack.push([`${parent}/${name}`, child]);
  }
}

/** The top folder's path is empty. This returns 'blocked' if a file or a link is in the way. */
export function nodeAt(root: ImageFolder, path: string): ImageNode | 'blocked' | undefined {
  let node: ImageNode | undefined = root;
  for (const name of path.split('/').slice(1)) {
    if (node.kind !== 'folder') return 'blocked';
    node = node.entries.get(name);
    if (!node) return undefined;
  }
  return node;
}

/** A file with several names counts once. */
export function footprintOfFolder(folder: ImageFolder): Footprint {
  const files = new Set<StoredContent>();
  let entries = 0;
  for (const [, node] of walk(folder, '')) {
    entries++;
    if (node.kind === 'file') files.add(node.content);
  }
  return { entries, bytes: [...files].reduce((sum, { sizeBytes }) => sum + toWholePages(Number(sizeBytes)), 0) };
}

export function* recordsOfFolder(folder: ImageFolder, folderPath: string): Generator<TreeRecord> {
  const firstPaths = new Map<ImageNode, string>();
  for (const [text, node] of walk(folder, folderPath)) {
    const path = toRecordText(text);
    const timeNs = node.kind === 'link' ? 0n : BigInt(node.mtime.getTime()) * NS_PER_MS;
    const mode = node.kind === 'link' ? LINK_MODE : node.mode;
    const entry = { path, mode, sizeBytes: 0n, modifiedNs: timeNs, accessedNs: timeNs, target: '' };
    const firstPath = firstPaths.get(node);
    if (node.kind === 'folder') {
      yield encodeEntry({ ...entry, kind: 'folder' });
    } else if (node.kind === 'link') {
      yield encodeEntry({ ...entry, kind: 'symlink', target: toRecordText(node.target) });
    } else if (firstPath !== undefined) {
      yield encodeEntry({ ...entry, kind: 'hard link', target: firstPath });
    } else {
      firstPaths.set(node, path);
      yield encodeEntry({ ...entry, kind: 'file', sizeBytes: node.content.sizeBytes });
      for (const block of node.content.blocks) yield encodeBlock(block);
    }
  }
}

export async function loadImageFiles(reader: TreeReader, tree: ImageTree): Promise<ImageFolder> {
  const root = emptyFolder<StoredContent>();
  await applyTree(root, reader, allFilesOf(tree));
  return root;
}

/** Lays a tree over the files. What it has in /tmp is left out, as are pipes and xattrs. */
export async function applyTree(root: ImageFolder, reader: TreeReader, tree: Tree): Promise<void> {
  let file: { kind: 'file'; blocks: Block[]; sizeBytes: bigint } | undefined;
  const counter = new EntryCounter();
  for await (const records of reader.index(tree)) {
    for (const record of records) {
      const type = typeOf(record);
      if (type === RecordType.block && file) file.blocks.push(checkedBlock(parseBlock(record), file));
      if (type !== RecordType.entry) continue;
      file = undefined;
      const path = textOf(parseEntryPath(record));
      const entry = isWhiteout(record) ? undefined : parseEntry(record);
      counter.add(path, entry?.target);
      if (path === '' || path === '/' || path === '/tmp' || isInside(path, '/tmp')) continue;
      const { folder, name } = placeOf(root, path);
      if (entry?.kind === 'file') file = { kind: 'file', blocks: [], sizeBytes: entry.sizeBytes };
      const node = entry && toNode(root, entry, folder.entries.get(name), file);
      if (node) folder.entries.set(name, node);
      else folder.entries.delete(name);
    }
  }
}

/** An image's entries are kept in the worker's memory, so this throws when they become too many. */
export class EntryCounter {
  private entries = 0;
  private characters = 0;

  add(path: string, target: string = ''): void {
    this.entries++;
    this.characters += path.length + target.length;
    if (this.entries <= MAX_IMAGE_ENTRIES && this.characters <= MAX_IMAGE_NAME_CHARACTERS) return;
    throw new SandboxError(
      'no_space',
      `An image may have ${MAX_IMAGE_ENTRIES} files and folders, and their paths ${MAX_IMAGE_NAME_CHARACTERS} characters in all.`,
    );
  }
}

function textOf(recordText: string): string {
  const text = fromRecordText(recordText);
  if (isUtf8(Buffer.from(recordText, 'latin1'))) return text;
  throw new SandboxError('invalid', `The name ${quoteForMessage(text)} is not UTF-8, as all in an image must be.`);
}

function placeOf(root: ImageFolder, path: string): { folder: ImageFolder; name: string } {
  const slash = path.lastIndexOf('/');
  const folder = path.startsWith('/') ? nodeAt(root, path.slice(0, slash)) : undefined;
  const name = path.slice(slash + 1);
  if (typeof folder !== 'object' || folder.kind !== 'folder' || /^\.{0,2}$/.test(name)) {
    throw new DamagedTreeError('an entry is in no folder');
  }
  return { folder, name };
}

function toNode(
  root: ImageFolder,
  entry: Entry,
  existing: ImageNode | undefined,
  content: StoredContent | undefined,
): ImageNode | undefined {
  const mode = modeForRoot(entry);
  const mtime = new Date(Math.max(0, Math.min(MAX_TIME_MS, Number(entry.modifiedNs / NS_PER_MS))));
  if (content) return { kind: 'file', mode, mtime, content };
  if (entry.kind === 'symlink') return { kind: 'link', target: textOf(entry.target) };
  if (entry.kind === 'folder') {
    return { kind: 'folder', mode, mtime, entries: existing?.kind === 'folder' ? existing.entries : new Map() };
  }
  if (entry.kind !== 'hard link') return undefined;
  // The other name may be a pipe's, which was left out.
  const target = nodeAt(root, textOf(entry.target));
  if (target === 'blocked' || target?.kind === 'folder') throw new DamagedTreeError('a hard link leads to no file');
  return target;
}
