// Checks that the host can run bubblewrap. The proof of isolation would also fail on an unfit host, but these checks
// can name the remedy.
import { execFile } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { availableParallelism, release, totalmem } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { MB } from '../../../core/contract/disk.js';
import { MAX_LIMITS } from '../../../core/contract/limits.js';
import { messageOf } from '../../../core/system/errors.js';
import { type EngineProfile, UnsupportedHostError } from '../engine.js';
import {
  confinementArguments,
  hostProgramArguments,
  isolationArguments,
  PROC_HIDDEN,
  PROC_READ_ONLY,
  SPAWNER_CAPABILITIES,
} from './arguments.js';
import type { CgroupTree } from './cgroups/cgroup.js';
import { ownCgroupTree } from './cgroups/own-tree.js';
import { allowancesOfHost, isRootWorker, sharedHostUser } from './host-user.js';
import { forkServerFilter, seccompFilter } from './seccomp.js';

/** This is the name of the engine, and of its only runtime. */
export const BUBBLEWRAP = 'bubblewrap';

const TRIAL_TIMEOUT_MS = 20_000;
const INSTALL_REMEDY = 'Install bubblewrap 0.8 or later, and not setuid: apt-get install bubblewrap';

/** Each of these sysctls forbids user namespaces when it has its `forbiddingValue`. */
const USER_NAMESPACE_SYSCTLS = [
  { name: 'user.max_user_namespaces', forbiddingValue: '0', remedy: 'Run: sysctl -w user.max_user_namespaces=65536' },
  {
    name: 'kernel.unprivileged_userns_clone',
    forbiddingValue: '0',
    remedy: 'Run: sysctl -w kernel.unprivileged_userns_clone=1',
  },
  {
    name: 'kernel.apparmor_restrict_unprivileged_userns',
    forbiddingValue: '1',
    remedy:
      'Copy deploy/apparmor/fumehood-bwrap to /etc/apparmor.d/, and run: systemctl reload apparmor. For the worker image, set it to 0 on the host.',
  },
];

export interface BubblewrapHost {
  profile: EngineProfile;
  /** This is the absolute path of bwrap. */
  program: string;
  /** These two are compiled seccomp filters. */
  filter: Buffer;
  forkServerFilter: Buffer;
  cgroups: CgroupTree;
  procPaths: string[];
}

export async function checkBubblewrapHost(searchPath: string): Promise<BubblewrapHost> {
  const { platform, arch } = process;
  if (platform !== 'linux' || (arch !== 'x64' && arch !== 'arm64')) {
    throw new UnsupportedHostError(
      'The bubblewrap engine needs Linux, on x86-64 or arm64.',
      'Set FUMEHOOD_ENGINE=docker.',
    );
  }
  const program = findBwrap(searchPath);
  checkStackLimit(readFileSync('/proc/self/limits', 'utf8'));
  // Whoever the worker is, it is an unprivileged user that makes each container's namespaces.
  await tryAsSpawner(program, false);
  if (isRootWorker()) checkCapabilities(await tryAsSpawner(program, true));
  const cgroups = ownCgroupTree();
  return {
    program,
    filter: seccompFilter(arch),
    forkServerFilter: forkServerFilter(arch),
    cgroups,
    procPaths: [...PROC_READ_ONLY, ...PROC_HIDDEN].filter((path) => existsSync(path)),
    profile: {
      engine: BUBBLEWRAP,
      runtime: BUBBLEWRAP,
      cpus: Math.min(availableParallelism(), cgroups.ceiling.cpus),
      memoryMb: Math.floor(Math.min(totalmem() / MB, cgroups.ceiling.memoryMb)),
      kernel: release(),
      ownKernel: false,
      allowances: allowancesOfHost(),
      sharesFolders: true,
      // We assume these features until the proof of isolation finds otherwise.
      canResize: true,
      survivesOom: true,
      appliesSeccomp: true,
      shieldsGuest: true,
      boundsInodes: true,
      keepsCounters: true,
      measuresCpu: true,
    },
  };
}

/** Containers inherit the worker's hard limit, and a program below it would get a smaller stack than its result says. */
export function checkStackLimit(processLimits: string): void {
  const hardBytes = Number(/^Max stack size +\S+ +(\d+)/m.exec(processLimits)?.[1] ?? Infinity);
  if (hardBytes >= MAX_LIMITS.stackMb * MB) return;
  throw new UnsupportedHostError(
    `The worker's hard limit on its stack is ${hardBytes / MB} MiB, and programs may need ${MAX_LIMITS.stackMb}.`,
    'Start it with no such limit. `ulimit -s` sets one, where `ulimit -Ss` does not. Under systemd, leave out LimitSTACK.',
  );
}

function findBwrap(searchPath: string): string {
  const program = searchPath
    .split(':')
    .map((folder) => join(folder, 'bwrap'))
    .find((path) => isAbsolute(path) && existsSync(path));
  if (!program) throw new UnsupportedHostError('There is no bwrap on the PATH.', INSTALL_REMEDY);
  return realpathSync(program);
}

/** Starts the host's own `cat` as a spawner is started, so that no image is needed. Returns its /proc/self/status. */
async function tryAsSpawner(program: string, asRoot: boolean): Promise<string> {
  // A root worker never uses the first of an unprivileged spawner's two bwraps. In the worker image it could not, because
  // that one hides the unmasked /proc without which the second may not mount its own.
  const confinement = isRootWorker()
    ? isolationArguments(asRoot)
    : confinementArguments(program, asRoot, { imageFolders: [], cgroupFolders: [] });
  const args = [
    confinement,
    hostProgramArguments(program),
    ['--proc', '/proc'],
    ['--', 'cat', '/proc/self/status'],
  ].flat();
  try {
    const { stdout } = await promisify(execFile)(program, args, {
      ...(asRoot ? {} : sharedHostUser()),
      cwd: '/',
      env: {},
      timeout: TRIAL_TIMEOUT_MS,
      killSignal: 'SIGKILL',
    });
    return stdout;
  } catch (error) {
    const stderr = error instanceof Error && 'stderr' in error ? String(error.stderr).trim() : '';
    throw explainBwrapFailure(stderr || messageOf(error), readSysctl);
  }
}

/** If root lacks a capability that it asks for, bubblewrap says nothing, and passes on all that root has. */
function checkCapabilities(status: string): void {
  const held = BigInt(`0x${/^CapEff:\s+(\w+)/m.exec(status)?.[1] ?? 0}`);
  const missing = Object.entries(SPAWNER_CAPABILITIES)
    .filter(([, number]) => (held & (1n << BigInt(number))) === 0n)
    .map(([name]) => name);
  if (missing.length === 0) return;
  throw new UnsupportedHostError(
    `The worker is root, but lacks ${missing.join(', ')}.`,
    "Add that to its unit's CapabilityBoundingSet, or run the worker as another user.",
  );
}

function readSysctl(name: string): string | undefined {
  const path = `/proc/sys/${name.replace('.', '/')}`;
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

export function explainBwrapFailure(
  output: string,
  sysctlOf: (name: string) => string | undefined,
): UnsupportedHostError {
  if (/Unknown option|setuid/.test(output)) {
    return new UnsupportedHostError(`This bwrap will not do (${output}).`, INSTALL_REMEDY);
  }
  const culprit = USER_NAMESPACE_SYSCTLS.find(({ name, forbiddingValue }) => sysctlOf(name) === forbiddingValue);
  if (culprit) {
    return new UnsupportedHostError(
      `User namespaces are forbidden: ${culprit.name} is ${culprit.forbiddingValue} (${output}).`,
      culprit.remedy,
    );
  }
  return new UnsupportedHostError(
    `bubblewrap cannot make a container (${output}).`,
    'A unit that restricts namespaces or capabilities, or hides parts of /proc, forbids it. ' +
      'So does a container, unless it runs the worker image with the privileges in docs/worker-image.md.',
  );
}
