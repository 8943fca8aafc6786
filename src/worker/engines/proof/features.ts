// Works out a runtime's features from what was observed in one of its containers.
import type { RuntimeFeatures } from '../engine.js';
import type { WritableFolder } from '../hardening.js';
import type { Observations } from './observe.js';
import { isOnOurKernel } from './vm.js';

/** A CPU clock that is measured moves by about a microsecond at a time, and one that is sampled by a whole tick. */
const MIN_SAMPLED_CPU_STEP_US = 1000;

export function detectFeatures(observed: Observations): Omit<RuntimeFeatures, 'canResize'> {
  const { facts, memoryOverrun } = observed;
  return {
    ownKernel: observed.profile.ownKernel && hasOwnKernel(observed),
    survivesOom: memoryOverrun !== 'container killed',
    appliesSeccomp: facts.get('unshareAllowed') === 0,
    shieldsGuest: facts.get('guestOpened') === 0,
    boundsInodes: isEveryFolderBounded(observed, 'inodes', ({ inodes }) => inodes),
    keepsCounters: Boolean(observed.forksRefused),
    measuresCpu: (facts.get('cpuStepUs') ?? Infinity) < MIN_SAMPLED_CPU_STEP_US,
  };
}

/**
 * Returns whether the kernel inside the container has another version than the host's. If either version is unknown,
 * the kernel counts as the host's, which must pass stricter checks.
 */
export function hasOwnKernel({ facts, profile, vm }: Observations): boolean {
  // The host may well run the same release as its VMs.
  if (profile.vm) return vm !== undefined && isOnOurKernel(vm);
  const [, major, minor, patch = 0] = /^(\d+)\.(\d+)(?:\.(\d+))?/.exec(profile.kernel) ?? [];
  const innerVersion = ['kernelMajor', 'kernelMinor', 'kernelPatch'].map((name) => facts.get(name));
  if (major === undefined || innerVersion.includes(undefined)) return false;
  const hostVersion = [major, minor, patch].map(Number);
  return innerVersion.join() !== hostVersion.join();
}

/** A file system with no cap reports a capacity of 0, so that value does not pass. */
export function isEveryFolderBounded(
  { facts, folders }: Observations,
  unit: 'bytes' | 'inodes',
  maxOf: (folder: WritableFolder) => number,
): boolean {
  return folders.every((folder) => {
    const capacity = facts.get(`${unit}:${folder.path}`) ?? 0;
    return capacity > 0 && capacity <= maxOf(folder);
  });
}
