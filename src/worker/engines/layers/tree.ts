// Holds an image's file tree in memory. Layers are merged here and not on the disk, so a link or a name in a layer can
// lead only to another node of this tree. Every name in the tree is one plain part of a path.
import type { Header } from 'tar-stream';
import { forEachInTurns } from '../../../core/system/long-loop.js';
import { ImageRejectedError } from '../engine.js';
import { ROOT_HOST_UID, UID } from '../hardening.js';

export const TREE_LIMITS = { folders: 500_000, depth: 256, pathBytes: 3000, nameBytes: 255, links: 40 };
/** Following a link takes time in proportion to its target, and every entry can lie behind the same long ones. */
const MAX_FOLLOWED_CHARACTERS = 16_000_000;
const MAX_QUOTED_CHARACTERS = 200;

/** An entry named .wh.NAME is a whiteout: it hides NAME in the layers below. */
export const WHITEOUT_PREFIX = '.wh.';
/** This whiteout hides all that the layers below have in its folder. */
const OPAQUE_WHITEOUT = '.wh..wh..opq';

const READ = 0o4;
const EXECUTE = 0o1;
const OWNER_WRITE = 0o200;
const OWNER_ALL = 0o700;

/** `Content` says where a file's bytes are. By default it is a path on the disk. */
export type TreeNode<Content = string> = FolderNode<Content> | FileNode<Content> | LinkNode;

interface Ownership {
  /** The node is a part of a writable system, so it must belong to the user of containers with root. */
  isForRoot?: boolean;
}

export interface FolderNode<Content = string> extends Ownership {
  kind: 'folder';
  mode: number;
  mtime: Date;
  entries: Map<string, TreeNode<Content>>;
}

/** Hard links share one node, under several names. */
export interface FileNode<Content = string> extends Ownership {
  kind: 'file';
  mode: number;
  mtime: Date;
  content: Content;
}

export interface LinkNode extends Ownership {
  kind: 'link';
  target: string;
}

export interface Tree<Content = string> {
  root: FolderNode<Content>;
  /** This counts the folders that had no entry of their own. One short entry can imply hundreds. */
  impliedFolders: number;
  /** This adds up the targets of all the links that have been followed. */
  followedCharacters: number;
}

interface EntryAttributes {
  path: string;
  mode: number;
  uid: number;
  gid: number;
  mtime: Date;
}

export type LayerEntry<Content = string> = EntryAttributes &
  (
    | { kind: 'folder' }
    | { kind: 'file'; content: Content }
    | { kind: 'link' | 'hard link'; target: string }
    /** A special entry is a device or a pipe, and is left out. */
    | { kind: 'special' }
  );

export function emptyTree<Content = string>(): Tree<Content> {
  return { root: emptyFolder(), impliedFolders: 0, followedCharacters: 0 };
}

export function emptyFolder<Content>(): FolderNode<Content> {
  return { kind: 'folder', mode: 0o755, mtime: new Date(0), entries: new Map() };
}

/** Only a regular file has `content`. */
export function toLayerEntry<Content>(header: Header, content: Content | undefined): LayerEntry<Content> {
  const { name: path, mode, uid, gid, type, linkname } = header;
  const mtime = header.mtime.getTime() >= 0 ? header.mtime : new Date(0);
  const common = { path, mode, uid, gid, mtime };
  if (content !== undefined) return { ...common, kind: 'file', content };
  if (type === 'directory') return { ...common, kind: 'folder' };
  if (type === 'symlink') return { ...common, kind: 'link', target: linkname ?? '' };
  if (type === 'link') return { ...common, kind: 'hard link', target: linkname ?? '' };
  return { ...common, kind: 'special' };
}

function rejectImage(path: string, reason: string): never {
  const quotedPath = JSON.stringify(path.slice(0, MAX_QUOTED_CHARACTERS));
  throw new ImageRejectedError(`The image cannot be unpacked: ${quotedPath} ${reason}.`);
}

function checkPath(path: string): void {
  const isTooLong =
    Buffer.byteLength(path) > TREE_LIMITS.pathBytes ||
    path.split('/').some((part) => Buffer.byteLength(part) > TREE_LIMITS.nameBytes);
  if (isTooLong) rejectImage(path, 'is too long');
  if (path.includes('\0')) rejectImage(path, 'holds a NUL');
}

function splitPath(path: string): string[] {
  checkPath(path);
  return path.split('/').filter((part) => part !== '' && part !== '.');
}

/** Splits the path of a layer's entry, which may not contain "..". The name is undefined for the root. */
function splitEntryPath(path: string): { parents: string[]; name: string | undefined } {
  const parts = splitPath(path);
  if (parts.includes('..')) rejectImage(path, 'leads out of its folder');
  return { parents: parts.slice(0, -1), name: parts.at(-1) };
}

/** Returns the three permission bits that the image gives to `UID`. */
function permissionsOf({ mode, uid, gid }: EntryAttributes): number {
  if (uid === UID) return (mode >> 6) & 0o7;
  if (gid === UID) return (mode >> 3) & 0o7;
  return mode & 0o7;
}

/**
 * On the disk every file will have one owner, so its mode gives all users just what the image gave to `UID`.
 * Setuid is dropped with the other bits, because here it would make anyone on the host the worker's user.
 */
function modeOnDisk(entry: LayerEntry<unknown>): number {
  const permissions = permissionsOf(entry) & (READ | EXECUTE);
  const forAllUsers = permissions * 0o111;
  if (entry.kind === 'folder') return permissions & EXECUTE ? OWNER_ALL | forAllUsers : 0;
  if (permissions === 0) return 0;
  // The owner's write bit stays, because programs copy files with their modes, and expect to write to the copies.
  return forAllUsers | (entry.mode & OWNER_WRITE);
}

/** A writable system's files keep their modes, as far as is safe on the host: no setuid, and only the owner may write. */
export function modeForRoot({ kind, mode }: { kind: string; mode: number }): number {
  return (mode & 0o1755) | (kind === 'folder' ? OWNER_ALL : 0);
}

/** Follows links as the container would, and makes the folders that are missing. `path` is only for messages. */
function resolveFolder<Content>(tree: Tree<Content>, parts: readonly string[], path: string): FolderNode<Content> {
  const { root } = tree;
  let ancestors: FolderNode<Content>[] = [];
  let folder = root;
  let linksFollowed = 0;
  // This is a stack, with the next part on top.
  const remaining = parts.toReversed();
  for (let part = remaining.pop(); part !== undefined; part = remaining.pop()) {
    if (part === '..') {
      folder = ancestors.pop() ?? root;
      continue;
    }
    const node = folder.entries.get(part) ?? addImpliedFolder(tree, folder, part, path);
    if (node.kind === 'file') rejectImage(path, 'lies below a file');
    if (node.kind === 'folder') {
      ancestors.push(folder);
      if (ancestors.length > TREE_LIMITS.depth) rejectImage(path, 'lies too deep');
      folder = node;
      continue;
    }
    linksFollowed++;
    tree.followedCharacters += node.target.length;
    if (linksFollowed > TREE_LIMITS.links || tree.followedCharacters > MAX_FOLLOWED_CHARACTERS) {
      rejectImage(path, 'lies behind too many links');
    }
    if (node.target.startsWith('/')) {
      ancestors = [];
      folder = root;
    }
    remaining.push(...splitPath(node.target).reverse());
  }
  return folder;
}

function addImpliedFolder<Content>(
  tree: Tree<Content>,
  parent: FolderNode<Content>,
  name: string,
  path: string,
): FolderNode<Content> {
  tree.impliedFolders++;
  if (tree.impliedFolders > TREE_LIMITS.folders) rejectImage(path, 'makes too many folders');
  const folder = emptyFolder<Content>();
  parent.entries.set(name, folder);
  return folder;
}

/** No link is followed: if this layer turns a link into a folder, the link's old target must not be hidden. */
function applyWhiteout(root: FolderNode<unknown>, parents: readonly string[], whiteout: string): void {
  let folder = root;
  for (const part of parents) {
    const node = folder.entries.get(part);
    if (node?.kind !== 'folder') return;
    folder = node;
  }
  if (whiteout === OPAQUE_WHITEOUT) folder.entries.clear();
  else folder.entries.delete(whiteout.slice(WHITEOUT_PREFIX.length));
}

/** `existing` is the node that has the entry's path now. Returns undefined for an entry that is left out. */
function toNode<Content>(
  tree: Tree<Content>,
  entry: LayerEntry<Content>,
  existing: TreeNode<Content> | undefined,
): TreeNode<Content> | undefined {
  const { mtime, path } = entry;
  const isForRoot = entry.uid === ROOT_HOST_UID;
  const mode = isForRoot ? modeForRoot(entry) : modeOnDisk(entry);
  switch (entry.kind) {
    case 'folder': {
      const entries = existing?.kind === 'folder' ? existing.entries : new Map<string, TreeNode<Content>>();
      return { kind: 'folder', mode, mtime, entries, isForRoot };
    }
    case 'file':
      return { kind: 'file', mode, mtime, content: entry.content, isForRoot };
    case 'link':
      if (entry.target === '') rejectImage(path, 'is a link to nothing');
      checkPath(entry.target);
      return { kind: 'link', target: entry.target, isForRoot };
    case 'hard link': {
      const { parents, name = '' } = splitEntryPath(entry.target);
      const target = resolveFolder(tree, parents, path).entries.get(name);
      if (!target || target.kind === 'folder') rejectImage(path, 'is a hard link to no file of the image');
      return target;
    }
    case 'special':
      return undefined;
  }
}

export async function applyLayer<Content>(tree: Tree<Content>, layer: readonly LayerEntry<Content>[]): Promise<void> {
  // Whiteouts go first, because one hides only what is in the layers below, wherever it stands in its own layer.
  await forEachInTurns(layer, ({ path }) => {
    const { parents, name } = splitEntryPath(path);
    if (name?.startsWith(WHITEOUT_PREFIX)) applyWhiteout(tree.root, parents, name);
  });
  await forEachInTurns(layer, (entry) => {
    const { parents, name } = splitEntryPath(entry.path);
    if (name === undefined || name.startsWith(WHITEOUT_PREFIX)) return;
    const { entries } = resolveFolder(tree, parents, entry.path);
    const node = toNode(tree, entry, entries.get(name));
    if (node) entries.set(name, node);
    else entries.delete(name);
  });
}

/** Makes every part of the path a real folder that anyone may enter, whatever the image had there. */
export function forceFolder<Content>({ root }: Pick<Tree<Content>, 'root'>, path: string): FolderNode<Content> {
  let folder = root;
  for (const part of splitPath(path)) {
    const existing = folder.entries.get(part);
    const child = existing?.kind === 'folder' && existing.mode !== 0 ? existing : emptyFolder<Content>();
    folder.entries.set(part, child);
    folder = child;
  }
  return folder;
}
