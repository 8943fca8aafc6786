import { findReadyAgent } from '../../core/config/ready-agents.js';
import type { Command } from './types.js';

export function checkCommand(command: Command): void {
  const isValid = Array.isArray(command) && command.every((word) => typeof word === 'string') && Boolean(command[0]);
  if (!isValid) throw new TypeError('command must be an array of strings: a program and its arguments.');
}

/** Returns the command with which a ready agent carries on, or undefined for any other program. */
export function defaultResumeCommand([program, ...args]: Command): Command | undefined {
  const flags = findReadyAgent(program)?.resumeFlags;
  if (!flags) return undefined;
  if (args.includes(flags[0] ?? '')) return [program, ...args];
  // The flags go after any subcommand, and before any `--`.
  const firstFlag = args.findIndex((arg) => arg.startsWith('-'));
  return [program, ...args.toSpliced(firstFlag < 0 ? args.length : firstFlag, 0, ...flags)];
}
