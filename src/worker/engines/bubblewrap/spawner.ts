// Runs one spawner, the long-lived process that makes the containers of one view of an image. Its source, with the
// protocol, is in src/guest/native/spawner.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { GUEST_DIR } from '../../../core/contract/guest-dir.js';
import { withTimeout } from '../../../core/system/deadline.js';
import { messageOf } from '../../../core/system/errors.js';
import { EngineError } from '../engine.js';
import { UID } from '../hardening.js';
import { confinementArguments, type ImageView, viewArguments } from './arguments.js';
import type { BubblewrapHost } from './host-check.js';
import { isRootWorker } from './host-user.js';
import { withPrivateSocket } from './private-socket.js';

/** The descriptor before this one is the listening socket. */
const ARGUMENTS_FD = 4;
const CLOSE_TIMEOUT_MS = 5000;
const MAX_LOG_CHARACTERS = 1000;
const MAX_REPORT_CHARACTERS = 2048;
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

  /** The descriptor is that of the spawner's socket. */
  private readonly started: Promise<{ child: ChildProcess; socketFd: number; exited: Promise<unknown> }>;
  private readonly reportListeners = new Map<string, (report: ContainerReport) => void>();
  private readonly idleTimer: NodeJS.Timeout;
  private unfinishedReport = '';
  private log = '';

  /** The spawner closes by itself once it has had no container for `idleMs`. */
  constructor(host: BubblewrapHost, view: ImageView, idleMs: number) {
    this.started = withPrivateSocket((listenerFd, socketFd) => {
      const child = startBwrap(host, view, listenerFd);
      this.attach(child, viewArguments(view, host.cgroups));
      return { child, socketFd, exited: new Promise((resolve) => child.once('close', resolve)) };
    });
    this.closed = this.awaitEnd();
    this.idleTimer = setTimeout(() => {
      if (this.reportListeners.size === 0) void this.close();
    }, idleMs).unref();
  }

  /** The connection waits in the socket's backlog until the spawner has started. */
  async spawn(name: string, request: Buffer): Promise<SpawnedContainer> {
    const ended = new Promise<ContainerReport>((resolve) => this.reportListeners.set(name, resolve));
    const { socketFd } = await this.started;
    if (this.isClosing) throw this.endedError();
    const stream = connect(`/proc/self/fd/${socketFd}`);
    await once(stream, 'connect').catch((error: NodeJS.ErrnoException) => this.failToConnect(name, error));
    stream.write(request);
    return { stream, ended };
  }

  /** Call this when a container has been removed, in case its monitor was killed before it could report. */
  forget(name: string): void {
    this.report(name, lostReport(this.log));
  }

  /** Under cgroup v1, a spawner cannot end while one of its containers is frozen, so the wait has a limit. */
  async close(): Promise<void> {
    this.isClosing = true;
    this.started.then(
      ({ child }) => child.stdin?.end(),
      () => {},
    );
    await withTimeout(CLOSE_TIMEOUT_MS, this.closed);
  }

  /** A frozen container can delay the end of a dead spawner's process, so a refusal may be the first sign of its death. */
  private async failToConnect(name: string, error: NodeJS.ErrnoException): Promise<never> {
    this.forget(name);
    if (error.code !== 'ECONNREFUSED') throw error;
    this.isClosing = true;
    // A spawner with no containers ends promptly, and its log is whole only then.
    if (this.reportListeners.size === 0) await withTimeout(CLOSE_TIMEOUT_MS, this.closed);
    throw this.endedError();
  }

  private endedError(): EngineError {
    return new EngineError(`The spawner has ended. ${this.log}`.trim());
  }

  private attach(child: ChildProcess, view: readonly string[]): void {
    const [stdin, stdout, stderr, , argumentsPipe] = child.stdio as [Writable, Readable, Readable, null, Writable];
    // A failure of any pipe also shows as the end of the process, so we act only on that.
    for (const pipe of [stdin, stdout, stderr, argumentsPipe]) pipe.on('error', () => {});
    stdout.setEncoding('utf8').on('data', (text: string) => this.readReports(text));
    stderr.on('data', (chunk: Buffer) => {
      this.log = (this.log + chunk.toString()).slice(0, MAX_LOG_CHARACTERS);
    });
    // The arguments go over a pipe, so that the image's variables show in no command line.
    argumentsPipe.end(`${view.join('\0')}\0`);
  }

  private readReports(text: string): void {
    const lines = (this.unfinishedReport + text).split('\n');
    this.unfinishedReport = (lines.pop() ?? '').slice(0, MAX_REPORT_CHARACTERS);
    for (const line of lines) {
      const parsed = parseReport(line);
      if (parsed) this.report(parsed.name, parsed.report);
    }
  }

  private report(name: string, report: ContainerReport): void {
    this.reportListeners.get(name)?.(report);
    const wasListed = this.reportListeners.delete(name);
    if (wasListed && this.reportListeners.size === 0 && !this.isClosing) this.idleTimer.refresh();
  }

  private async awaitEnd(): Promise<void> {
    try {
      const { exited, socketFd } = await this.started;
      await exited;
      closeSync(socketFd);
    } catch (error) {
      this.log = messageOf(error);
    }
    this.isClosing = true;
    clearTimeout(this.idleTimer);
    for (const name of this.reportListeners.keys()) this.forget(name);
  }
}

/** Returns undefined unless the line is a monitor's report. */
export function parseReport(line: string): { name: string; report: ContainerReport } | undefined {
  const [, name, exitCode, oomKills, isRemoved, log = ''] = REPORT_LINE.exec(line) ?? [];
  if (name === undefined) return undefined;
  return {
    name,
    report: { exitCode: Number(exitCode), oomKills: Number(oomKills), isCgroupRemoved: isRemoved === '1', log },
  };
}

function lostReport(log: string): ContainerReport {
  return { exitCode: undefined, oomKills: 0, isCgroupRemoved: false, log };
}

function startBwrap(
  { program, cgroups }: BubblewrapHost,
  { image, guest }: ImageView,
  listenerFd: number,
): ChildProcess {
  const isRoot = isRootWorker();
  const args = [
    confinementArguments(program, isRoot, { imageFolders: [image.path, guest.path], cgroupFolders: cgroups.parents }),
    ['--args', String(ARGUMENTS_FD), '--', `${GUEST_DIR}/spawner`],
  ].flat();
  const child = spawn(program, args, {
    // Containers inherit the group. Setting it also drops root's other groups.
    gid: isRoot ? UID : undefined,
    cwd: '/',
    env: {},
    detached: true, // Without this, a Ctrl-C for the worker would end running programs too.
    stdio: ['pipe', 'pipe', 'pipe', listenerFd, 'pipe'],
  });
  // Node reports a failure to start as an event, and leaves the pid unset.
  child.on('error', () => {});
  if (child.pid !== undefined) return child;
  throw new EngineError('bwrap has gone, or the worker is out of processes, memory or open files.');
}
