// A client for QMP, the protocol of QEMU's monitor: one JSON object to a line. QEMU may have been taken over, so all that
// it sends is bounded.
import type { Duplex } from 'node:stream';
import { z } from 'zod';
import { EngineError } from '../engine.js';

const MAX_LINE_CHARACTERS = 64 * 1024;
/** QEMU may send this much after each command, with its events. */
const MAX_CHARACTERS_PER_COMMAND = 256 * 1024;

const messageSchema = z.object({
  return: z.unknown().optional(),
  error: z.object({ desc: z.string() }).optional(),
});

interface PendingCommand {
  name: string;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

export class QmpClient {
  private readonly pending: PendingCommand[] = [];
  private unfinishedLine = '';
  private allowedCharacters = MAX_CHARACTERS_PER_COMMAND;
  private failure: Error | undefined;

  /** `onViolation` is called if QEMU breaks the protocol. */
  constructor(
    private readonly socket: Duplex,
    onViolation: () => void,
  ) {
    socket.setEncoding('utf8').on('data', (text: string) => {
      try {
        this.receive(text);
      } catch {
        socket.destroy();
        onViolation();
      }
    });
    socket.on('close', () => {
      this.failure = new EngineError('QEMU has ended.');
      for (const { reject } of this.pending.splice(0)) reject(this.failure);
    });
    // If this fails, so does the next command.
    this.execute('qmp_capabilities').catch(() => {});
  }

  /** QEMU answers commands in their order, so several can be under way. The caller sets the deadline. */
  execute(name: string, args?: object): Promise<unknown> {
    if (this.failure) return Promise.reject(this.failure);
    this.allowedCharacters = MAX_CHARACTERS_PER_COMMAND;
    this.socket.write(`${JSON.stringify({ execute: name, arguments: args })}\n`);
    return new Promise((resolve, reject) => this.pending.push({ name, resolve, reject }));
  }

  private receive(text: string): void {
    this.allowedCharacters -= text.length;
    const lines = (this.unfinishedLine + text).split('\n');
    this.unfinishedLine = lines.pop() ?? '';
    if (this.allowedCharacters < 0 || this.unfinishedLine.length > MAX_LINE_CHARACTERS) {
      throw new RangeError('QEMU has sent too much.');
    }
    for (const line of lines) {
      const message = messageSchema.parse(JSON.parse(line));
      // The greeting and the events are of no use to us.
      if (message.return === undefined && !message.error) continue;
      const command = this.pending.shift();
      if (!command) throw new RangeError('QEMU has answered no command.');
      if (message.error) command.reject(new EngineError(`QEMU refused ${command.name}: ${message.error.desc}`));
      else command.resolve(message.return);
    }
  }
}
