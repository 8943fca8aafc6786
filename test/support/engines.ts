// Lets tests inspect each engine's containers independently of the product, with the docker command or the host's /proc.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BubblewrapEngine } from '../../src/worker/engines/bubblewrap/bubblewrap-engine.js';
import { parseCgroupFolders, UNIFIED } from '../../src/worker/engines/bubblewrap/cgroups/membership.js';
import { RootfsCache } from '../../src/worker/engines/bubblewrap/rootfs/cache.js';
import { RootfsImporter } from '../../src/worker/engines/bubblewrap/rootfs/importer.js';
import { readContainerStats } from '../../src/worker/engines/docker/container-stats.js';
import { DockerDaemon } from '../../src/worker/engines/docker/daemon.js';
import { DockerEngine } from '../../src/worker/engines/docker/docker-engine.js';
import { DockerImporter } from '../../src/worker/engines/docker/docker-importer.js';
import type { Engine } from '../../src/worker/engines/engine.js';
import type { ImageImporter } from '../../src/worker/engines/image-store.js';
import { MicroVmEngine } from '../../src/worker/engines/microvm/microvm-engine.js';
import { containersOf, docker } from './docker.js';
import { DOCKER } from './docker-proxy.js';

export interface EngineView {
  name: string;
  hasDaemon: boolean;
  hasForkServers: boolean;
  keepsSetuidBits: boolean;
  /** A sandbox that is stored, or is made from another, has its processes. */
  keepsMemory?: boolean;
  open(deployment: string, worker?: string): Engine;
  importer(deployment: string): ImageImporter;
  /** Lists the containers in any state. */
  containersOf(deployment: string, worker?: string): Promise<string[]>;
  frozenOf(deployment: string): Promise<string[]>;
  runningOf(deployment: string, image: string): Promise<string[]>;
  /** Returns all that the engine has been told about the container, which an operator could read. */
  settingsOf(container: string): Promise<string>;
  cpuMsOf(container: string): Promise<number>;
  /** This is undefined if the host can't reach a container's files. */
  touch: ((container: string, path: string) => Promise<unknown>) | undefined;
  /** Kills the container from outside, as an operator might. */
  kill(container: string): Promise<unknown>;
  remove(deployment: string, container: string): Promise<unknown>;
}

async function dockerPs(deployment: string, filter: string) {
  const ids = await docker('ps', '--quiet', `--filter=label=fumehood.deployment=${deployment}`, `--filter=${filter}`);
  return ids.split('\n').filter(Boolean);
}

const dockerView: EngineView = {
  name: 'docker',
  hasDaemon: true,
  hasForkServers: false,
  keepsSetuidBits: true,
  open: (deployment, worker = 'test') => new DockerEngine({ docker: DOCKER, runtime: undefined, deployment, worker }),
  importer: (deployment) => new DockerImporter(DOCKER, deployment),
  containersOf,
  frozenOf: (deployment) => dockerPs(deployment, 'status=paused'),
  runningOf: (deployment, image) => dockerPs(deployment, `ancestor=${image}`),
  settingsOf: (container) => docker('inspect', container),
  cpuMsOf: async (container) => (await readContainerStats(await DockerDaemon.connect(DOCKER), container)).cpuMs,
  touch: (container, path) => docker('exec', container, 'touch', path),
  kill: (container) => docker('kill', container),
  // The daemon may still be carrying out a removal for a worker that has exited.
  remove: (_deployment, container) =>
    docker('rm', '--force', container).catch((error: Error) => {
      if (!/is already in progress|No such container/.test(error.message)) throw error;
    }),
};

function rootfsDir() {
  if (!process.env.TEST_ROOTFS_DIR) throw new Error('These tests need unpacked images. Run them with: npm test');
  return process.env.TEST_ROOTFS_DIR;
}

/** Returns an empty string if the file's process or cgroup has just gone. */
function readOrEmpty(path: string) {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

/** Workers are children of the test process, so their containers' cgroups are beside or below its own. */
function parentCgroupOf(controller: string) {
  const own = parseCgroupFolders(readOrEmpty('/proc/self/cgroup'), readOrEmpty('/proc/self/mountinfo'));
  const unified = own.get(UNIFIED)?.replace(/\/fumehood\.worker$/, '') ?? '';
  return own.get(controller) ?? join(unified, 'fumehood.containers');
}

/** In the test cluster, each of containerd's containers may be a worker. */
function parentCgroupsOf(controller: string) {
  if (!process.env.TEST_CLUSTER_DIR) return [parentCgroupOf(controller)];
  const isV2 = existsSync('/sys/fs/cgroup/cgroup.controllers');
  const folder = join('/sys/fs/cgroup', isV2 ? '' : controller, 'k8s.io');
  return readdirSync(folder).map((id) => join(folder, id, isV2 ? 'fumehood.containers' : ''));
}

/** A pod's cgroup can go at any time. */
function listOrEmpty(folder: string) {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** Lists the cgroups of containers and of fork servers. */
export function cgroupsOf(deployment: string, worker?: string) {
  const parents = ['memory', 'pids', 'cpu', 'cpuacct', 'freezer'].flatMap(parentCgroupsOf);
  const prefix = `fumehood.${deployment}.${worker ? `${worker}.` : ''}`;
  return [...new Set(parents.flatMap(listOrEmpty))].filter((name) => name.startsWith(prefix));
}

function readCgroupFile(container: string, file: string, controller = file.split('.')[0]) {
  return parentCgroupsOf(controller)
    .map((parent) => readOrEmpty(join(parent, container, file)))
    .join('');
}

/** Returns the host's pids of the container's processes. */
export function processesOf(container: string) {
  return readCgroupFile(container, 'cgroup.procs', 'pids').split('\n').filter(Boolean);
}

function guestPidOf(container: string) {
  return processesOf(container).find((pid) => readOrEmpty(`/proc/${pid}/comm`) === 'guest');
}

const bubblewrapView: EngineView = {
  name: 'bubblewrap',
  hasDaemon: false,
  hasForkServers: true,
  keepsSetuidBits: false,
  open: (deployment, worker = 'test') =>
    new BubblewrapEngine({
      cache: new RootfsCache(rootfsDir()),
      searchPath: process.env.PATH ?? '',
      runtime: undefined,
      deployment,
      worker,
    }),
  importer: (deployment) => new RootfsImporter(new RootfsCache(rootfsDir()), deployment),
  containersOf: async (deployment, worker) => cgroupsOf(deployment, worker),
  frozenOf: async (deployment) =>
    cgroupsOf(deployment).filter((id) =>
      /FROZEN|frozen 1/.test(readCgroupFile(id, 'freezer.state') + readCgroupFile(id, 'cgroup.events')),
    ),
  runningOf: async (deployment, image) =>
    cgroupsOf(deployment).filter((id) =>
      readOrEmpty(`/proc/${guestPidOf(id)}/mountinfo`).includes(`/${image.slice('sha256:'.length)}/root / `),
    ),
  settingsOf: async (container) =>
    processesOf(container)
      .filter((pid) => readOrEmpty(`/proc/${pid}/comm`) === 'guest')
      .flatMap((pid) => ['cmdline', 'environ'].map((file) => readOrEmpty(`/proc/${pid}/${file}`)))
      .join('\n'),
  cpuMsOf: async (container) =>
    Number(readCgroupFile(container, 'cpuacct.usage')) / 1e6 ||
    Number(/usage_usec (\d+)/.exec(readCgroupFile(container, 'cpu.stat'))?.[1]) / 1e3,
  // The file is made as the only user that is mapped into the container, since its file systems refuse any other.
  touch: (container, path) => {
    const { uid, gid } = statSync(`/proc/${guestPidOf(container)}/root/tmp`);
    const run = promisify(execFile);
    if (!process.env.TEST_CLUSTER_DIR)
      return run('touch', [`/proc/${guestPidOf(container)}/root${path}`], { uid, gid });
    // In a pod, the container's user namespace lies within the worker's, so only the host's root can reach into it.
    const options = [`--target=${guestPidOf(container)}`, '--mount', `--setuid=${uid}`, `--setgid=${gid}`];
    return run('nsenter', [...options, '/usr/bin/touch', path]);
  },
  kill: async (container) => process.kill(Number(guestPidOf(container)), 'SIGKILL'),
  remove: (deployment, container) => bubblewrapView.open(deployment).remove(container),
};

export function qemuPidOf(container: string) {
  return Number(processesOf(container).find((pid) => readOrEmpty(`/proc/${pid}/comm`).startsWith('qemu-')));
}

export function openMicroVmEngine(deployment: string, worker = 'test') {
  const cache = new RootfsCache(rootfsDir());
  const accelerator = process.env.FUMEHOOD_MICROVM_ACCEL === 'tcg' ? 'tcg' : 'kvm';
  return new MicroVmEngine({
    cache,
    searchPath: process.env.PATH ?? '',
    runtime: undefined,
    deployment,
    worker,
    accelerator,
  });
}

/** The host sees only a VM's QEMU, in a cgroup like those of bubblewrap's containers. */
export const microVmView: EngineView = {
  ...bubblewrapView,
  name: 'microvm',
  hasForkServers: false,
  keepsMemory: true,
  open: openMicroVmEngine,
  runningOf: async (deployment, image) =>
    cgroupsOf(deployment).filter((id) =>
      readOrEmpty(`/proc/${qemuPidOf(id)}/mountinfo`).includes(`/${image.slice('sha256:'.length)}/disk-`),
    ),
  settingsOf: async (container) =>
    ['cmdline', 'environ'].map((file) => readOrEmpty(`/proc/${qemuPidOf(container)}/${file}`)).join('\n'),
  touch: undefined,
  // QEMU could kill itself, so only the end of the outer bwrap, which has no pid in the jail, counts as from outside.
  kill: async (container) => {
    const outer = processesOf(container).find((pid) => /^NSpid:\s+\d+$/m.test(readOrEmpty(`/proc/${pid}/status`)));
    process.kill(Number(outer), 'SIGKILL');
  },
};

/** These are the engines that `npm test` runs. The microVM engine has a suite of its own. */
export const ENGINES = { docker: dockerView, bubblewrap: bubblewrapView };

export function engineNamed(name: string | undefined) {
  return [bubblewrapView, microVmView].find((view) => view.name === name) ?? dockerView;
}

/** The engine that deployments use unless a test says otherwise. */
export const engine = engineNamed(process.env.FUMEHOOD_ENGINE);

/** A container with root needs Linux 6.6. */
export const CAN_HAVE_ROOT = release().localeCompare('6.6', 'en', { numeric: true }) >= 0;
