// Lists the kinds of container that Docker may be able to make on a host. The proof of isolation finds which it can.
import type { EngineProfile } from '../engine.js';

/** `docker info` shows this when the operator has given the daemon no seccomp profile of their own. */
const STOCK_SECCOMP_OPTION = /^name=seccomp,profile=(default|builtin|unconfined)$/;
/** A daemon that remaps user ids, or is rootless, has only 65,536 of them to give. */
const REMAPPED_IDS_OPTION = /^name=(userns|rootless)\b/;
/** The daemon loads this profile when it starts, and gives it to each container that names no other. */
const DOCKER_APPARMOR_PROFILE = 'docker-default';
/**
 * The daemon's own limits are unknown, so containers with root are given these. They are within the kernel's defaults
 * for a host with 1 GiB of memory, so a daemon need not raise its own for them.
 */
const SHARED_LIMITS = { pendingSignals: 3200, messageQueueBytes: 819_200 };

/** A container with a user of its own needs our seccomp profile, which must not replace one that the operator chose. */
export function allowancesForDaemon(securityOptions: readonly string[]): EngineProfile['allowances'] {
  const hasStockProfile = securityOptions.some((option) => STOCK_SECCOMP_OPTION.test(option));
  const isRemapped = securityOptions.some((option) => REMAPPED_IDS_OPTION.test(option));
  return hasStockProfile && !isRemapped ? 'own user' : undefined;
}

/** Returns the profiles to try, best first. */
export function launcherProfiles(host: EngineProfile, hasAppArmor: boolean): EngineProfile[] {
  const sharedUser = { ...host, allowances: undefined };
  // A container with a kernel of its own can't be resized, since `nproc` is fixed when the container is made.
  const ownKernel = { ...sharedUser, ownKernel: true, canResize: false };
  const ownKernels = [{ ...ownKernel, sharesFolders: true }, ownKernel];
  if (!host.allowances) return [sharedUser, ...ownKernels];
  if (!hasAppArmor) return [{ ...host, sharesFolders: true }, host, ...ownKernels, sharedUser];
  // Docker's profile forbids the mounts that share folders, and from AppArmor 4, as on Debian 13, a user namespace
  // too. So these choices enter that profile only after `confine` has done its work.
  const deferred = { ...host, deferredAppArmor: DOCKER_APPARMOR_PROFILE };
  return [{ ...deferred, sharesFolders: true }, host, deferred, ...ownKernels, sharedUser];
}

/** A writable system needs what shared folders do, which is a user namespace that may mount, on the host's kernel. */
export function profileWithRoot(profile: EngineProfile): EngineProfile | undefined {
  if (!profile.sharesFolders || profile.allowances !== 'own user') return undefined;
  return { ...profile, hasRoot: true, allowances: 'own share', sharedLimits: SHARED_LIMITS };
}
