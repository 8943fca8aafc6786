// Turns a command's events into the messages of E2B's process service, for a stream or for a transcript's file.
import type { ProcessEvent } from '../../../core/contract/e2b/envd/process-routes.js';
import type { ProcessExit } from '../../guest-client/exit.js';
import type { OutputChunk } from './transcript.js';

export type CommandEvent = OutputChunk | { type: 'end'; exit: ProcessExit };

export function toProcessEvent(event: CommandEvent, hasTerminal: boolean): ProcessEvent {
  if (event.type === 'end') return toEndEvent(event.exit);
  return { event: { data: { [hasTerminal ? 'pty' : event.type]: event.bytes.toString('base64') } } };
}

function toEndEvent(exit: ProcessExit): ProcessEvent {
  const { exitCode } = exit;
  const status = describeStatus(exit);
  const error = exitCode === 0 ? undefined : status + causeSuffixOf(exit);
  return { event: { end: { exitCode: exitCode ?? -1, exited: exitCode !== null, status, error } } };
}

function describeStatus({ exitCode, signal }: ProcessExit): string {
  if (exitCode !== null) return `exit status ${exitCode}`;
  return `signal: ${signal === 'SIGKILL' ? 'killed' : signal}`;
}

function causeSuffixOf({ timedOut, startError, oomKills, forksRefused, diskFull }: ProcessExit): string {
  if (timedOut) return ': it ran past its timeout';
  if (startError) return `: it could not be started (${startError})`;
  if (oomKills) return ': the sandbox ran out of memory';
  if (forksRefused) return ': the sandbox reached its limit of processes';
  return diskFull ? ': /tmp is full' : '';
}
