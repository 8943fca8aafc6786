import type { BlockLocation } from './records.js';

/** Most saves are small, so a pack's buffer starts at this size. */
const FIRST_BUFFER_BYTES = 128 * 1024;

export interface PackSink {
  idOf(number: number): string;
  /** Resolves, and never rejects, when `bytes` may be used again. */
  store(id: string, bytes: Buffer): Promise<void>;
}

/** Gathers pieces into numbered packs. The guest predicts where each block goes, by the same rule as `append`. */
export class PackWriter {
  private buffer: Buffer = Buffer.allocUnsafe(0);
  private filledBytes = 0;
  private readonly spareBuffers: Buffer[] = [];
  /** This is the id of the pack that is being filled. */
  packId: string;

  constructor(
    private readonly sink: PackSink,
    private readonly packBytes: number,
    private number: number,
  ) {
    this.packId = sink.idOf(number);
  }

  get pendingBytes(): number {
    return this.filledBytes;
  }

  /** A piece is never split: if it does not fit in the current pack, it begins the next. */
  append(piece: Buffer): BlockLocation {
    if (this.filledBytes + piece.length > this.packBytes) this.flush();
    if (this.filledBytes + piece.length > this.buffer.length) this.grow(this.filledBytes + piece.length);
    const location = { pack: this.packId, packOffset: this.filledBytes, length: piece.length };
    this.buffer.set(piece, this.filledBytes);
    this.filledBytes += piece.length;
    return location;
  }

  /** Begins to store the current pack, unless it is empty. */
  flush(): void {
    if (this.filledBytes === 0) return;
    const { buffer } = this;
    void this.sink.store(this.packId, buffer.subarray(0, this.filledBytes)).then(() => this.spareBuffers.push(buffer));
    this.buffer = this.spareBuffers.pop() ?? Buffer.allocUnsafe(0);
    this.filledBytes = 0;
    this.packId = this.sink.idOf(++this.number);
  }

  private grow(neededBytes: number): void {
    const larger = Buffer.allocUnsafe(neededBytes <= FIRST_BUFFER_BYTES ? FIRST_BUFFER_BYTES : this.packBytes);
    this.buffer.copy(larger, 0, 0, this.filledBytes);
    this.buffer = larger;
  }
}
