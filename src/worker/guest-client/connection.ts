import type { Duplex } from 'node:stream';
import { messageOf } from '../../core/system/errors.js';
import { errnoName } from './linux.js';
import {
  encodeFrame,
  encodeFrameHeader,
  type Frame,
  FrameParser,
  FrameType,
  ProtocolViolationError,
  readU32,
} from './protocol.js';

/** The guest ended, hung or broke the protocol. Its container can take no more requests. */
export class GuestLostError extends Error {
  override name = 'GuestLostError';
}

/** A system call failed in the container, and the guest still works. `code` is the errno's name, such as ENOENT. */
export class GuestSyscallError extends Error {
  override name = 'GuestSyscallError';

  constructor(readonly code: string) {
    super(`The guest answered ${code}.`);
  }
}

/**
 * Handles one frame of an exchange. It returns the result if that frame was the last, or undefined if more are to come.
 * It throws if the frame is not valid at this point, which closes the connection.
 */
export type FrameHandler<T> = (frame: Frame) => { result: T } | undefined;

/** An exchange is all the frames that carry one id: the replies to a request, or the contents of a stream. */
interface Exchange {
  receive(frame: Frame): void;
  fail(error: Error): void;
  isBulk: boolean;
}

/**
 * Multiplexes exchanges over the guest's stdin and stdout. One invalid frame fails all of them. The engine supplies the
 * stream, and src/guest/native/main.c reads its other end.
 */
export class GuestConnection {
  private readonly exchanges = new Map<number, Exchange>();
  /** No request has had this id, or a higher one. */
  nextId = 1;
  /** While this is set, frames wait here and are not sent. */
  private withheld: Buffer[] | undefined;
  private lostError: GuestLostError | undefined;
  private resolveClosed: (lostError: GuestLostError) => void = () => {};
  readonly closed = new Promise<GuestLostError>((resolve) => {
    this.resolveClosed = resolve;
  });

  constructor(private readonly stream: Duplex) {
    const parser = new FrameParser((id) => this.exchanges.get(id)?.isBulk === true);
    stream.on('data', (chunk: Buffer) => {
      try {
        for (const frame of parser.push(chunk)) this.dispatch(frame);
      } catch (error) {
        this.close(`The guest broke the protocol: ${messageOf(error)}.`);
      }
    });
    stream.on('error', (error) => this.close(`The guest's stream failed: ${error.message}.`));
    for (const event of ['end', 'close']) stream.on(event, () => this.close('The guest ended.'));
    stream.resume();
  }

  get lost(): boolean {
    return this.lostError !== undefined;
  }

  /** Reserves `count` consecutive ids, and returns the first. */
  reserveIds(count: number): number {
    const firstId = this.nextId;
    this.nextId += count;
    return firstId;
  }

  send(type: number, id: number, payload: Buffer = Buffer.alloc(0)): void {
    if (!this.lostError) this.write(encodeFrame({ type, id, payload }));
  }

  /** Sends a stream's data without copying it, so the caller must not change it until the guest has read it. */
  sendBulk(id: number, payload: Buffer): void {
    if (this.lostError) return;
    this.write(encodeFrameHeader({ type: FrameType.data, id, payload }));
    this.write(payload);
  }

  /** Sends no frame until the returned function is called. That sends a frame of `firstType`, and then the others. */
  withholdFrames(): (firstType: number) => void {
    const withheld: Buffer[] = [];
    this.withheld = withheld;
    return (firstType) => {
      this.withheld = undefined;
      this.send(firstType, this.reserveIds(1));
      if (!this.lostError) for (const bytes of withheld) this.write(bytes);
    };
  }

  /**
   * Passes each frame with this id to `handler`, until that returns a result or the guest reports a failure. With `isBulk`,
   * data comes in the pieces that the engine delivers, which are not copied.
   */
  expect<T>(id: number, handler: FrameHandler<T>, isBulk: boolean = false): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      if (this.lostError) throw this.lostError;
      const receive = (frame: Frame): void => {
        const outcome = handler(frame);
        if (!outcome) return;
        this.exchanges.delete(id);
        resolve(outcome.result);
      };
      this.exchanges.set(id, { receive, fail: reject, isBulk });
    });
  }

  fail(id: number, error: Error): void {
    this.exchanges.get(id)?.fail(error);
    this.exchanges.delete(id);
  }

  /** Fails every exchange. The guest exits when its stdin closes, and every process in the container ends with it. */
  close(reason: string): void {
    this.lostError ??= new GuestLostError(reason);
    this.resolveClosed(this.lostError);
    for (const id of this.exchanges.keys()) this.fail(id, this.lostError);
    this.stream.destroy();
  }

  private write(bytes: Buffer): void {
    if (this.withheld) {
      this.withheld.push(bytes);
    } else {
      this.corkForThisTick();
      this.stream.write(bytes);
    }
  }

  /** Corking joins all the frames that are sent in one tick into one write. */
  private corkForThisTick(): void {
    if (this.stream.writableCorked) return;
    this.stream.cork();
    process.nextTick(() => this.stream.uncork());
  }

  private dispatch(frame: Frame): void {
    const exchange = this.exchanges.get(frame.id);
    if (!exchange) throw new ProtocolViolationError('a frame answers no request');
    if (frame.type === FrameType.failed) this.fail(frame.id, new GuestSyscallError(errnoName(readU32(frame))));
    else exchange.receive(frame);
  }
}

export function unexpectedFrame(frame: Frame): never {
  throw new ProtocolViolationError(`a frame of type ${frame.type} is out of place`);
}
