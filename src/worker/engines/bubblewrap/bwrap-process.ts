// Runs the bwrap process that makes one container, and then waits for it from outside.
//
//   worker ─▶ sh: joins the cgroup, lowers its limits ─exec▶ bwrap: waits for its arguments ─▶ confine ─exec▶ guest
//
// The shell joins the cgroup first, so all that belongs to a container, even its namespaces, counts from the start.

import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { Duplex, type Readable, type Writable } from 'node:stream';
import { EngineError } from '../engine.js';
import { MAX_OPEN_FILES } from '../hardening.js';
import { writeThrough } from '../write-through.js';
import { guestCommand, ISOLATION_ARGUMENTS, ROOT_ARGUMENTS } from './arguments.js';
import type { BubblewrapHost } from './host-check.js';
import { hostUserFor } from './host-user.js';

/** A POSIX shell need not support descriptors above 9. That leaves five for join files, and cgroup v1 needs no more. */
const FD = { arguments: 3, filter: 4, firstJoinFile: 5 };
const MAX_LOG_CHARACTERS = 1000;

export interface BwrapExit {
  /** This is 128 plus the signal if the guest was killed. It is null if bwrap itself was killed, or never ran. */
  code: number | null;
}

/**
 * Node can set neither a cgroup nor a limit for a child, so a shell does both and then becomes bwrap. Nothing from
 * outside goes into the script's text: the command comes as arguments.
 */
function shellScript(joinFileCount: number): string {
  const fds = Array.from({ length: joinFileCount }, (_, index) => FD.firstJoinFile + index);
  return [
    ...fds.map((fd) => `echo 0 >&${fd}`),
    `ulimit -n ${MAX_OPEN_FILES}`,
    'ulimit -c 0',
    `exec "$@" ${fds.map((fd) => `${fd}>&-`).join(' ')}`,
  ].join(' && ');
}

function spawnInCgroup({ program, profile }: BubblewrapHost, joinFiles: readonly string[]): ChildProcess {
  const command = guestCommand(profile, FD.filter);
  const isolation = profile.hasRoot ? [...ISOLATION_ARGUMENTS, ...ROOT_ARGUMENTS] : ISOLATION_ARGUMENTS;
  const argv = [program, ...isolation, '--args', String(FD.arguments), '--', ...command];
  const user = hostUserFor(profile);
  // The worker opens the join files, because the child of a root worker has given up root before it runs.
  const joinFds: number[] = [];
  try {
    for (const path of joinFiles) joinFds.push(openSync(path, constants.O_WRONLY));
    return spawn('/bin/sh', ['-c', shellScript(joinFds.length), 'sh', ...argv], {
      ...user,
      cwd: '/',
      env: {},
      detached: true, // Without this, a Ctrl-C for the worker would end running programs too.
      stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe', ...joinFds],
    });
  } finally {
    for (const fd of joinFds) closeSync(fd);
  }
}

export class BwrapProcess {
  /** This stream is the guest's stdin and stdout. */
  readonly stream: Duplex;
  readonly exited: Promise<BwrapExit>;
  /** This holds the start of what bubblewrap and the guest wrote to stderr. */
  log = '';
  /** This is true if the stream ended before we closed it. */
  wasCut = false;

  private readonly child: ChildProcess;
  private readonly argumentsPipe: Writable;

  constructor(host: BubblewrapHost, joinFiles: readonly string[]) {
    this.child = spawnInCgroup(host, joinFiles);
    this.exited = new Promise((resolve) => {
      this.child.once('exit', (code) => resolve({ code }));
      this.child.on('error', (error) => {
        this.log ||= error.message;
        resolve({ code: null });
      });
    });
    if (this.child.pid === undefined) throw new EngineError('The worker is out of processes, memory or open files.');

    const pipes = this.child.stdio.slice(0, FD.firstJoinFile) as [Writable, Readable, Readable, Writable, Writable];
    const [stdin, stdout, stderr, argumentsPipe, filterPipe] = pipes;
    // A failure of any pipe also shows as the end of stdout, so we act only on that.
    for (const pipe of pipes) pipe.on('error', () => {});
    stderr.on('data', (chunk: Buffer) => {
      this.log = (this.log + chunk.toString()).slice(0, MAX_LOG_CHARACTERS);
    });
    filterPipe.end(host.filter);
    this.argumentsPipe = argumentsPipe;
    this.stream = this.createStream(stdin, stdout);
  }

  /** This is undefined once the process has ended, because the number may then belong to another process. */
  get pid(): number | undefined {
    return this.child.exitCode === null && this.child.signalCode === null ? this.child.pid : undefined;
  }

  /** Makes the container. The arguments go over a pipe, so that the image's variables show in no command line. */
  launch(mountArguments: readonly string[]): void {
    this.argumentsPipe.end(`${mountArguments.join('\0')}\0`);
  }

  private createStream(stdin: Writable, stdout: Readable): Duplex {
    const stream = new Duplex({
      read: () => stdout.resume(),
      writev: (chunks, done) => writeThrough(stdin, chunks, () => done()),
      destroy: (error, done) => {
        for (const pipe of [stdin, stdout, this.argumentsPipe]) pipe.destroy();
        done(error);
      },
    });
    stream.on('error', () => {});
    stdout.on('data', (chunk: Buffer) => {
      const hasRoom = stream.push(chunk);
      if (!hasRoom) stdout.pause();
    });
    stdout.on('close', () => {
      this.wasCut = !stream.destroyed;
      stream.push(null);
    });
    return stream;
  }
}
