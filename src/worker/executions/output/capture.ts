import { StringDecoder } from 'node:string_decoder';
import type { OutputEvent } from '../../../core/contract/events.js';
import type { Encoding } from '../../../core/contract/request.js';
import { dropPartialCharacter, type TruncatedOutput, tailBytesFor, truncate } from '../../../core/system/truncate.js';
import type { StreamBounds, StreamEnd } from '../../guest-client/bounded-streams.js';
import type { StreamName } from '../../guest-client/process.js';

/** The guest is asked for one byte more than is judged, so that an overflow shows as it happens. */
export function streamBoundsFor(cap: number, judgedBytes: number = cap): StreamBounds {
  return { headBytes: judgedBytes + 1, tailBytes: tailBytesFor(cap) };
}

export interface LiveOutput {
  encoding: Encoding;
  emit(event: OutputEvent): void;
}

/** Keeps one stream of one process for the result, and emits it as live events while it arrives. */
export class OutputCapture {
  /** This is one growing buffer, because a list of chunks would cost far more than its bytes when they are tiny. */
  private buffer = Buffer.alloc(0);
  private length = 0;
  private readonly decoder = new StringDecoder('utf8');

  constructor(
    private readonly stream: StreamName,
    private readonly cap: number,
    private readonly live?: LiveOutput,
  ) {}

  add(chunk: Buffer): void {
    const needed = this.length + chunk.length;
    if (needed > this.buffer.length) this.buffer = Buffer.concat([this.buffer], Math.max(needed, this.length * 2));
    const wasWithinCap = this.length <= this.cap;
    if (wasWithinCap) this.emitBytes(chunk.subarray(0, this.cap - this.length));
    this.length += chunk.copy(this.buffer, this.length);
    if (wasWithinCap && this.length > this.cap) {
      this.live?.emit({ event: 'truncated', data: { stream: this.stream } });
    }
  }

  /** `end` is undefined if the guest was lost before the stream ended. */
  finish(end: StreamEnd | undefined): TruncatedOutput {
    const head = this.buffer.subarray(0, this.length);
    const { tail, totalBytes } = end ?? { tail: Buffer.alloc(0), totalBytes: this.length };
    const isComplete = head.length + tail.length === totalBytes;
    const rest = isComplete ? Buffer.concat([head.subarray(this.cap), tail]) : tail;
    const tailBytes = tailBytesFor(this.cap);
    if (isComplete && rest.length <= tailBytes + 1) {
      this.emitBytes(rest);
    } else {
      const last = rest.subarray(Math.max(0, rest.length - tailBytes));
      // Ending the decoder drops the part of a character that the cap cut off.
      this.decoder.end();
      this.emitBytes(this.live?.encoding === 'base64' ? last : dropPartialCharacter(last));
    }
    this.emitText(this.decoder.end());
    return truncate({ head, tail, totalBytes }, this.cap);
  }

  /** Returns all that was written, unless that was more than `maxBytes`. */
  whole(maxBytes: number): Buffer | undefined {
    return this.length > maxBytes ? undefined : this.buffer.subarray(0, this.length);
  }

  private emitBytes(bytes: Buffer): void {
    if (!this.live) return;
    this.emitText(this.live.encoding === 'base64' ? bytes.toString('base64') : this.decoder.write(bytes));
  }

  private emitText(text: string): void {
    if (text) this.live?.emit({ event: this.stream, data: { text } });
  }
}
