import type { Duplex } from 'node:stream';
import { Connection, GuestRefusal, outOfPlace, type Receiver } from './connection.js';
import { type Command, type GuestProcess, type HeldProcess, hold, type SpawnRequest, spawn } from './process.js';
import { encodeFields, type Frame, FrameType, PROTOCOL_VERSION, ProtocolViolation, readU32 } from './protocol.js';
import { receiveStream, sendStream } from './streams.js';

/** Where every container has the guest, its probe and the interpreter shims. */
export const GUEST_DIR = '/.fumehood';

const ANSWER_DEADLINE_MS = 30_000;

/** A name in a container is any bytes, so a path that came from one stays a buffer. */
export type GuestPath = string | Buffer;

export interface FolderEntry {
  name: Buffer;
  kind: 'file' | 'folder' | 'other';
  mode: number;
  sizeBytes: number;
  modifiedNs: bigint;
}

/** What a worker can ask of a container. Every answer is checked, because the container is not trusted. */
export class Guest {
  private constructor(private readonly connection: Connection) {}

  static async connect(stream: Duplex): Promise<Guest> {
    const guest = new Guest(new Connection(stream));
    const hello = guest.connection.expect<void>(0, (frame) => {
      if (frame.type !== FrameType.hello) outOfPlace(frame);
      if (readU32(frame) !== PROTOCOL_VERSION) throw new ProtocolViolation('it speaks another version');
      return { result: undefined };
    });
    await guest.inTime(hello);
    return guest;
  }

  get lost(): boolean {
    return this.connection.lost;
  }

  /** The guest enforces `timeoutMs`. A caller keeps a deadline of its own, in case the guest does not. */
  spawn(request: SpawnRequest): GuestProcess {
    return spawn(this.connection, request);
  }

  hold(command: Command): HeldProcess {
    return hold(this.connection, command);
  }

  /** Makes the folders above the file too. */
  writeFile(path: GuestPath, content: Buffer, mode: number = 0o644): Promise<void> {
    return this.inTime(sendStream(this.connection, this.ask(FrameType.write, encodeFields(mode, path)), content));
  }

  /** At most `maxBytes` from the start of a regular file. */
  async readFile(path: GuestPath, maxBytes: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    const id = this.ask(FrameType.read, encodeFields(maxBytes, path));
    const bounds = { headBytes: maxBytes, tailBytes: 0 };
    await this.inTime(receiveStream(this.connection, id, bounds, (chunk) => chunks.push(chunk)));
    return Buffer.concat(chunks);
  }

  /** One folder, with links not followed. `complete` is false if it has more than `maxEntries`. */
  async list(path: GuestPath, maxEntries: number): Promise<{ entries: FolderEntry[]; complete: boolean }> {
    const entries: FolderEntry[] = [];
    const listed = this.connection.expect<void>(this.ask(FrameType.list, encodeFields(maxEntries, path)), (frame) => {
      if (frame.type === FrameType.done) return { result: undefined };
      if (frame.type !== FrameType.entry || entries.length === maxEntries) outOfPlace(frame);
      entries.push(readEntry(frame));
      return undefined;
    });
    try {
      await this.inTime(listed);
      return { entries, complete: true };
    } catch (error) {
      if (error instanceof GuestRefusal && error.code === 'E2BIG') return { entries, complete: false };
      throw error;
    }
  }

  /** A file or a whole tree. A missing path is no error. */
  remove(path: GuestPath): Promise<void> {
    return this.done(this.ask(FrameType.remove, encodeFields(path)));
  }

  /** Makes the folders above it too. One that exists gets the mode. */
  makeFolder(path: GuestPath, mode: number = 0o755): Promise<void> {
    return this.done(
      this.ask(FrameType.mkdir, encodeFields(mode, Buffer.concat([Buffer.from(path), Buffer.from('/')]))),
    );
  }

  close(reason: string = 'The container was closed.'): void {
    this.connection.close(reason);
  }

  private ask(type: number, payload: Buffer): number {
    const id = this.connection.reserveIds(1);
    this.connection.send(type, id, payload);
    return id;
  }

  private done(id: number): Promise<void> {
    const receiver: Receiver<void> = (frame) =>
      frame.type === FrameType.done ? { result: undefined } : outOfPlace(frame);
    return this.inTime(this.connection.expect(id, receiver));
  }

  private inTime<T>(answer: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.close('The guest did not answer in time.'), ANSWER_DEADLINE_MS);
    return answer.finally(() => clearTimeout(timer));
  }
}

const NAME_OFFSET = 20;
const KINDS: Record<number, FolderEntry['kind']> = { 8: 'file', 4: 'folder' };

function readEntry({ payload }: Frame): FolderEntry {
  const name = payload.subarray(NAME_OFFSET);
  const isName = name.length <= 255 && !/^\.{0,2}$|[/\0]/.test(name.toString('latin1'));
  if (!isName || payload.readBigInt64BE(4) < 0) throw new ProtocolViolation('a folder entry is malformed');
  const mode = payload.readUInt32BE(0);
  return {
    name,
    kind: KINDS[mode >> 12] ?? 'other',
    mode: mode & 0o7777,
    sizeBytes: Number(payload.readBigInt64BE(4)),
    modifiedNs: payload.readBigInt64BE(12),
  };
}
