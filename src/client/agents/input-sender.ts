// Sends a caller's input to a command, one call at a time so that it arrives in order, across reconnections.
import { messageOf } from '../../core/system/errors.js';
import { FumehoodError } from '../errors.js';
import type { SandboxConnection } from '../sandboxes/sandbox-connection.js';
import type { CommandRecord } from './command-record.js';
import { hasStatus, Outage } from './outage.js';
import type { AgentOptions } from './types.js';

const MAX_BYTES_PER_CALL = 2 ** 20;

export class InputSender {
  private sending: Promise<void> | undefined;

  constructor(
    private readonly sandbox: SandboxConnection,
    private readonly record: CommandRecord,
    private readonly input: AsyncIterable<Uint8Array>,
    private readonly options: AgentOptions & { signal: AbortSignal },
  ) {}

  /**
   * Call this at each connection. It resolves once the input has ended and the command has been told so, which a
   * command that was started again needs too.
   */
  async resume(): Promise<void> {
    this.sending ??= this.sendAll();
    await this.sending;
    if (this.record.hasTerminal) return;
    const close = (): Promise<void> => this.sandbox.closeInput({ tag: this.record.tag }, this.options.signal);
    await new Outage({ signal: this.options.signal }).rideOut(close).catch((error: unknown) => {
      // The command's own stream tells if it has ended, or its sandbox has.
      if (!hasStatus(error, 404, 502)) throw error;
    });
  }

  private async sendAll(): Promise<void> {
    for await (const bytes of this.input) {
      for (let offset = 0; offset < bytes.length; offset += MAX_BYTES_PER_CALL) {
        if (!(await this.send(bytes.subarray(offset, offset + MAX_BYTES_PER_CALL)))) return;
      }
    }
  }

  /** Returns false if the command takes no more input. A call is never repeated, because it may have arrived. */
  private async send(bytes: Uint8Array): Promise<boolean> {
    try {
      await this.sandbox.sendInput({ tag: this.record.tag }, bytes, this.options.signal);
      return true;
    } catch (error) {
      this.options.signal.throwIfAborted();
      // A person sees which keys were lost, and types them again.
      if (this.record.hasTerminal) return true;
      if (hasStatus(error, 400)) {
        const message = "The command's input was closed, by itself or by another attach, so it does not get the rest.";
        await this.options.onEvent?.({ type: 'notice', message });
      }
      if (hasStatus(error, 400, 404)) return false;
      throw new FumehoodError(`The command did not get all of its input. ${messageOf(error)}`, { cause: error });
    }
  }
}
