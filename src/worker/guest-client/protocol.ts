// Encodes and parses the frames between a worker and its guest. src/guest/native/protocol.h describes each frame's
// payload, and a test checks that the numbers in the two files agree.

export const PROTOCOL_VERSION = 8;
/** A frame's header is a u32 payload length, a u8 type and a u32 id. All integers are big-endian. */
export const FRAME_HEADER_BYTES = 9;
const U32_BYTES = 4;
const TYPE_OFFSET = 4;
const ID_OFFSET = 5;
/** The guest accepts no larger payload. */
export const MAX_REQUEST_BYTES = 1024 * 1024;
/** A stream's data is cut into payloads of at most this size, and the guest may send no larger payload of any type. */
export const CHUNK_BYTES = 64 * 1024;
/** This much of one stream may be in flight before its reader must grant more credit. */
export const WINDOW_BYTES = 256 * 1024;
/** A tree has a wider window, because it is large and nothing has to be buffered for it in the guest. */
export const TREE_WINDOW_BYTES = 2 * 1024 * 1024;
/** As the limit on a stream or a file's bytes, this value asks for all of them. */
export const UNBOUNDED = 0xffff_ffff;
/**
 * With this flag in a write's mode, the file keeps its real modification time. Without it, the guest sets that time a
 * second back, so that any later write by a program changes it.
 */
export const WRITE_TRUE_TIME = 0x1_0000;

/** The guest sends its hello with an id that no request uses. */
export const HELLO_ID = 0;

export const FrameType = {
  // Both sides send these, for a stream.
  data: 1,
  end: 2,
  credit: 3,

  // The worker sends these.
  spawn: 16,
  signal: 17,
  write: 18,
  read: 19,
  list: 20,
  remove: 21,
  mkdir: 22,
  resume: 23,
  close: 24,
  resize: 25,
  signalFamily: 26,
  stat: 27,
  rename: 28,
  space: 29,
  watch: 30,
  watchAdd: 31,
  tunnel: 48,
  listen: 49,
  accept: 50,
  readLink: 51,
  makeLink: 52,
  hold: 53,
  release: 54,
  export: 55,
  import: 56,
  greet: 57,
  quiesce: 58,
  continue: 59,
  reattach: 60,

  // The guest sends these.
  hello: 32,
  done: 33,
  failed: 34,
  started: 35,
  exited: 36,
  tail: 37,
  entry: 38,
  info: 39,
} as const;

export interface Frame {
  type: number;
  id: number;
  payload: Buffer;
}

/** The guest sent something that a correct guest never would. */
export class ProtocolViolationError extends Error {
  override name = 'ProtocolViolationError';
}

export function encodeFrameHeader({ type, id, payload }: Frame): Buffer {
  if (payload.length > MAX_REQUEST_BYTES) throw new RangeError('The frame is larger than the guest accepts.');
  const header = Buffer.allocUnsafe(FRAME_HEADER_BYTES);
  header.writeUInt32BE(payload.length, 0);
  header.writeUInt8(type, TYPE_OFFSET);
  header.writeUInt32BE(id, ID_OFFSET);
  return header;
}

export function encodeFrame(frame: Frame): Buffer {
  return Buffer.concat([encodeFrameHeader(frame), frame.payload]);
}

/**
 * A number is encoded as a u32. A string or a buffer is a text: a u32 length, the bytes and a NUL. An array is a u32
 * count followed by that many texts.
 */
type Field = number | string | Buffer | readonly string[];

export function encodeFields(...fields: Field[]): Buffer {
  const bytes = Buffer.allocUnsafe(fields.reduce<number>((total, field) => total + sizeOf(field), 0));
  let offset = 0;
  for (const field of fields) offset = writeField(bytes, offset, field);
  return bytes;
}

function sizeOf(field: Field): number {
  if (typeof field === 'number') return U32_BYTES;
  if (typeof field === 'string' || Buffer.isBuffer(field)) return U32_BYTES + Buffer.byteLength(field) + 1;
  return field.reduce((total, text) => total + sizeOf(text), U32_BYTES);
}

/** Returns the offset after the field. */
function writeField(bytes: Buffer, offset: number, field: Field): number {
  if (typeof field === 'number') return bytes.writeUInt32BE(field, offset);
  if (typeof field !== 'string' && !Buffer.isBuffer(field)) {
    return field.reduce((next, text) => writeField(bytes, next, text), bytes.writeUInt32BE(field.length, offset));
  }
  if (field.includes('\0')) throw new RangeError('A text for the guest holds a NUL.');
  const start = offset + U32_BYTES;
  const length = typeof field === 'string' ? bytes.write(field, start) : field.copy(bytes, start);
  bytes.writeUInt32BE(length, offset);
  return bytes.writeUInt8(0, start + length);
}

export function readU32({ payload }: Frame): number {
  if (payload.length !== 4) throw new ProtocolViolationError('a count has the wrong length');
  return payload.readUInt32BE();
}

export function readI64s({ payload }: Frame, count: number): number[] {
  if (payload.length !== 8 * count) throw new ProtocolViolationError('a list of counts has the wrong length');
  const values = Array.from({ length: count }, (_, index) => Number(payload.readBigInt64BE(8 * index)));
  if (!values.every(Number.isSafeInteger)) throw new ProtocolViolationError('a count is out of range');
  return values;
}

/** Cuts a byte stream into frames, holding at most one unfinished frame. */
export class FrameParser {
  private readonly header = Buffer.alloc(FRAME_HEADER_BYTES);
  /** This is undefined while the header is still being filled. */
  private payload: Buffer | undefined;
  private filledBytes = 0;
  /** This many bytes of the current frame are still to be passed on as they arrive. */
  private bulkBytes = 0;

  /** Data for which `isBulk` is true is not copied. Each piece of it that arrives is passed on as a frame of its own. */
  constructor(private readonly isBulk: (id: number) => boolean = () => false) {}

  *push(chunk: Buffer): Generator<Frame> {
    let offset = 0;
    while (true) {
      if (this.bulkBytes > 0) {
        const piece = chunk.subarray(offset, offset + this.bulkBytes);
        if (piece.length === 0) return;
        offset += piece.length;
        this.bulkBytes -= piece.length;
        yield this.toFrame(piece);
        continue;
      }
      const target = this.payload ?? this.header;
      const copied = chunk.copy(target, this.filledBytes, offset);
      offset += copied;
      this.filledBytes += copied;
      if (this.filledBytes < target.length) return;
      this.filledBytes = 0;
      if (this.payload) {
        this.payload = undefined;
        yield this.toFrame(target);
      } else {
        this.beginPayload();
      }
    }
  }

  private beginPayload(): void {
    const { header } = this;
    const length = header.readUInt32BE(0);
    if (length > CHUNK_BYTES) throw new ProtocolViolationError('a frame is too long');
    const isBulk = header.readUInt8(TYPE_OFFSET) === FrameType.data && this.isBulk(header.readUInt32BE(ID_OFFSET));
    if (isBulk && length > 0) this.bulkBytes = length;
    else this.payload = Buffer.allocUnsafe(length);
  }

  private toFrame(payload: Buffer): Frame {
    return { type: this.header.readUInt8(TYPE_OFFSET), id: this.header.readUInt32BE(ID_OFFSET), payload };
  }
}
