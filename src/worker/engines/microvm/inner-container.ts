// Describes the container in a VM. It is the bubblewrap engine's, made by the same code on the VM's kernel.
import { GUEST_DIR } from '../../../core/contract/guest-dir.js';
import { SYSTEM_ROOT } from '../../../core/contract/sandbox.js';
import { type Mount, MS, PROC_READ_ONLY } from '../bubblewrap/arguments.js';
import { createCgroupHandle, V2_MOUNTS } from '../bubblewrap/cgroups/v2.js';
import { containerRecipe, encodeSpawnRequest, encodeWrites, fromHostRoot } from '../bubblewrap/spawn-request.js';
import type { ContainerSize } from '../engine.js';
import { ROOT_HOST_UID, UID, writableFolders } from '../hardening.js';
import type { MicroVmHost } from './host-check.js';
import type { InnerLimits } from './init-client.js';

export const INNER_NAME = 'container';
/** The parent is CGROUPS_FOLDER of src/guest/native/vm/devices.h. */
const CGROUP_FOLDER = `/cgroup/${INNER_NAME}`;
const CGROUP = createCgroupHandle(CGROUP_FOLDER);
/** This is CHANGES_FD of src/guest/native/root.h. No path leads to the tmpfs of a writable system. */
const CHANGES_FD = 9;

export const BOOT_ID_PATH = '/proc/sys/kernel/random/boot_id';
/** The kernel's own boot id would be the same in all the VMs that start from one state. */
const BOOT_ID_MOUNT: Mount = [`${GUEST_DIR}/boot_id`, BOOT_ID_PATH, '', MS.BIND, ''];

/** A container is made with these limits, whatever its own will be, so that one saved state serves many sizes. */
const FIRST_SIZE: ContainerSize = { memoryMb: 128, cpus: 1, pids: 16, diskMb: 1 };

export function innerSpawnRequest({ profile, filter }: MicroVmHost, folders: readonly string[]): Buffer {
  const kernel = {
    profile,
    filter,
    cgroups: { mounts: V2_MOUNTS },
    procPaths: [...PROC_READ_ONLY, '/proc/keys'],
    furtherMounts: [BOOT_ID_MOUNT],
  };
  const recipe = containerRecipe(kernel, { ...FIRST_SIZE, folders }, false);
  return encodeSpawnRequest(INNER_NAME, profile.hasRoot ? ROOT_HOST_UID : UID, CGROUP, recipe);
}

export function innerLimitsOf({ profile }: MicroVmHost, size: ContainerSize): InnerLimits {
  const ownMounts = writableFolders(size, profile).filter(({ isShared }) => !isShared);
  return {
    processesFile: fromHostRoot(`${CGROUP_FOLDER}/cgroup.procs`),
    cgroupWrites: encodeWrites(CGROUP.limitWrites(size, false)),
    mounts: ownMounts.map(({ path, sizeBytes, inodes }) => ({
      path: path === SYSTEM_ROOT ? `fd/${CHANGES_FD}` : `root${path}`,
      sizeBytes,
      inodes,
    })),
  };
}
