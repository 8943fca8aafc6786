// The handlers for commands and terminals. Each translates E2B's messages into a call to `sandbox.commands`
// (../commands/commands.ts), which has the guest start the process inside the container.
import {
  type PROCESS_ROUTES,
  type ProcessEvent,
  type ProcessInfo,
  type ProcessInput,
  type Pty,
  SIGNAL_NUMBERS,
} from '../../../core/contract/e2b/envd/process-routes.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import type { TerminalSize } from '../../guest-client/live-process.js';
import type { SandboxCommand } from '../commands/command.js';
import type { Replay } from '../commands/transcript.js';
import { toProcessEvent } from '../commands/wire-events.js';
import type { Handlers } from './bind-handlers.js';
import { connectTimeoutOf, firstRequest } from './connect.js';

export const PROCESS_HANDLERS: Handlers<typeof PROCESS_ROUTES> = {
  async *start(requests, { sandbox, request, signal }) {
    const { process, pty, tag, stdin, transcript } = await firstRequest(requests);
    yield* await sandbox.commands.start(
      {
        argv: [process.cmd, ...process.args],
        env: process.envs,
        cwd: process.cwd,
        tag,
        stdin,
        terminal: pty ? toTerminalSize(pty) : undefined,
        timeoutMs: connectTimeoutOf(request),
        transcriptPath: transcript,
      },
      signal,
      (command) => followCommand(command, signal),
    );
  },

  async *connect(requests, { sandbox, signal, buffers }) {
    const { process, offset } = await firstRequest(requests);
    const evenIfEnded = true;
    const command = sandbox.commands.find(process, evenIfEnded);
    const replay = offset === undefined ? undefined : command.replayFrom(offset);
    buffers.reserve(replay?.bytes ?? 0);
    yield* followCommand(command, signal, replay);
  },

  list(_request, { sandbox }) {
    return { processes: sandbox.commands.running.map(toProcessInfo) };
  },

  async sendInput({ process, input }, { sandbox }) {
    await writeInput(sandbox.commands.find(process), input);
    return {};
  },

  async *streamInput(requests, { sandbox }) {
    let command: SandboxCommand | undefined;
    for await (const { start, data } of requests) {
      if (start) command = sandbox.commands.find(start.process);
      if (!data) continue;
      if (!command) throw new SandboxError('invalid', 'The first message must be a start.');
      await writeInput(command, data.input);
    }
    yield {};
  },

  closeStdin({ process }, { sandbox }) {
    sandbox.commands.find(process).closeInput();
    return {};
  },

  async sendSignal({ process, signal }, { sandbox }) {
    const command = sandbox.commands.find(process);
    if (signal === 'SIGNAL_SIGTERM' || signal === SIGNAL_NUMBERS.SIGNAL_SIGTERM) command.terminate();
    else await command.kill();
    return {};
  },

  update({ process, pty }, { sandbox }) {
    const command = sandbox.commands.find(process);
    if (pty) command.resize(toTerminalSize(pty));
    return {};
  },
};

/** This is not itself a generator, because it must subscribe at once. A generator would wait for its first read. */
function followCommand(command: SandboxCommand, signal: AbortSignal, replay?: Replay): AsyncIterable<ProcessEvent> {
  const events = command.follow(signal, replay);
  async function* translate(): AsyncGenerator<ProcessEvent> {
    yield { event: { start: { pid: command.pid, offset: replay?.offset, replayBytes: replay?.bytes } } };
    for await (const event of events) yield toProcessEvent(event, command.request.terminal !== undefined);
  }
  return translate();
}

function writeInput(command: SandboxCommand, { stdin, pty }: ProcessInput): Promise<void> {
  if (pty !== undefined && !command.request.terminal) throw new SandboxError('invalid', 'The command has no terminal.');
  return command.write(Buffer.from(pty ?? stdin ?? '', 'base64'));
}

function toTerminalSize({ size }: Pty): TerminalSize {
  return { columns: size.cols, rows: size.rows };
}

function toProcessInfo({ pid, request }: SandboxCommand): ProcessInfo {
  const [cmd, ...args] = request.argv;
  return { pid, tag: request.tag, config: { cmd, args, envs: request.env, cwd: request.cwd } };
}
