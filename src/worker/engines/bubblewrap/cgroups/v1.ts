// Under cgroup v1 each controller has a tree of its own, so a container has a folder in each of them.
import { accessSync, constants, existsSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from '../../../../core/contract/disk.js';
import { UnsupportedHostError } from '../../engine.js';
import {
  CGROUP_DIR,
  type Cgroup,
  type CgroupTree,
  type ControlWrite,
  CPU_PERIOD_US,
  OVERHEAD_TASKS,
} from './cgroup.js';
import { listProcesses, parseLimit, readControl, readCounter, tightestLimit, writeControl } from './control-files.js';

/** A container sees the folders of these controllers. The freezer is left out, since nothing inside reads it. */
export const SHOWN_CONTROLLERS = ['memory', 'pids', 'cpu', 'cpuacct'] as const;

type Controller = (typeof SHOWN_CONTROLLERS)[number] | 'freezer';
type ControllerFolders = Record<Controller, string>;

function mapControllers(folderOf: (controller: Controller) => string): ControllerFolders {
  return {
    memory: folderOf('memory'),
    pids: folderOf('pids'),
    cpu: folderOf('cpu'),
    cpuacct: folderOf('cpuacct'),
    freezer: folderOf('freezer'),
  };
}

/** Two controllers may share a tree. */
function distinctFolders(folders: ControllerFolders): string[] {
  return [...new Set(Object.values(folders))];
}

function findWritableFolder(ownFolders: ReadonlyMap<string, string>, controller: Controller): string {
  const folder = ownFolders.get(controller);
  if (!folder) {
    throw new UnsupportedHostError(
      `The ${controller} cgroup controller is not mounted.`,
      'Mount it, or boot with cgroup v2.',
    );
  }
  try {
    accessSync(folder, constants.W_OK);
  } catch {
    throw new UnsupportedHostError(
      `This user may not make cgroups in ${folder}.`,
      'With cgroup v1, run the worker as root. For any other user, boot with cgroup v2.',
    );
  }
  return folder;
}

function readCpuLimit(folder: string): number {
  return parseLimit(readControl(folder, 'cpu.cfs_quota_us')) / Number(readControl(folder, 'cpu.cfs_period_us'));
}

export function treeV1(ownFolders: ReadonlyMap<string, string>): CgroupTree {
  const parents = mapControllers((controller) => findWritableFolder(ownFolders, controller));
  if (!existsSync(join(parents.memory, 'memory.memsw.limit_in_bytes'))) {
    throw new UnsupportedHostError('This kernel cannot cap swap.', 'Boot with swapaccount=1.');
  }
  return {
    parents: distinctFolders(parents),
    mounts: SHOWN_CONTROLLERS.map((controller) => ({
      path: `${CGROUP_DIR}/${controller}`,
      type: 'cgroup',
      // A tree is mounted by the names of all its controllers.
      options: [...ownFolders.keys()].filter((other) => ownFolders.get(other) === parents[controller]).join(),
    })),
    ceiling: {
      cpus: tightestLimit(parents.cpu, 'cpu.cfs_quota_us', readCpuLimit),
      memoryMb: readCounter(parents.memory, 'memory.stat', 'hierarchical_memory_limit') / MB,
    },
    cgroupNamed: (name) => createCgroupHandle(mapControllers((controller) => `${parents[controller]}/${name}`)),
  };
}

function createCgroupHandle(folders: ControllerFolders): Cgroup {
  const { memory, pids, cpu, cpuacct, freezer } = folders;
  const readOomKills = (): number => readCounter(memory, 'memory.oom_control', 'oom_kill');
  const allFolders = distinctFolders(folders);
  return {
    folders: allFolders,
    // Joining by `cgroup.procs` would take a lock that waits for every core, and holds up each fork on the host.
    joinFiles: allFolders.map((folder) => `${folder}/tasks`),
    oomFile: `${memory}/memory.oom_control`,
    thawWrites: [[`${freezer}/freezer.state`, 'THAWED']],
    limitWrites: (size, isNew) => {
      const bytes = size.memoryMb * MB;
      // The memsw limit covers memory and swap together, and may never be below the other. So it is raised first.
      const files = ['memory.limit_in_bytes', 'memory.memsw.limit_in_bytes'];
      if (!isNew && bytes > Number(readControl(memory, 'memory.memsw.limit_in_bytes'))) files.reverse();
      return [
        ...files.map((file): ControlWrite => [`${memory}/${file}`, bytes]),
        [`${pids}/pids.max`, size.pids + OVERHEAD_TASKS],
        // A new cgroup already has a period of `CPU_PERIOD_US`.
        [`${cpu}/cpu.cfs_quota_us`, Math.round(size.cpus * CPU_PERIOD_US)],
      ];
    },
    readOomKills,
    readUsage: () => ({
      cpuMs: Number(readControl(cpuacct, 'cpuacct.usage')) / 1e6,
      meteredMs: (readCounter(cpu, 'cpu.stat', 'nr_periods') * CPU_PERIOD_US) / 1000,
      maxTasks: parseLimit(readControl(pids, 'pids.max')),
      metMemoryLimit:
        readOomKills() > 0 ||
        ['memory.failcnt', 'memory.memsw.failcnt'].some((file) => readControl(memory, file) !== '0'),
    }),
    freeze: (isFrozen) => writeControl(join(freezer, 'freezer.state'), isFrozen ? 'FROZEN' : 'THAWED'),
    isFrozen: () => readControl(freezer, 'freezer.state') === 'FROZEN',
    killAtOnce: () => false,
    listProcesses: () => listProcesses(freezer),
  };
}
