// The Connect protocol frames each message of a stream as an "envelope": a flag byte, a 4-byte length, and the message.

export const CONNECT_STREAM_TYPE = 'application/connect+json';
export const ENVELOPE_HEADER_BYTES = 5;
export const ENVELOPE_FLAGS = { message: 0, end: 2 } as const;

export function encodeEnvelope(flag: number, message: unknown): Buffer {
  const json = JSON.stringify(message);
  const framed = Buffer.allocUnsafe(ENVELOPE_HEADER_BYTES + Buffer.byteLength(json));
  framed.writeUInt8(flag, 0);
  framed.writeUInt32BE(framed.length - ENVELOPE_HEADER_BYTES, 1);
  framed.write(json, ENVELOPE_HEADER_BYTES);
  return framed;
}

/** Reassembles envelopes from a stream that arrives in chunks of any size. */
export class EnvelopeParser {
  private pending: Uint8Array[] = [];
  private pendingBytes = 0;
  /** The chunks are joined only once this many bytes are here, so that a large message is not copied for each chunk. */
  private neededBytes = ENVELOPE_HEADER_BYTES;

  /** `checkHeader` sees each header before its message is buffered, and throws to reject the stream. */
  constructor(private readonly checkHeader: (flag: number, length: number) => void) {}

  get isInsideEnvelope(): boolean {
    return this.pendingBytes > 0;
  }

  /** Yields the envelopes that this chunk completes. Read them all before pushing the next chunk. */
  *push(chunk: Uint8Array): Generator<{ flag: number; message: Buffer }> {
    this.pending.push(chunk);
    this.pendingBytes += chunk.length;
    if (this.pendingBytes < this.neededBytes) return;

    let rest = Buffer.concat(this.pending);
    this.neededBytes = ENVELOPE_HEADER_BYTES;
    while (rest.length >= ENVELOPE_HEADER_BYTES) {
      const flag = rest.readUInt8(0);
      const length = rest.readUInt32BE(1);
      this.checkHeader(flag, length);
      const end = ENVELOPE_HEADER_BYTES + length;
      if (rest.length < end) {
        this.neededBytes = end;
        break;
      }
      yield { flag, message: rest.subarray(ENVELOPE_HEADER_BYTES, end) };
      rest = rest.subarray(end);
    }
    this.pending = [rest];
    this.pendingBytes = rest.length;
  }
}
