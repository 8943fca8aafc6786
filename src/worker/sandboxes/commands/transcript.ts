// The last part of a command's output, which a caller who has lost its connection can have again.
import type { StreamName } from '../../guest-client/process.js';

export const TRANSCRIPT_BYTES = 1024 * 1024;
/** This bounds the bookkeeping for a command that keeps switching between stdout and stderr. */
const MAX_RUNS = 4096;

export interface OutputChunk {
  type: StreamName;
  bytes: Buffer;
}

export interface Replay {
  /** This many bytes of output came before the first chunk. */
  offset: number;
  chunks: OutputChunk[];
  /** This is the size of all the chunks. */
  bytes: number;
}

/** An offset counts the bytes of both streams together, in the order in which they were sent. */
export class Transcript {
  private readonly ring: Buffer;
  /** A run is a stretch of one stream's output. It lasts until the next run's offset. */
  private readonly runs: { type: StreamName; offset: number }[] = [];

  constructor(
    public endOffset: number = 0,
    capacityBytes: number = TRANSCRIPT_BYTES,
  ) {
    this.ring = Buffer.alloc(capacityBytes);
  }

  add({ type, bytes }: OutputChunk): void {
    if (this.runs.at(-1)?.type !== type) this.runs.push({ type, offset: this.endOffset });
    if (this.runs.length > MAX_RUNS) this.runs.shift();
    for (let copied = 0; copied < bytes.length; ) {
      copied += bytes.copy(this.ring, (this.endOffset + copied) % this.ring.length, copied);
    }
    this.endOffset += bytes.length;
  }

  /** The replay starts later than `wantedOffset` if the output from there is no longer kept. */
  replayFrom(wantedOffset: number): Replay {
    const firstKept = Math.max(this.runs[0]?.offset ?? this.endOffset, this.endOffset - this.ring.length);
    const offset = Math.min(Math.max(wantedOffset, firstKept), this.endOffset);
    const chunks = this.runs.flatMap(({ type, offset: runOffset }, index) => {
      const start = Math.max(runOffset, offset);
      const end = this.runs[index + 1]?.offset ?? this.endOffset;
      return start < end ? [{ type, bytes: this.copyOut(start, end) }] : [];
    });
    return { offset, chunks, bytes: this.endOffset - offset };
  }

  private copyOut(start: number, end: number): Buffer {
    return Buffer.concat([this.ring.subarray(start % this.ring.length), this.ring], end - start);
  }
}
