// Lists the protections of hardening.ts that the proof of isolation checks, with what to say when one does not hold.
import { HOSTNAME, MAX_OPEN_FILES, UID } from '../hardening.js';
import {
  areFoldersBounded,
  areProcessesLimited,
  areSettingsClosedToRoot,
  canDetectOom,
  hasFeatureOrOwnKernel,
  hasOnlyItsCapabilities,
  hasOnlyOurFolders,
  isCpuLimited,
  keepsAllowancesApart,
  runsAsItsUser,
  sharesAsAsked,
  writableMounts,
} from './checks.js';
import { hasOwnKernel } from './features.js';
import type { Observations } from './observe.js';
import { hasFreshStart, hasOnlyOurDevices, isHypervisorConfined, type VmObservations } from './vm.js';

export interface Protection {
  name: string;
  /** This completes "Isolation could not be proved: …" when the protection does not hold. */
  failure: string;
  /** This takes its place for a container with root, where it would mislead. */
  failureWithRoot?: string;
  remedy: string;
  /** Only a container in a VM has this protection. */
  isForVm?: true;
  holds(observed: Observations): boolean;
}

const ALTERED_OPTIONS_REMEDY = 'Look for a socket proxy, plugin or runtime that changes the options of containers.';

const ALTERED_VM_REMEDY = 'Look for a wrapper around bwrap, and run: fumehood images build --fresh';

function forVm(check: (observed: VmObservations) => boolean): Pick<Protection, 'isForVm' | 'holds'> {
  return { isForVm: true, holds: ({ profile, vm }) => !profile.vm || (vm !== undefined && check(vm)) };
}

export const PROTECTIONS: readonly Protection[] = [
  {
    name: 'kernel',
    failure: "limits that need a kernel of their own are set on the host's",
    remedy: 'Check that the runtime still names the same program in daemon.json.',
    holds: (observed) => !observed.profile.ownKernel || hasOwnKernel(observed),
  },
  {
    name: 'user',
    failure: `programs do not run as user ${UID}`,
    failureWithRoot: 'programs are not the root of a user namespace of their own',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: runsAsItsUser,
  },
  {
    name: 'capabilities',
    failure: 'programs can hold capabilities',
    failureWithRoot: 'programs have other capabilities than CAP_DAC_OVERRIDE',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: hasOnlyItsCapabilities,
  },
  {
    name: 'no new privileges',
    failure: 'programs can gain privileges',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: ({ facts }) => facts.get('noNewPrivileges') === 1,
  },
  {
    name: 'seccomp',
    failure: "the engine's seccomp profile is not applied",
    remedy: "Restore the daemon's default profile.",
    // The engine's profile guards the host's kernel, which a program on a kernel of its own never calls.
    holds: (observed) => hasFeatureOrOwnKernel(observed, 'appliesSeccomp'),
  },
  {
    name: 'deferred profile',
    failure: "programs run outside Docker's AppArmor profile",
    remedy: 'Check that aa-status lists docker-default in enforce mode.',
    holds: ({ profile, appArmorLabel }) =>
      !profile.deferredAppArmor || appArmorLabel.trim() === `${profile.deferredAppArmor} (enforce)`,
  },
  {
    name: 'user namespaces',
    failure: 'programs can make a user namespace',
    remedy: 'Use a runtime that honours seccomp filters.',
    holds: ({ facts }) => facts.get('userNamespaceMade') === 0,
  },
  {
    name: 'mounts',
    failure: 'programs can call mount',
    remedy: 'Use a runtime that honours seccomp filters.',
    holds: ({ facts }) => facts.get('mountRefused') === 1,
  },
  {
    name: 'threads',
    failure: 'the C library cannot start a thread',
    remedy:
      'Use a seccomp profile that answers clone3 with ENOSYS. For gVisor, drop --oci-seccomp from its runtimeArgs.',
    holds: ({ facts }) => facts.get('clone3Absent') === 1,
  },
  {
    name: 'guest',
    failure: 'programs can tamper with the guest',
    remedy: 'Use a runtime that honours seccomp filters and non-dumpable processes.',
    holds: (observed) => hasFeatureOrOwnKernel(observed, 'shieldsGuest') && observed.facts.get('guestStarved') === 0,
  },
  {
    name: 'fixed limits',
    failure: 'programs can change their own limits',
    // With uid remapping, Docker mounts the cgroup read-write, and only its files' owner protects them.
    remedy: `Check that the container's cgroup files do not belong to user ${UID}.`,
    holds: (observed) => observed.facts.get('limitsOpened') === 0 && areSettingsClosedToRoot(observed),
  },
  {
    name: 'network',
    failure: 'containers have a network',
    remedy: `${ALTERED_OPTIONS_REMEDY} For gVisor, add --network=none to its runtimeArgs.`,
    holds: ({ facts }) => facts.get('outwardInterfaces') === 0,
  },
  {
    name: 'localhost',
    failure: 'localhost does not resolve',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: ({ hosts }) => /\slocalhost\b/.test(hosts) && hosts.includes(HOSTNAME),
  },
  {
    name: 'read-only root',
    failure: 'the root or a folder of the host is writable',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: (observed) => writableMounts(observed).length === 0,
  },
  {
    name: 'writable folders',
    failure: 'a folder that was not asked for is writable',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: hasOnlyOurFolders,
  },
  {
    name: 'sandbox folders',
    failure: "a sandbox's folders are read-only, or do not share its home folder's space",
    failureWithRoot: 'the system cannot be changed',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: sharesAsAsked,
  },
  {
    name: 'disk',
    failure: 'a writable folder is not bounded',
    remedy: 'Use a runtime that honours the size and nr_inodes of a tmpfs.',
    holds: areFoldersBounded,
  },
  {
    name: 'memory',
    failure: 'the memory limit does not hold, or allows swap',
    remedy: 'Enable or delegate the memory cgroup controller, with swap accounting.',
    holds: ({ memoryOverrun }) =>
      memoryOverrun === 'container killed' || (memoryOverrun.signal === 'SIGKILL' && !memoryOverrun.timedOut),
  },
  {
    name: 'OOM verdict',
    failure: "the kernel's count of OOM kills cannot be read",
    remedy: "Use Linux 4.13 or later, and a runtime that mounts the container's cgroup.",
    holds: canDetectOom,
  },
  {
    name: 'processes',
    failure: 'the pids limit does not hold',
    remedy: 'Enable or delegate the pids cgroup controller.',
    holds: areProcessesLimited,
  },
  {
    name: 'CPU',
    failure: 'the CPU limit does not hold',
    remedy: 'Enable or delegate the cpu cgroup controller.',
    holds: isCpuLimited,
  },
  {
    name: 'open files',
    failure: 'open files or core dumps are not limited',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: ({ facts }) => facts.get('openFiles') === MAX_OPEN_FILES && facts.get('coreBytes') === 0,
  },
  {
    name: 'allowances',
    failure: "a container can use up the kernel's allowances for its neighbours",
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: keepsAllowancesApart,
  },
  {
    name: 'QEMU',
    failure: 'QEMU is not confined',
    remedy: `Use Linux 5.9 or later. ${ALTERED_VM_REMEDY}`,
    ...forVm(isHypervisorConfined),
  },
  {
    name: 'host limits',
    failure: "the host does not cap a VM's memory, CPU and threads",
    remedy: "Look for something that moves processes out of the worker's cgroups, or changes their limits.",
    ...forVm(({ hypervisor }) => hypervisor.isCapped),
  },
  {
    name: 'devices',
    failure: 'a VM has a device or a writable disk that was not asked for',
    remedy: ALTERED_VM_REMEDY,
    ...forVm(hasOnlyOurDevices),
  },
  {
    name: 'fresh start',
    failure: 'VMs start with the same random numbers or boot id, or with the wrong time',
    remedy: ALTERED_VM_REMEDY,
    ...forVm(hasFreshStart),
  },
];
