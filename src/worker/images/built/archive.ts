// Makes the tar archive from which an engine gets a built image. A caller decided what is in the image, and the engine
// unpacks the archive on the host. So it is written here, from files in memory, and never passed on from anywhere:
//
// - Every entry lies in a real folder that comes before it, so unpacking follows no link.
// - It has only folders, files and links: no device, no xattr, and nothing that is setuid.
// - Each path at which an engine mounts anything is a real folder, or absent.
//
// The files are in it twice: at the top for containers with no root, and as the copy that a writable system starts
// from. Most of the copy's are hard links, which take no room.
import { once } from 'node:events';
import { PassThrough, type Readable } from 'node:stream';
import { type Header, type Pack, pack } from 'tar-stream';
import { exactTarMode } from '../../../core/archives/tar-mode.js';
import { MB } from '../../../core/contract/disk.js';
import { GUEST_DIR, SYSTEM_COPY_DIR } from '../../../core/contract/guest-dir.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SANDBOX_HOME, SandboxError } from '../../../core/contract/sandbox.js';
import { forEachInTurns } from '../../../core/system/long-loop.js';
import { readBlocks, type StoredContent, withHoles } from '../../../core/trees/file-content.js';
import type { TreeReader } from '../../../core/trees/reader.js';
import type { Block } from '../../../core/trees/records.js';
import { ROOT_HOST_UID, UID } from '../../engines/hardening.js';
import { forceFolder, TREE_LIMITS, WHITEOUT_PREFIX } from '../../engines/layers/tree.js';
import { EntryCounter, type ImageFolder, type ImageNode, walk } from './files.js';

const EMPTY_MOUNT_POINTS = ['/dev', '/proc', '/sys', '/tmp', GUEST_DIR];
const ENGINE_FILES_IN_ETC = ['hosts', 'hostname', 'resolv.conf', 'mtab'];
/** Docker reads these on the host, as it starts a container. */
const ACCOUNT_FILES_IN_ETC = ['passwd', 'group'];
const MAX_ACCOUNT_FILE_BYTES = MB;
const DISK_BLOCK_BYTES = 4096;
const MAX_PATH_BYTES = TREE_LIMITS.pathBytes - SYSTEM_COPY_DIR.length;
const OUTPUT_BUFFER_BYTES = MB;

interface ArchiveEntry {
  header: Partial<Header> & { name: string };
  content?: StoredContent;
}

/** Makes room for the engine's mounts. Returns how much disk the image takes, and throws if it can't be an image. */
export async function prepareImageFiles(root: ImageFolder, maxMb: number = Infinity): Promise<number> {
  for (const path of [...EMPTY_MOUNT_POINTS, SYSTEM_COPY_DIR, '/.dockerenv']) root.entries.delete(path.slice(1));
  for (const path of [...EMPTY_MOUNT_POINTS, SANDBOX_HOME]) forceFolder({ root }, path);
  const etc = forceFolder({ root }, '/etc');
  for (const name of ENGINE_FILES_IN_ETC) etc.entries.delete(name);
  for (const name of ACCOUNT_FILES_IN_ETC) {
    const node = etc.entries.get(name);
    if (!node || (node.kind === 'file' && node.content.sizeBytes <= MAX_ACCOUNT_FILE_BYTES)) continue;
    throw new SandboxError('invalid', `/etc/${name} must be a plain file of at most ${MAX_ACCOUNT_FILE_BYTES} bytes.`);
  }

  const counter = new EntryCounter();
  await forEachInTurns(walk(root, ''), ([path, node]) => {
    counter.add(path, node.kind === 'link' ? node.target : '');
    const reason = whyUnusable(path, node);
    if (reason) throw new SandboxError('invalid', `${quoteForMessage(path)} ${reason}. Remove it in a step.`);
  });
  let bytes = 0;
  await forEachInTurns(entriesOf(root), ({ header }) => {
    if (header.type !== 'link') bytes += Math.ceil((header.size || 1) / DISK_BLOCK_BYTES) * DISK_BLOCK_BYTES;
  });
  if (bytes <= maxMb * MB) return bytes;
  throw new SandboxError(
    'no_space',
    `The image takes ${Math.ceil(bytes / MB)} MiB, and may take ${maxMb} (builds.imageMb). Holes in files count too.`,
  );
}

function whyUnusable(path: string, node: ImageNode): string | undefined {
  const names = path.split('/');
  const name = names.at(-1) ?? '';
  if (name.startsWith(WHITEOUT_PREFIX)) return 'has a name that an engine would take for the removal of a file';
  if (names.length >= TREE_LIMITS.depth) return 'lies too deep';
  if (Buffer.byteLength(path) > MAX_PATH_BYTES || Buffer.byteLength(name) > TREE_LIMITS.nameBytes) return 'is too long';
  if (node.kind !== 'link') return undefined;
  const isLongName = (part: string): boolean => Buffer.byteLength(part) > TREE_LIMITS.nameBytes;
  const isTooLong = Buffer.byteLength(node.target) > MAX_PATH_BYTES || node.target.split('/').some(isLongName);
  return node.target === '' || isTooLong ? 'is a link to a path that cannot exist' : undefined;
}

/** A build has one user, so whatever that user could read or run, the template's programs must be able to. */
function publicModeOf(mode: number): number {
  return mode | 0o444 | (mode & 0o100 ? 0o111 : 0);
}

function* entriesOf(root: ImageFolder): Generator<ArchiveEntry> {
  /** These have the name under which each file was written, with its own mode or with the public one. */
  const written = { own: new Map<ImageNode, string>(), public: new Map<ImageNode, string>() };
  for (const top of ['', SYSTEM_COPY_DIR]) {
    const owner = top ? { uid: ROOT_HOST_UID, gid: UID } : { uid: 0, gid: 0 };
    for (const [path, node] of walk(root, top)) {
      const name = path.slice(1);
      if (node.kind === 'link') {
        yield { header: { ...owner, name, type: 'symlink', linkname: node.target, mode: 0o777, mtime: new Date(0) } };
      } else if (node.kind === 'folder') {
        // The copy is in the group of every container, so its top is closed to all but its owner.
        const mode = top ? (path === top ? 0o700 : node.mode) : 0o755;
        if (name) yield { header: { ...owner, name, type: 'directory', mode, mtime: node.mtime } };
      } else {
        const mode = top ? node.mode : publicModeOf(node.mode);
        const hasOwnMode = mode === node.mode;
        const fileOwner = hasOwnMode ? { uid: ROOT_HOST_UID, gid: UID } : owner;
        const header = { ...fileOwner, name, mode: exactTarMode(mode), mtime: node.mtime };
        const names = hasOwnMode ? written.own : written.public;
        const linkname = names.get(node);
        names.set(node, linkname ?? name);
        if (linkname) yield { header: { ...header, type: 'link', linkname } };
        else yield { header: { ...header, type: 'file', size: Number(node.content.sizeBytes) }, content: node.content };
      }
    }
  }
}

async function blocksOf(root: ImageFolder): Promise<Block[]> {
  const blocks: Block[] = [];
  await forEachInTurns(entriesOf(root), ({ content }) => {
    for (const block of content?.blocks ?? []) blocks.push(block);
  });
  return blocks;
}

/** The files must have been through `prepareImageFiles`. */
export function archiveOf(root: ImageFolder, reader: TreeReader): Readable {
  const archive = pack();
  const output = new PassThrough({ highWaterMark: OUTPUT_BUFFER_BYTES });
  const fail = (error: Error): void => void output.destroy(error);
  archive.on('error', fail).pipe(output as never);
  output.on('error', () => {}).on('close', () => archive.destroy());
  writeEntries(archive, output, root, reader).then(() => archive.finalize(), fail);
  return output;
}

async function writeEntries(archive: Pack, output: PassThrough, root: ImageFolder, reader: TreeReader): Promise<void> {
  const contents = readBlocks(reader, await blocksOf(root));
  await forEachInTurns(entriesOf(root), async ({ header, content }) => {
    // The library waits for its reader only while it writes a file's bytes.
    if (output.writableNeedDrain) await once(output, 'drain');
    await new Promise<void>((resolve, reject) => {
      const sink = archive.entry(header, (error) => (error ? reject(error) : resolve())).on('error', reject);
      const writeContent = async (): Promise<void> => {
        for await (const chunk of content ? withHoles(content, contents) : []) {
          if (!sink.write(chunk)) await new Promise((onDrain) => sink.once('drain', () => onDrain(undefined)));
        }
        sink.end(undefined);
      };
      if (content) writeContent().catch(reject);
    });
  });
}
