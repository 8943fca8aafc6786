// Runs a program of the engine's own image, QEMU above all, where it can do no harm if it is taken over. It has a cgroup
// and namespaces of its own, no capability, our seccomp filter, and a read-only view of that image and of a few files.
import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import type { Duplex, Readable, Writable } from 'node:stream';
import { nextHostUid } from '../allowances.js';
import type { Cgroup } from '../bubblewrap/cgroups/cgroup.js';
import { writeControl } from '../bubblewrap/cgroups/control-files.js';
import { removeCgroup } from '../bubblewrap/cgroups/lifecycle.js';
import type { CgroupNames } from '../bubblewrap/cgroups/names.js';
import { isRootWorker } from '../bubblewrap/host-user.js';
import { type ContainerSize, EngineError } from '../engine.js';
import { MAX_OPEN_FILES, UID } from '../hardening.js';
import type { MicroVmHost } from './host-check.js';

/** The program finds each of its files in this folder, under the name that it was given. */
export const FILES_FOLDER = '/tmp';
const ARGUMENTS_FD = 3;
const FILTER_FD = 4;
/** The program's further descriptors are numbered from here. */
export const FIRST_FURTHER_FD = 5;
const MAX_LOG_CHARACTERS = 1000;
const SIGKILL_EXIT_CODE = 128 + 9;

export type JailLimits = Pick<ContainerSize, 'memoryMb' | 'cpus' | 'pids'>;

/** All of an engine's jails have these in common. */
export interface JailContext {
  host: MicroVmHost;
  names: CgroupNames;
  /** This is the folder of the unpacked image. */
  root: string;
}

export interface JailRequest {
  argv: readonly string[];
  limits: JailLimits;
  /** No file that it writes can grow past this. */
  maxFileBytes: number | 'unlimited';
  /** Each file must be open to all users, in a folder that is not. */
  files: Readonly<Record<string, { path: string; isWritable?: boolean }>>;
  /** The program gets each number as it is, and one end of a new socket for each 'pipe'. */
  descriptors: readonly (number | 'pipe')[];
}

/** A root worker's bwrap keeps these capabilities only until setpriv has changed the user. */
function privilegeArguments(isRoot: boolean): string[] {
  if (!isRoot) return ['--unshare-user', '--disable-userns', '--uid', String(UID), '--gid', String(UID)];
  return ['CAP_SETUID', 'CAP_SETGID', 'CAP_SETPCAP'].flatMap((capability) => ['--cap-add', capability]);
}

function jailArguments(root: string, files: JailRequest['files'], isRoot: boolean): string[] {
  return [
    ['--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup'],
    ['--die-with-parent', '--new-session', '--clearenv', '--chdir', '/'],
    ['--cap-drop', 'ALL', ...privilegeArguments(isRoot)],
    ['--seccomp', String(FILTER_FD)],
    ['--ro-bind', root, '/'],
    ['--proc', '/proc', '--remount-ro', '/proc'], // QEMU reaches a socket of the worker's through /proc/self/fd.
    ['--tmpfs', FILES_FOLDER],
    ...Object.entries(files).map(([name, { path, isWritable }]) => [
      isWritable ? '--bind' : '--ro-bind',
      path,
      `${FILES_FOLDER}/${name}`,
    ]),
    ['--remount-ro', FILES_FOLDER],
  ].flat();
}

/** A core dump of QEMU would hold a caller's memory. `uid` is undefined under a worker that is not root. */
function jailedCommand({ argv, maxFileBytes }: JailRequest, uid: number | undefined): string[] {
  const limit = ['/usr/bin/prlimit', '--core=0', `--nofile=${MAX_OPEN_FILES}`, `--fsize=${maxFileBytes}`];
  if (uid === undefined) return [...limit, ...argv];
  const user = [`--reuid=${uid}`, `--regid=${UID}`, '--clear-groups', '--inh-caps=-all', '--bounding-set=-all'];
  return [...limit, '/usr/bin/setpriv', ...user, ...argv];
}

export class Jail {
  /** Resolves with the exit code, which is 128 plus the signal for a program that was killed. */
  readonly exited: Promise<number>;
  /** This holds the start of what the program wrote to stderr. */
  log = '';
  private wasKilledByUs = false;
  private destroying: Promise<void> | undefined;

  private constructor(
    readonly name: string,
    readonly cgroup: Cgroup,
    private readonly child: ChildProcess,
    private readonly names: CgroupNames,
  ) {
    this.exited = new Promise((resolve) => child.once('exit', (code) => resolve(code ?? SIGKILL_EXIT_CODE)));
    // A failure of any socket also shows as the end of the process, so we act only on that.
    for (const socket of child.stdio) socket?.on('error', () => {});
    const stderr = child.stderr as Readable;
    stderr.on('data', (chunk: Buffer) => {
      this.log = (this.log + chunk.toString()).slice(0, MAX_LOG_CHARACTERS);
      // A program that went on writing would otherwise cost the worker CPU time without end.
      if (this.log.length === MAX_LOG_CHARACTERS) stderr.destroy();
    });
  }

  static async start({ host, names, root }: JailContext, request: JailRequest): Promise<Jail> {
    const isRoot = isRootWorker();
    const uid = host.hasUserForEach ? nextHostUid() : UID;
    const command = jailedCommand(request, isRoot ? uid : undefined);
    const child = spawn(host.program, ['--args', String(ARGUMENTS_FD), '--', ...command], {
      cwd: '/',
      env: {},
      detached: true, // Without this, a Ctrl-C for the worker would end running programs too.
      stdio: ['pipe', 'ignore', 'pipe', 'pipe', 'pipe', ...request.descriptors],
    });
    // Node reports a failure to start as an event, and leaves the pid unset.
    child.on('error', () => {});
    if (child.pid === undefined) {
      throw new EngineError('bwrap has gone, or the worker is out of processes, memory or open files.');
    }
    const name = names.next();
    names.inUse.add(name);
    const jail = new Jail(name, host.cgroups.cgroupNamed(name), child, names);
    try {
      // bwrap does nothing until it has read its arguments, so all that it starts is in the cgroup.
      jail.putInCgroup(child.pid, request.limits);
      jail.socket(FILTER_FD).end(host.filter);
      jail.socket(ARGUMENTS_FD).end(`${jailArguments(root, request.files, isRoot).join('\0')}\0`);
      return jail;
    } catch (error) {
      await jail.destroy().catch(() => {});
      throw error;
    }
  }

  get stdin(): Writable {
    return this.socket(0);
  }

  /** The program can choose its own exit code, and can kill itself. It can't signal bwrap, so only that one's end counts. */
  get wasKilledFromOutside(): boolean {
    return this.child.signalCode !== null && !this.wasKilledByUs;
  }

  socket(fd: number): Duplex {
    return this.child.stdio[fd] as Duplex;
  }

  /** Everything in the jail ends with bwrap. */
  kill(): void {
    if (this.child.kill('SIGKILL')) this.wasKilledByUs = true;
  }

  destroy(): Promise<void> {
    this.kill();
    for (const socket of this.child.stdio) socket?.destroy();
    this.destroying ??= removeCgroup(this.cgroup).finally(() => this.names.inUse.delete(this.name));
    return this.destroying;
  }

  private putInCgroup(pid: number, limits: JailLimits): void {
    const { cgroup } = this;
    for (const folder of cgroup.folders) mkdirSync(folder);
    for (const [path, value] of cgroup.limitWrites(limits, true)) writeControl(path, value);
    for (const path of cgroup.joinFiles) writeControl(path, pid);
  }
}
