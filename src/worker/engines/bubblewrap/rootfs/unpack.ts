// Unpacks the layers of one image into a folder that bubblewrap can mount as the root.
import { createReadStream } from 'node:fs';
import { MB } from '../../../../core/contract/disk.js';
import { GUEST_DIR } from '../../../../core/contract/guest-dir.js';
import { HOST_PLATFORM, type ImageInArchive } from '../../layers/archive.js';
import type { TarEntry, TarReader } from '../../layers/tar.js';
import { applyLayer, emptyTree, forceFolder, type LayerEntry, type Tree, toLayerEntry } from '../../layers/tree.js';
import { CGROUP_DIR } from '../cgroups/cgroup.js';
import { SHOWN_CONTROLLERS } from '../cgroups/v1.js';
import { writeTree } from './write-tree.js';

/**
 * Mount points can't be added to a read-only root later. They must be real folders, since bubblewrap before 0.12 would
 * follow a link there while the host's files are still in its view.
 */
const MOUNT_POINTS = [
  '/tmp',
  '/home/user',
  '/dev',
  '/proc',
  GUEST_DIR,
  ...SHOWN_CONTROLLERS.map((controller) => `${CGROUP_DIR}/${controller}`),
];

/** Docker mounts or makes these files in /etc. We use links, which add nothing to the cost of starting a container. */
const ETC_LINKS = {
  hosts: `${GUEST_DIR}/etc/hosts`,
  'resolv.conf': `${GUEST_DIR}/etc/resolv.conf`,
  mtab: '/proc/mounts',
};

const SHORT_DIGEST_CHARACTERS = 'sha256:'.length + 12;

function toLayer(entries: readonly TarEntry[]): LayerEntry[] {
  return entries.map(({ header, content }) => toLayerEntry(header, content?.path));
}

export async function unpackImage(
  { platform, layers }: ImageInArchive,
  reader: TarReader,
  path: string,
  signal?: AbortSignal,
): Promise<void> {
  if (platform !== HOST_PLATFORM) {
    throw new Error(`it has an image for ${platform}, and this host is ${HOST_PLATFORM}`);
  }
  const tree = emptyTree();
  for (const layer of layers) {
    const { entries, digest } = await reader.read(createReadStream(layer.path, { highWaterMark: MB }));
    if (digest !== layer.digest) {
      throw new Error(`its layer ${layer.digest.slice(0, SHORT_DIGEST_CHARACTERS)} does not match its digest`);
    }
    await applyLayer(tree, toLayer(entries));
  }
  await writeRoot(tree, path, signal);
}

/** Unpacks a tar archive that has all of an image's files, and no layers. */
export async function unpackFiles(
  archive: AsyncIterable<Buffer>,
  reader: TarReader,
  path: string,
  signal?: AbortSignal,
): Promise<void> {
  const tree = emptyTree();
  await applyLayer(tree, toLayer((await reader.read(archive)).entries));
  await writeRoot(tree, path, signal);
}

async function writeRoot(tree: Tree, path: string, signal: AbortSignal | undefined): Promise<void> {
  for (const folder of MOUNT_POINTS) forceFolder(tree, folder);
  const etc = forceFolder(tree, '/etc');
  for (const [name, target] of Object.entries(ETC_LINKS)) etc.entries.set(name, { kind: 'link', target });
  await writeTree(tree.root, path, signal);
}
