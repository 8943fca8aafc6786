// The proof of isolation. Docker drops a limit that the host can't enforce, with only a warning. So a worker relies on
// no protection that it asked for until it has seen that protection hold in a real container.
import { SANDBOX_FOLDERS } from '../../../core/contract/sandbox.js';
import { messageOf } from '../../../core/system/errors.js';
import { type BootedContainer, bootContainer } from '../boot.js';
import {
  type ContainerSize,
  type Engine,
  EngineError,
  type EngineProfile,
  EngineTimeoutError,
  type Launcher,
  UnsupportedHostError,
} from '../engine.js';
import { type WritableFolder, writableFolders } from '../hardening.js';
import { detectFeatures, hasOwnKernel } from './features.js';
import { type Observations, observe } from './observe.js';
import { PROTECTIONS, type Protection } from './protections.js';
import { observeVm, type VmObservations } from './vm.js';

const PROOF_SIZE: ContainerSize = { memoryMb: 48, cpus: 0.75, pids: 16, diskMb: 4 };
/** These limits are so low that each limit of `PROOF_SIZE` would fail its check, if it were still in force. */
const REDUCED_SIZE: ContainerSize = { ...PROOF_SIZE, memoryMb: 20, cpus: 0.5, pids: 8 };

/** The container ran, and the `broken` protections did not hold in it. */
export class ProofFailedError extends EngineError {
  constructor(
    readonly broken: readonly Protection[],
    readonly sawOwnKernel: boolean,
    hasRoot: boolean = false,
  ) {
    const failures = broken.map(({ failure, failureWithRoot }) => (hasRoot && failureWithRoot) || failure);
    super(`Isolation could not be proved: ${failures.join('; ')}.`);
  }
}

/** The container started, but it could not be observed to the end, or could not be removed afterwards. */
class ProofInterruptedError extends EngineError {}

/** Returns whether the proof got as far as a running guest before it failed with this error. */
function hadStarted(error: unknown): boolean {
  return error instanceof ProofFailedError || error instanceof ProofInterruptedError;
}

function findBrokenProtections(observed: Observations): Protection[] {
  return PROTECTIONS.filter(({ holds }) => !holds(observed));
}

/**
 * Checks every protection in one container, and returns the launcher with the features that were observed.
 * A worker gives it the guest's own image, so that the proof depends on no template. The container has a sandbox's
 * folders, so it has every mount and every right that an execution's has, and some more.
 */
export async function proveIsolation(
  launcher: Launcher,
  image: string,
  folders: readonly string[] = SANDBOX_FOLDERS,
): Promise<Launcher> {
  const size = { ...PROOF_SIZE, folders };
  const booted = await bootContainer(launcher, { image, ...size });
  try {
    const vm = launcher.profile.vm && (await observeVm(booted, launcher, { image, ...size }));
    const profile = await checkProtections(booted, launcher.profile, writableFolders(size, launcher.profile), vm);
    await booted.container.destroy();
    return { ...launcher, profile };
  } catch (error) {
    // A failure to remove the container must not hide the cause. The reaper removes what is left.
    await booted.container.destroy().catch(() => {});
    if (error instanceof ProofFailedError || error instanceof EngineTimeoutError) throw error;
    throw new ProofInterruptedError(messageOf(error), { cause: error });
  }
}

/** Proves the same launcher's containers with root, and returns the launcher for those. */
export async function proveRoot({ withRoot, profile }: Launcher, guestImage: string): Promise<Launcher> {
  if (withRoot) return proveIsolation(withRoot, guestImage);
  throw new UnsupportedHostError(
    profile.ownKernel
      ? `Containers of ${profile.runtime} have a kernel of their own, and can't be given root.`
      : 'This host does not let a container mount a file system in a user namespace, which root needs.',
    'See docs/root.md.',
  );
}

async function checkProtections(
  booted: BootedContainer,
  profile: EngineProfile,
  folders: readonly WritableFolder[],
  vm: VmObservations | undefined,
): Promise<EngineProfile> {
  const observed = { ...(await observe(booted, profile, PROOF_SIZE, folders)), vm };
  const broken = findBrokenProtections(observed);
  if (broken.length > 0) throw new ProofFailedError(broken, hasOwnKernel(observed), profile.hasRoot);
  const canResize = profile.canResize && (await holdsAfterResize(booted, profile, folders).catch(() => false));
  return { ...profile, ...detectFeatures(observed), canResize };
}

async function holdsAfterResize(
  booted: BootedContainer,
  profile: EngineProfile,
  folders: readonly WritableFolder[],
): Promise<boolean> {
  await booted.container.resize(REDUCED_SIZE);
  const observed = await observe(booted, profile, REDUCED_SIZE, folders);
  return findBrokenProtections(observed).length === 0;
}

/** Returns whether the launcher's containers run on the host's kernel with nothing to keep their allowances apart. */
export function sharesAllowances({ profile }: Launcher): boolean {
  return !profile.ownKernel && !profile.allowances;
}

/** Each failed attempt teaches something about the host, which can rule out launchers that have not been tried yet. */
class FailedAttempts {
  /** These launchers would keep allowances apart, but their containers did not start. */
  readonly unstartedWithAllowances: Launcher[] = [];
  /** These launchers would let a sandbox's folders share their space, but their containers did not start. */
  readonly unstartedWithSharedFolders: Launcher[] = [];
  /** This is the error to report if no launcher passes. */
  error: unknown;

  /** Whether containers have a kernel of their own is unknown until one has run. */
  private sawOwnKernel: boolean | undefined;
  private hasStartedWithAllowances = false;
  /** A broken protection names its remedy, so a later launcher's failure to start must not take its place in `error`. */
  private hasFoundBrokenProtection = false;

  record(launcher: Launcher, error: unknown): void {
    if (error instanceof ProofFailedError) this.sawOwnKernel = error.sawOwnKernel;
    if (launcher.profile.sharesFolders && !hadStarted(error)) this.unstartedWithSharedFolders.push(launcher);
    if (launcher.profile.allowances) {
      if (hadStarted(error)) this.hasStartedWithAllowances = true;
      else this.unstartedWithAllowances.push(launcher);
    }
    // A launcher for the other kind of kernel was bound to fail, so its error says nothing about the host.
    if (this.isForOtherKernel(launcher)) {
      this.error ??= error;
    } else if (error instanceof ProofFailedError || !this.hasFoundBrokenProtection) {
      this.error = error;
      this.hasFoundBrokenProtection = error instanceof ProofFailedError;
    }
  }

  rulesOut(launcher: Launcher): boolean {
    if (this.isForOtherKernel(launcher)) return true;
    // Only a host that can't even start a container with allowances of its own may let containers share them.
    return this.hasStartedWithAllowances && sharesAllowances(launcher);
  }

  private isForOtherKernel({ profile }: Launcher): boolean {
    return this.sawOwnKernel !== undefined && profile.ownKernel !== this.sawOwnKernel;
  }
}

/** Returns the first launcher that passes the proof. There is no other way to get one that runs callers' code. */
export async function firstProvedLauncher(launchers: readonly Launcher[], guestImage: string): Promise<Launcher> {
  const failures = new FailedAttempts();
  for (const launcher of launchers) {
    if (failures.rulesOut(launcher)) continue;
    try {
      const proved = await proveIsolation(launcher, guestImage);
      if (!sharesAllowances(proved)) return await retrySharedFolders(failures, proved, guestImage);
      return await retryBeforeFallback(failures, proved, guestImage);
    } catch (error) {
      // If we moved on after a timeout, one busy moment would leave the worker on a slower launcher for good.
      if (error instanceof EngineTimeoutError) throw error;
      failures.record(launcher, error);
    }
  }
  throw failures.error ?? new EngineError('The engine offers no way to start a container.');
}

/** One failed start must not leave a worker with fixed shares of space for good, so that launcher gets a second try. */
async function retrySharedFolders(failures: FailedAttempts, proved: Launcher, guestImage: string): Promise<Launcher> {
  const { ownKernel, sharesFolders } = proved.profile;
  const better = failures.unstartedWithSharedFolders.findLast(({ profile }) => profile.ownKernel === ownKernel);
  if (sharesFolders || !better) return proved;
  return proveIsolation(better, guestImage).catch(() => proved);
}

/**
 * Gives the launchers that did not start a second try before settling for `fallback`. The fallback has just shown
 * that the engine works, so a second failure to start means that the host refuses them, and not that it was down.
 */
async function retryBeforeFallback(
  failures: FailedAttempts,
  fallback: Launcher,
  guestImage: string,
): Promise<Launcher> {
  let whyNoAllowances: string | undefined;
  for (const launcher of failures.unstartedWithAllowances) {
    try {
      return await proveIsolation(launcher, guestImage);
    } catch (error) {
      // The host can start this launcher after all, which rules out every fallback that is still to be tried.
      if (hadStarted(error)) failures.record(launcher, error);
      if (hadStarted(error) || error instanceof EngineTimeoutError) throw error;
      whyNoAllowances = messageOf(error);
    }
  }
  return { ...fallback, whyNoAllowances };
}

export async function findProvedLauncher(engine: Engine, guestImage: string, runtime?: string): Promise<Launcher> {
  return firstProvedLauncher(await engine.prepare(guestImage, runtime), guestImage);
}
