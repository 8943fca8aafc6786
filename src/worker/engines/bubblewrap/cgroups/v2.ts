// Under cgroup v2 there is one tree. One cgroup in it is delegated to the worker, which divides it like this:
//
//   the delegated cgroup ─┬─ fumehood.worker/       the worker, and whatever else was in it
//                         └─ fumehood.containers/   one cgroup for each container
import { accessSync, constants, existsSync, mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { MB } from '../../../../core/contract/disk.js';
import { codeOf, messageOf } from '../../../../core/system/errors.js';
import { UnsupportedHostError } from '../../engine.js';
import { CGROUP_DIR, type Cgroup, type CgroupTree, CPU_PERIOD_US, OVERHEAD_TASKS } from './cgroup.js';
import { listProcesses, parseLimit, readControl, readCounter, tightestLimit, writeControl } from './control-files.js';

const CONTROLLERS = ['memory', 'pids', 'cpu'];
const WORKER_CGROUP = 'fumehood.worker';
const CONTAINERS_CGROUP = 'fumehood.containers';
/** A process can fork while the others are being moved, so emptying a cgroup can take several attempts. */
const MAX_ENABLE_ATTEMPTS = 20;

export const V2_MOUNTS: CgroupTree['mounts'] = [{ path: CGROUP_DIR, type: 'cgroup2', options: '' }];

const DELEGATE_REMEDY =
  'Run it in a cgroup of its own, with memory, pids and cpu delegated: as the unit deploy/systemd/fumehood-worker.service, ' +
  'or under `systemd-run --user --scope -p Delegate=yes` (as root, without --user).';

export function treeV2(ownFolder: string): CgroupTree {
  // After an earlier check of the host, the worker has already moved into its child cgroup.
  const delegated = basename(ownFolder) === WORKER_CGROUP ? dirname(ownFolder) : ownFolder;
  checkDelegated(delegated);
  const parent = makeContainersCgroup(delegated);
  if (!existsSync(join(parent, 'memory.swap.max'))) {
    throw new UnsupportedHostError('This kernel cannot cap swap.', 'Boot with swapaccount=1.');
  }
  return {
    parents: [parent],
    mounts: V2_MOUNTS,
    ceiling: {
      cpus: tightestLimit(delegated, 'cpu.max', readCpuLimit),
      memoryMb: tightestLimit(delegated, 'memory.max', readMemoryLimit) / MB,
    },
    cgroupNamed: (name) => createCgroupHandle(join(parent, name)),
  };
}

function checkDelegated(folder: string): void {
  try {
    for (const file of ['.', 'cgroup.procs', 'cgroup.subtree_control']) accessSync(join(folder, file), constants.W_OK);
  } catch {
    throw new UnsupportedHostError(`The cgroup ${folder} is not delegated to this user.`, DELEGATE_REMEDY);
  }
  const available = readControl(folder, 'cgroup.controllers').split(' ');
  const missing = CONTROLLERS.filter((controller) => !available.includes(controller));
  if (missing.length > 0) {
    throw new UnsupportedHostError(`The cgroup ${folder} is not delegated ${missing.join(' or ')}.`, DELEGATE_REMEDY);
  }
}

function makeContainersCgroup(delegated: string): string {
  const folder = join(delegated, CONTAINERS_CGROUP);
  try {
    enableControllersForChildren(delegated);
    mkdirSync(folder, { recursive: true });
    enableControllersForChildren(folder);
  } catch (error) {
    throw new UnsupportedHostError(`The cgroup ${delegated} cannot be divided: ${messageOf(error)}.`, DELEGATE_REMEDY);
  }
  return folder;
}

/**
 * Only a cgroup with no process in it can enable controllers for its children. So its processes move to a child, where
 * they stay under all of its limits.
 */
function enableControllersForChildren(folder: string): void {
  for (let attempt = 1; ; attempt++) {
    try {
      writeControl(join(folder, 'cgroup.subtree_control'), CONTROLLERS.map((controller) => `+${controller}`).join(' '));
      return;
    } catch (error) {
      if (codeOf(error) !== 'EBUSY' || attempt === MAX_ENABLE_ATTEMPTS) throw error;
    }
    moveProcesses(folder, join(folder, WORKER_CGROUP));
  }
}

function moveProcesses(from: string, to: string): void {
  mkdirSync(to, { recursive: true });
  for (const pid of listProcesses(from)) {
    try {
      writeControl(join(to, 'cgroup.procs'), pid);
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw error;
    }
  }
}

function readCpuLimit(folder: string): number {
  const [quota = '', period] = readControl(folder, 'cpu.max').split(' ');
  return parseLimit(quota) / Number(period);
}

function readMemoryLimit(folder: string): number {
  return parseLimit(readControl(folder, 'memory.max'));
}

export function createCgroupHandle(folder: string): Cgroup {
  return {
    folders: [folder],
    joinFiles: [join(folder, 'cgroup.procs')],
    oomFile: join(folder, 'memory.events'),
    thawWrites: [],
    limitWrites: (size) => [
      [`${folder}/memory.swap.max`, 0],
      [`${folder}/memory.max`, size.memoryMb * MB],
      [`${folder}/pids.max`, size.pids + OVERHEAD_TASKS],
      [`${folder}/cpu.max`, `${Math.round(size.cpus * CPU_PERIOD_US)} ${CPU_PERIOD_US}`],
    ],
    readOomKills: () => readCounter(folder, 'memory.events', 'oom_kill'),
    readUsage: () => ({
      cpuMs: readCounter(folder, 'cpu.stat', 'usage_usec') / 1000,
      meteredMs: (readCounter(folder, 'cpu.stat', 'nr_periods') * CPU_PERIOD_US) / 1000,
      maxTasks: parseLimit(readControl(folder, 'pids.max')),
      metMemoryLimit: readCounter(folder, 'memory.events', 'max') > 0,
    }),
    freeze: (isFrozen) => writeControl(join(folder, 'cgroup.freeze'), Number(isFrozen)),
    isFrozen: () => readCounter(folder, 'cgroup.events', 'frozen') === 1,
    killAtOnce: () => {
      // This file exists from Linux 5.14.
      if (!existsSync(join(folder, 'cgroup.kill'))) return false;
      writeControl(join(folder, 'cgroup.kill'), 1);
      return true;
    },
    listProcesses: () => listProcesses(folder),
  };
}
