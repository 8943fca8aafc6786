// Applies a key's rules to a command that is sent to a sandbox, and holds it for a person if they ask for that.
import type { CommandRules } from '../../../core/config/policy.js';
import { describeNonApproval, NO_ROOM_FOR_APPROVAL } from '../../../core/contract/approval.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { whyTooLongToAsk } from '../../../core/policy/ask.js';
import { findAskRules, whyCommandDenied } from '../../../core/policy/commands.js';
import type { CommandRequest } from '../commands/command.js';
import type { Ask } from './asker.js';

/** Nothing can be sent before a command's start, and Node's fetch gives up on a reply that is silent for 5 minutes. */
const MAX_SILENT_CALL_MS = 4 * 60_000;

export interface CommandGateOptions {
  /** Returns the current rules of the sandbox's API key. */
  rules(): CommandRules;
  /** These are the variables that the caller gave the sandbox, which each of its commands gets too. */
  sandboxEnv: Readonly<Record<string, string>>;
  ask: Ask;
  onDenial(message: string): void;
}

export class CommandGate {
  constructor(private readonly options: CommandGateOptions) {}

  /** Resolves if the command may start, and otherwise throws a `SandboxError`. `signal` aborts when the caller has gone. */
  async admit(request: CommandRequest, signal: AbortSignal): Promise<void> {
    const { rules, sandboxEnv, ask } = this.options;
    const commands = [[...request.argv]];
    this.refuseFor(whyCommandDenied(commands, rules()));
    const matched = findAskRules(commands, rules());
    if (matched.length === 0) return;

    const laterInput = request.terminal ? 'terminal' : request.stdin && 'stdin';
    const question = {
      rules: matched,
      commands,
      cwd: request.cwd || null,
      env: { ...sandboxEnv, ...request.env },
      otherInputs: laterInput ? [laterInput] : [],
    } satisfies Parameters<Ask>[0];
    this.refuseFor(whyTooLongToAsk(question));
    const outcome = await ask(question, {
      signal,
      timeoutMs: Math.min(request.timeoutMs ?? Infinity, MAX_SILENT_CALL_MS),
    });
    signal.throwIfAborted();
    if (outcome === 'no room') throw new SandboxError('exhausted', `command: ${NO_ROOM_FOR_APPROVAL}`);
    if (outcome.status !== 'approved')
      throw new SandboxError('denied', `The command did not run. ${describeNonApproval(outcome)}`);
    // The operator may have added a deny rule during the wait.
    this.refuseFor(whyCommandDenied(commands, rules()));
  }

  private refuseFor(reason: string | undefined): void {
    if (!reason) return;
    this.options.onDenial(`command: ${reason}`);
    throw new SandboxError('denied', `command: ${reason}`);
  }
}
