// Encodes what the worker asks of a spawner. src/guest/native/spawner/request.h describes each field.
import { encodeFields } from '../../guest-client/protocol.js';
import { includesShare, SHARE_DIVISOR } from '../allowances.js';
import type { ContainerSize, ForkServerCommand } from '../engine.js';
import { guestCommandFor, HOSTNAME, MAX_OPEN_FILES, sharedFoldersValue, UID, writableFolders } from '../hardening.js';
import { containerMounts, type Mount } from './arguments.js';
import type { Cgroup, CgroupTree, ControlWrite } from './cgroups/cgroup.js';
import type { BubblewrapHost } from './host-check.js';

/** These are the values of `enum request_kind`. */
const KINDS = { plain: 0, root: 1, forked: 2, forkServer: 3 };
/** This is FORK_ARGUMENT of src/guest/native/fork.h. */
const FORK_ARGUMENT = '--fork';

/** The worker keeps a recipe for as long as it makes containers of that kind and size. */
export interface ContainerRecipe {
  size: ContainerSize;
  /** These are the encoded fields that follow the cgroup's. */
  fields: Buffer;
}

/** This describes the kernel on which a container is made, which is the host's or a microVM's. */
export interface RecipeKernel extends Pick<BubblewrapHost, 'profile' | 'filter' | 'procPaths'> {
  cgroups: Pick<CgroupTree, 'mounts'>;
  /** These are made after the mounts that every container has. */
  furtherMounts?: readonly Mount[];
}

export function containerRecipe(host: RecipeKernel, size: ContainerSize, isForked: boolean): ContainerRecipe {
  const argv = guestCommandFor(host.profile);
  const command = { cwd: '/', argv: isForked ? [...argv, FORK_ARGUMENT] : argv, env: {} };
  const plainKind = host.profile.hasRoot ? KINDS.root : KINDS.plain;
  return recipeOf(host, size, isForked ? KINDS.forked : plainKind, command, host.filter);
}

export function forkServerRecipe(
  host: BubblewrapHost,
  size: ContainerSize,
  command: ForkServerCommand,
): ContainerRecipe {
  return recipeOf(host, size, KINDS.forkServer, command, host.forkServerFilter);
}

function recipeOf(
  { profile, cgroups, procPaths, furtherMounts = [] }: RecipeKernel,
  size: ContainerSize,
  kind: number,
  { cwd, argv, env, stackMb = 0 }: ForkServerCommand,
  filter: Buffer,
): ContainerRecipe {
  const folders = writableFolders(size, profile);
  const fields = encodeFields(
    kind,
    profile.hasRoot ? 0 : UID,
    HOSTNAME,
    [...containerMounts(folders, cgroups, procPaths), ...furtherMounts].flat().map(String),
    sharedFoldersValue(folders),
    MAX_OPEN_FILES,
    includesShare(profile.allowances) ? SHARE_DIVISOR : 0,
    stackMb,
    cwd,
    argv,
    Object.entries(env).map(([name, value]) => `${name}=${value}`),
    filter.length,
  );
  return { size, fields: Buffer.concat([fields, filter]) };
}

/** `uid` is the container's user, as the spawner knows it. */
export function encodeSpawnRequest(
  name: string,
  uid: number,
  cgroup: Cgroup,
  { size, fields }: ContainerRecipe,
): Buffer {
  const ownFields = encodeFields(
    name,
    uid,
    cgroup.folders.map(fromHostRoot),
    encodeWrites(cgroup.limitWrites(size, true)),
    encodeWrites(cgroup.thawWrites),
    cgroup.joinFiles.map(fromHostRoot),
    fromHostRoot(cgroup.oomFile),
  );
  return Buffer.concat([encodeFields(ownFields.length + fields.length), ownFields, fields]);
}

/** The spawner's root is the image, and it reaches the cgroups through a descriptor that stands for the host's root. */
export function fromHostRoot(path: string): string {
  return `.${path}`;
}

export function encodeWrites(writes: readonly ControlWrite[]): string[] {
  return writes.flatMap(([path, value]) => [fromHostRoot(path), String(value)]);
}
