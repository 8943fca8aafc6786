// Runs one spawner, the long-lived process that makes the containers of one view of an image. Its source, with the
// protocol, is in src/guest/native/spawner.
import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { GUEST_DIR } from '../../../core/contract/guest-dir.js';
import { TIMED_OUT, withTimeout } from '../../../core/system/deadline.js';
import { EngineError, EngineTimeoutError } from '../engine.js';
import { UID } from '../hardening.js';
import { type ImageView, isolationArguments, viewArguments } from './arguments.js';
import { isRootWorker } from './host-user.js';
import { fromHostRoot } from './spawn-request.js';

/** The descriptor before this one is HOST_ROOT_FD of request.h. */
const ARGUMENTS_FD = 4;
/** Node has no name for this flag, which is the same on x86-64 and arm64. */
const O_PATH = 0o10000000;
const START_TIMEOUT_MS = 20_000;
const MAX_LOG_CHARACTERS = 1000;
const REPORT_LINE = /^(\S+) (\d+) (\d+) ([01]) (.*)$/s;

/** A report says how a container ended. */
export interface ContainerReport {
  /** This is 128 plus the signal if the guest was killed. It is undefined if the spawner itself has gone. */
  exitCode: number | undefined;
  oomKills: number;
  isCgroupRemoved: boolean;
  /** This holds the start of what the spawner and the guest wrote to stderr. */
  log: string;
}

export interface SpawnedContainer {
  /** This stream is the guest's stdin and stdout. Destroying it ends the container. */
  stream: Socket;
  ended: Promise<ContainerReport>;
}

export class Spawner {
  /** Resolves when the process has ended, and every container with it. */
  readonly closed: Promise<void>;
  /** This is true from the moment that the spawner is asked to end, or does so. */
  isClosing = false;

  private readonly child: ChildProcess;
  /** Resolves with a descriptor of the spawner's socket. */
  private readonly ready: Promise<number>;
  private readonly reportListeners = new Map<string, (report: ContainerReport) => void>();
  private readonly idleTimer: NodeJS.Timeout;
  private log = '';

  /** The spawner closes by itself once it has had no container for `idleMs`. */
  constructor(program: string, view: ImageView, idleMs: number) {
    const folder = mkdtempSync(join(tmpdir(), 'fumehood-spawner-'));
    const removeFolder = (): void => rmSync(folder, { recursive: true, force: true });
    try {
      this.child = startBwrap(program, folder);
    } catch (error) {
      removeFolder();
      throw error;
    }
    this.closed = new Promise<void>((resolve) => this.child.once('close', resolve)).then(() => this.onClosed());
    const [stdin, stdout, stderr, , argumentsPipe] = this.child.stdio as [Writable, Readable, Readable, null, Writable];
    // A failure of any pipe also shows as the end of the process, so we act only on that.
    for (const pipe of [stdin, stdout, stderr, argumentsPipe]) pipe.on('error', () => {});
    stderr.on('data', (chunk: Buffer) => {
      this.log = (this.log + chunk.toString()).slice(0, MAX_LOG_CHARACTERS);
    });
    // The arguments go over a pipe, so that the image's variables show in no command line.
    argumentsPipe.end(`${viewArguments(view).join('\0')}\0`);

    const lines = createInterface({ input: stdout });
    const listening = new Promise<void>((resolve) => lines.once('line', () => resolve()));
    lines.on('line', (line) => this.onReport(line));
    // Once the folder has gone, only this descriptor leads to the socket.
    this.ready = this.openSocket(listening, join(folder, 'socket')).finally(removeFolder);
    this.ready.catch(() => this.close());
    this.idleTimer = setTimeout(() => {
      if (this.reportListeners.size === 0) void this.close();
    }, idleMs).unref();
  }

  async spawn(name: string, request: Buffer): Promise<SpawnedContainer> {
    const ended = new Promise<ContainerReport>((resolve) => this.reportListeners.set(name, resolve));
    const socketFd = await this.ready;
    if (this.isClosing) throw new EngineError(`The spawner has ended. ${this.log}`.trim());
    const stream = connect(`/proc/self/fd/${socketFd}`);
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.syscall === 'connect') this.report(name, lostReport(error.message));
    });
    stream.write(request);
    return { stream, ended };
  }

  /** Call this when a container has been removed, in case its monitor was killed before it could report. */
  forget(name: string): void {
    this.report(name, lostReport(this.log));
  }

  close(): Promise<void> {
    this.isClosing = true;
    this.child.stdin?.end();
    return this.closed;
  }

  private async openSocket(listening: Promise<void>, path: string): Promise<number> {
    const failing = this.closed.then(() => {
      throw new EngineError(`The spawner did not start. ${this.log}`.trim());
    });
    if ((await withTimeout(START_TIMEOUT_MS, Promise.race([listening, failing]))) === TIMED_OUT) {
      this.child.kill('SIGKILL');
      throw new EngineTimeoutError(`The spawner did not start in ${START_TIMEOUT_MS / 1000} s.`);
    }
    return openSync(path, O_PATH);
  }

  private onReport(line: string): void {
    const [, name, exitCode, oomKills, isRemoved, log = ''] = REPORT_LINE.exec(line) ?? [];
    if (!name) return;
    this.report(name, {
      exitCode: Number(exitCode),
      oomKills: Number(oomKills),
      isCgroupRemoved: isRemoved === '1',
      log,
    });
  }

  private report(name: string, report: ContainerReport): void {
    this.reportListeners.get(name)?.(report);
    const wasListed = this.reportListeners.delete(name);
    if (wasListed && this.reportListeners.size === 0 && !this.isClosing) this.idleTimer.refresh();
  }

  private onClosed(): void {
    this.isClosing = true;
    clearTimeout(this.idleTimer);
    for (const name of this.reportListeners.keys()) this.forget(name);
    this.ready.then(closeSync, () => {});
  }
}

function lostReport(log: string): ContainerReport {
  return { exitCode: undefined, oomKills: 0, isCgroupRemoved: false, log };
}

function startBwrap(program: string, socketFolder: string): ChildProcess {
  const isRoot = isRootWorker();
  const command = [`${GUEST_DIR}/spawner`, fromHostRoot(socketFolder)];
  const hostRoot = openSync('/', constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    const child = spawn(program, [...isolationArguments(isRoot), '--args', String(ARGUMENTS_FD), '--', ...command], {
      // Containers inherit the group. Setting it also drops root's other groups.
      gid: isRoot ? UID : undefined,
      cwd: '/',
      env: {},
      detached: true, // Without this, a Ctrl-C for the worker would end running programs too.
      stdio: ['pipe', 'pipe', 'pipe', hostRoot, 'pipe'],
    });
    // Node reports a failure to start as an event, and leaves the pid unset.
    child.on('error', () => {});
    if (child.pid !== undefined) return child;
    throw new EngineError('bwrap has gone, or the worker is out of processes, memory or open files.');
  } finally {
    closeSync(hostRoot);
  }
}
