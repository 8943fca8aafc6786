// The guest is the small C program (src/guest/native) that runs as PID 1 in every container. It starts processes, reads
// and writes files, and relays loopback connections for the worker, which talks to it in frames on its stdin and
// stdout. The container runs untrusted code that could take the guest over, so every reply is validated.
//
// GuestClient is the worker's end, with one method for each request. The other files divide the protocol like this:
//
// - protocol.ts encodes and parses frames, and connection.ts matches them to requests by id.
// - Byte streams use credit-based flow control. bounded-streams.ts handles those whose size is limited in advance, and
//   node-streams.ts wraps those of any length as Node streams. socket.ts pairs two of the latter into a TCP connection.
// - process.ts runs a program with fixed input and bounded output, as an execution does. live-process.ts runs one with
//   open-ended streams, as a sandbox does.
// - exit.ts, file-info.ts and inotify.ts parse the payloads of replies, and linux.ts names signals and error numbers.
// - reattach.ts takes over the processes of a guest that was restored from saved memory.
// - tree-export.ts encodes the request for a whole tree of files.
// - kernel-files.ts adds nothing to the protocol. It reads /proc and cgroup files through a GuestClient.
import type { Duplex, Readable, Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { receiveStream, sendStream } from './bounded-streams.js';
import { GuestConnection, GuestSyscallError, unexpectedFrame } from './connection.js';
import { type FileInfo, type FolderEntry, parseFileInfo, parseFolderEntry, parseLinkTarget } from './file-info.js';
import { type LiveCommand, type LiveProcess, type ProcessHandle, startProcess } from './live-process.js';
import { openSink, openSource } from './node-streams.js';
import {
  type GuestProcess,
  type ProcessCommand,
  type SpawnRequest,
  spawn,
  spawnWaiting,
  type WaitingProcess,
} from './process.js';
import {
  encodeFields,
  type Frame,
  FrameType,
  HELLO_ID,
  PROTOCOL_VERSION,
  ProtocolViolationError,
  readI64s,
  readU32,
  UNBOUNDED,
  WRITE_TRUE_TIME,
} from './protocol.js';
import { reattach } from './reattach.js';
import { openSocket } from './socket.js';
import { encodeExportRequest, type TreeExportRequest, type TreeImportRequest } from './tree-export.js';

const REPLY_DEADLINE_MS = 30_000;
const DEFAULT_FILE_MODE = 0o644;
const DEFAULT_FOLDER_MODE = 0o755;

/** A file name can be any bytes, and need not be valid UTF-8, so a path that came from a container stays a buffer. */
export type GuestPath = string | Buffer;

/** This says where the stream stood when the guest was quiesced. */
export interface Quiescence {
  /** What was asked of the guest after this time, by `performance.now()`, has not reached it. */
  since: number;
  /** A worker that takes the guest over must use no lower id. */
  nextId: number;
}

export interface Inotify {
  events: Readable;
  /** Starts watching the folder, and returns the watch descriptor that its events will carry. */
  add(folder: GuestPath): Promise<number>;
}

/**
 * A request fails with a GuestSyscallError if a system call failed in the container, and with a GuestLostError if the
 * guest has ended, broken the protocol or not replied in time.
 */
export class GuestClient {
  /** This is Infinity while the container is frozen. A frozen guest cannot reply, so its deadlines are extended. */
  private thawedAt = -Infinity;
  /** This is Infinity while the processes are held for a pause or a move. */
  private resumedAt = -Infinity;

  private constructor(private readonly connection: GuestConnection) {}

  static async connect(stream: Duplex): Promise<GuestClient> {
    const guest = new GuestClient(new GuestConnection(stream));
    const hello = guest.connection.expect<void>(HELLO_ID, (frame) => {
      if (frame.type !== FrameType.hello) unexpectedFrame(frame);
      if (readU32(frame) !== PROTOCOL_VERSION) throw new ProtocolViolationError('it speaks another version');
      return { result: undefined };
    });
    await guest.withDeadline(hello);
    return guest;
  }

  get lost(): boolean {
    return this.connection.lost;
  }

  /** Resolves with the reason when the guest is lost or this client is closed. */
  get whenLost(): Promise<Error> {
    return this.connection.closed;
  }

  /** Whoever freezes or thaws the container must set this. */
  set frozen(isFrozen: boolean) {
    this.thawedAt = isFrozen ? Infinity : performance.now();
  }

  /** If the container is frozen, or was in the last `ms`, a missed deadline of that length does not show a hang. */
  wasFrozenWithin(ms: number): boolean {
    return performance.now() - this.thawedAt < ms;
  }

  /** Whoever holds the processes for longer than a periodic save does must set this. */
  set suspended(isSuspended: boolean) {
    this.resumedAt = isSuspended ? Infinity : performance.now();
  }

  /** This is as `wasFrozenWithin`, for a deadline that a process has to meet. */
  wasStoppedWithin(ms: number): boolean {
    return this.wasFrozenWithin(ms) || performance.now() - this.resumedAt < ms;
  }

  /** The guest enforces `timeoutMs`, but the caller must keep a deadline of its own in case the guest fails to. */
  spawn(request: SpawnRequest): GuestProcess {
    return spawn(this.connection, request);
  }

  spawnWaiting(command: ProcessCommand): WaitingProcess {
    return spawnWaiting(this.connection, command);
  }

  startLiveProcess(command: LiveCommand): Promise<LiveProcess> {
    return this.withDeadline(startProcess(this.connection, command));
  }

  /** Creates any missing parent folders too. */
  writeFile(path: GuestPath, content: Buffer, mode: number = DEFAULT_FILE_MODE): Promise<void> {
    const id = this.sendRequest(FrameType.write, encodeFields(mode, path));
    return this.withDeadline(sendStream(this.connection, id, content));
  }

  /** Reads at most `maxBytes` from the start of a regular file. */
  async readFile(path: GuestPath, maxBytes: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    const id = this.sendRequest(FrameType.read, encodeFields(maxBytes, path));
    const bounds = { headBytes: maxBytes, tailBytes: 0 };
    await this.withDeadline(receiveStream(this.connection, id, bounds, (chunk) => chunks.push(chunk)));
    return Buffer.concat(chunks);
  }

  /** Creates any missing parent folders too. If the file cannot be written, the stream fails with the error. */
  createWriteStream(path: GuestPath): Writable {
    const id = this.sendRequest(FrameType.write, encodeFields(DEFAULT_FILE_MODE | WRITE_TRUE_TIME, path));
    return openSink(this.connection, id);
  }

  createReadStream(path: GuestPath): Readable {
    const id = this.sendRequest(FrameType.read, encodeFields(UNBOUNDED, path));
    return openSource(this.connection, id);
  }

  stat(path: GuestPath): Promise<FileInfo> {
    const id = this.sendRequest(FrameType.stat, encodeFields(path));
    return this.expectReply(id, FrameType.info, parseFileInfo);
  }

  /** Returns how many bytes are in use on the file system that holds the path. */
  usedBytes(path: GuestPath): Promise<number> {
    const id = this.sendRequest(FrameType.space, encodeFields(path));
    return this.expectReply(id, FrameType.info, (frame) => readI64s(frame, 1)[0] ?? 0);
  }

  /** Creates any missing parent folders of the new path too. */
  rename(from: GuestPath, to: GuestPath): Promise<void> {
    return this.expectDone(this.sendRequest(FrameType.rename, encodeFields(from, to)));
  }

  /** Returns the target that a symbolic link holds, without following it. */
  readLink(path: GuestPath): Promise<Buffer> {
    const id = this.sendRequest(FrameType.readLink, encodeFields(path));
    return this.expectReply(id, FrameType.info, parseLinkTarget);
  }

  /** Creates a symbolic link, and any missing parent folders. */
  makeLink(path: GuestPath, target: Buffer): Promise<void> {
    return this.expectDone(this.sendRequest(FrameType.makeLink, encodeFields(path, target)));
  }

  inotify(): Inotify {
    const streamId = this.sendRequest(FrameType.watch, Buffer.alloc(0));
    return {
      events: openSource(this.connection, streamId),
      add: async (folder) => {
        const id = this.sendRequest(FrameType.watchAdd, encodeFields(streamId, folder));
        return this.expectReply(id, FrameType.started, readU32);
      },
    };
  }

  /** Connects to a port on the container's loopback. */
  tunnel(port: number): Promise<Duplex> {
    return this.withDeadline(openSocket(this.connection, FrameType.tunnel, encodeFields(port)));
  }

  /** Listens on a free port of the container's loopback, and returns its number. A later call returns the same. */
  listen(): Promise<number> {
    const id = this.sendRequest(FrameType.listen, Buffer.alloc(0));
    return this.expectReply(id, FrameType.started, readU32);
  }

  /** Waits, with no deadline, for the next connection to the port from `listen`. Only one call may be pending. */
  accept(): Promise<Duplex> {
    return openSocket(this.connection, FrameType.accept, Buffer.alloc(0));
  }

  /** Lists one folder without following links. `complete` is false if the folder has more than `maxEntries`. */
  async list(path: GuestPath, maxEntries: number): Promise<{ entries: FolderEntry[]; complete: boolean }> {
    const entries: FolderEntry[] = [];
    const id = this.sendRequest(FrameType.list, encodeFields(maxEntries, path));
    const listed = this.connection.expect<void>(id, (frame) => {
      if (frame.type === FrameType.done) return { result: undefined };
      if (frame.type !== FrameType.entry || entries.length === maxEntries) unexpectedFrame(frame);
      entries.push(parseFolderEntry(frame));
      return undefined;
    });
    try {
      await this.withDeadline(listed);
      return { entries, complete: true };
    } catch (error) {
      if (error instanceof GuestSyscallError && error.code === 'E2BIG') return { entries, complete: false };
      throw error;
    }
  }

  /** Removes a file or a whole tree. A missing path is not an error. */
  remove(path: GuestPath): Promise<void> {
    return this.expectDone(this.sendRequest(FrameType.remove, encodeFields(path)));
  }

  /** Creates any missing parent folders too. If the folder already exists, it is given the mode. */
  makeFolder(path: GuestPath, mode: number = DEFAULT_FOLDER_MODE): Promise<void> {
    const pathWithSlash = Buffer.concat([Buffer.from(path), Buffer.from('/')]);
    return this.expectDone(this.sendRequest(FrameType.mkdir, encodeFields(mode, pathWithSlash)));
  }

  /** Stops every process, until `releaseProcesses`. A process that starts in between is not stopped. */
  holdProcesses(): Promise<void> {
    return this.expectDone(this.sendRequest(FrameType.hold, Buffer.alloc(0)));
  }

  releaseProcesses(): Promise<void> {
    return this.expectDone(this.sendRequest(FrameType.release, Buffer.alloc(0)));
  }

  /** Opens a stream of the records of a tree (core/trees/records.ts). Only one may be open at a time. */
  exportTree(request: TreeExportRequest): Readable {
    const id = this.sendRequest(FrameType.export, encodeExportRequest(request));
    return openSource(this.connection, id, true);
  }

  /** Opens a stream that makes files from the records of a tree. Only one may be open at a time. */
  importTree({ area, base, flags = 0 }: TreeImportRequest): Writable {
    const id = this.sendRequest(FrameType.import, encodeFields(flags, area, base));
    return openSink(this.connection, id, true);
  }

  /** Runs `work` while the stream is empty in both directions. Other requests wait, and their deadlines are extended. */
  async whileQuiesced<T>(work: (quiescence: Quiescence) => Promise<T>): Promise<T> {
    const quiet = this.expectDone(this.sendRequest(FrameType.quiesce, Buffer.alloc(0)));
    const quiescence = { since: performance.now(), nextId: this.connection.nextId };
    const sendWithheld = this.connection.withholdFrames();
    try {
      await quiet;
      this.frozen = true;
      // The guest's last frames are acted on first.
      await nextTurn();
      return await work(quiescence);
    } finally {
      this.frozen = false;
      sendWithheld(FrameType.continue);
    }
  }

  /** This must be the first request to a guest that was restored from saved memory. Its processes stay held. */
  reattach(nextId: number, handles: readonly ProcessHandle[]): Promise<Map<number, LiveProcess>> {
    this.connection.nextId = nextId;
    return this.withDeadline(reattach(this.connection, handles));
  }

  close(reason: string = 'The container was closed.'): void {
    this.connection.close(reason);
  }

  /** Returns the id that the replies will carry. */
  private sendRequest(type: number, payload: Buffer): number {
    const id = this.connection.reserveIds(1);
    this.connection.send(type, id, payload);
    return id;
  }

  private expectDone(id: number): Promise<void> {
    return this.expectReply(id, FrameType.done, () => undefined);
  }

  private expectReply<T>(id: number, type: number, parse: (frame: Frame) => T): Promise<T> {
    const reply = this.connection.expect(id, (frame) => {
      if (frame.type !== type) unexpectedFrame(frame);
      return { result: parse(frame) };
    });
    return this.withDeadline(reply);
  }

  /** A guest that misses the deadline is taken to be hung, so the whole connection is closed. */
  private withDeadline<T>(reply: Promise<T>): Promise<T> {
    const timer = setTimeout(() => {
      if (this.wasFrozenWithin(REPLY_DEADLINE_MS)) timer.refresh();
      else this.close('The guest did not answer in time.');
    }, REPLY_DEADLINE_MS);
    return reply.finally(() => clearTimeout(timer));
  }
}
