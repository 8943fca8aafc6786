import { FumehoodError } from '../errors.js';

/** A patch is unsafe, is not what git writes, or does not apply. The checkout is as it was. */
export class PatchError extends FumehoodError {
  override name = 'PatchError';
}

/** `Agents.run` failed after the agent may have done work. Its sandbox is kept, and `Agents.connect` takes `agentId`. */
export class AgentError extends FumehoodError {
  override name = 'AgentError';

  constructor(
    readonly agentId: string,
    cause: Error,
  ) {
    super(cause.message, { cause });
  }
}

/** The server did not start the command, as when the key's policy denies it. */
export class StartRefusedError extends FumehoodError {}
