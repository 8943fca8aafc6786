// Connects an agent's command to this process's terminal or pipes, and deals with however it ends.
import { StartRefusedError } from '../../../client/agents/errors.js';
import type { AgentEvent, AgentSession, Command, CommandOutcome } from '../../../client/agents/index.js';
import { shortId } from '../../../core/contract/sandbox.js';
import { messageOf } from '../../../core/system/errors.js';
import { printToStdout } from '../../../core/system/terminal.js';
import { EXIT_CODES, exitCodeOfKilledCommand, exitCodeOfSignal } from '../exit-codes.js';
import { terminalSize } from '../raw-terminal.js';
import { printNotice } from '../reporting.js';
import { AgentTerminal, DETACH_KEY_NAME } from './agent-terminal.js';
import { handOver, type PatchFlags } from './hand-over.js';
import { describeApproval, describeDenial } from './summary.js';

/** Any other interruption means that the user has gone, and not that the work is unwanted. The agent then runs on. */
const STOPPING_EXIT_CODES = ['SIGINT', 'SIGTERM'].map(exitCodeOfSignal);
const LAST_LOOK_TIMEOUT_MS = 30_000;

export interface FollowFlags extends PatchFlags {
  keep?: boolean;
  detach?: boolean;
  stdin: boolean;
}

export interface FollowContext {
  flags: FollowFlags;
  dataDir: string;
  /** Its reason is the exit code to use. */
  interrupted: AbortSignal;
}

export function printNoticeEvent(event: AgentEvent): void {
  if (event.type === 'notice') printNotice(event.message);
}

/** Resolves to undefined if the user detached with the key, or if this process was interrupted. */
async function follow(
  session: AgentSession,
  command: Command | undefined,
  { flags, interrupted }: FollowContext,
): Promise<CommandOutcome | undefined> {
  const { stdin, stdout } = process;
  const detached = new AbortController();
  const signal = AbortSignal.any([interrupted, detached.signal]);
  const isTerminal = flags.stdin && stdin.isTTY && stdout.isTTY;
  const terminal = new AgentTerminal(() => detached.abort());
  const isPiped = flags.stdin && !stdin.isTTY && command !== undefined;
  let isInteractive = false;

  const onEvent = async (event: AgentEvent): Promise<void> => {
    if (event.type === 'notice') terminal.notify(event.message);
    else if (event.type === 'denied') terminal.notify(describeDenial(event.denial));
    else if (event.type === 'approval') terminal.notify(describeApproval(event));
    else if (flags.detach) return;
    else if (event.type !== 'attached') await terminal.write(event);
    else if (event.hasTerminal && isTerminal && !isInteractive) {
      isInteractive = true;
      printNotice(`${DETACH_KEY_NAME} detaches, and leaves the agent running.`);
      terminal.take();
      stdout.on('resize', () => session.resize(terminalSize(), { signal }).catch(() => {}));
    }
  };
  const pipedInput = isPiped ? stdin : undefined;
  const options = isTerminal
    ? { signal, onEvent, input: terminal.input, terminalSize }
    : { signal, onEvent, input: pipedInput };
  try {
    return await (command ? session.start(command, { ...options, detach: flags.detach }) : session.attach(options));
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  } finally {
    await terminal.release();
    pipedInput?.destroy();
  }
}

function exitCodeOf({ status, exitCode, description }: CommandOutcome): number {
  if (status !== 'ended') return EXIT_CODES.fumehoodFailed;
  return exitCode ?? exitCodeOfKilledCommand(description);
}

async function putAway(session: AgentSession, isKept: boolean): Promise<void> {
  const attach = `fumehood agent attach ${shortId(session.id)}`;
  if (await session.isRunning({ signal: AbortSignal.timeout(LAST_LOOK_TIMEOUT_MS) })) {
    printNotice(`Another command has started in the sandbox, which is kept. To follow it: ${attach}`);
  } else if (isKept) {
    printNotice(`The sandbox is kept. To go on in it: ${attach} -- COMMAND`);
    await session.pause();
  } else {
    await session.delete();
  }
}

/** Fetches the patch, and then deletes the sandbox unless it may still hold something that the user wants. */
async function finish(
  session: AgentSession,
  outcome: CommandOutcome | undefined,
  context: FollowContext,
): Promise<number> {
  const { flags, dataDir, interrupted } = context;
  const id = shortId(session.id);
  // The first interruption asked for this clean-up, so only one that comes during it cuts it short.
  const options = { signal: interrupted.aborted ? undefined : interrupted, onEvent: printNoticeEvent };
  if (!outcome) {
    printNotice(`Stopping the command. Until its patch is saved, the agent ${id} is kept.`);
    await session.stop();
  } else if (outcome.status === 'lost') printNotice(outcome.description);
  else if (!/^exit status \d+$/.test(outcome.description))
    printNotice(`The command ended with ${outcome.description}.`);

  const hasEnded = outcome?.status === 'ended';
  if (flags.apply && !hasEnded) printNotice('The command did not finish, so its patch is not applied.');
  const { isComplete, isRefused } = await handOver(
    session,
    { ...flags, apply: flags.apply && hasEnded },
    dataDir,
    options,
  );
  const isKept = flags.keep || !isComplete || outcome?.status === 'lost';
  // The patch is saved, and a sandbox that is left behind pauses by itself.
  await putAway(session, isKept).catch((error: unknown) =>
    printNotice(`The sandbox is left to pause. ${messageOf(error)}`),
  );
  if (!outcome) return interrupted.reason;
  return isRefused ? EXIT_CODES.fumehoodFailed : exitCodeOf(outcome);
}

/** Starts `command`, or else attaches to the latest one. Resolves to this process's exit code. */
export async function followAgent(
  session: AgentSession,
  command: Command | undefined,
  context: FollowContext,
): Promise<number> {
  const { interrupted } = context;
  const id = shortId(session.id);
  const outcome = await follow(session, command, context).catch((error: unknown) => {
    if (error instanceof StartRefusedError) throw error;
    printNotice(`Unless its sandbox has ended, the agent is kept. To come back: fumehood agent attach ${id}`);
    throw error;
  });
  if (context.flags.detach && outcome && outcome.status !== 'lost') printToStdout(session.id);
  const isStopAsked = !outcome && interrupted.aborted && STOPPING_EXIT_CODES.includes(interrupted.reason);
  const hasFinished = outcome?.status === 'lost' || (outcome?.status === 'ended' && !context.flags.detach);
  if (isStopAsked || hasFinished) {
    return finish(session, outcome, context).catch((error: unknown) => {
      printNotice(`The sandbox is kept, with the work. To open a shell in it: fumehood agent attach ${id} -- bash`);
      if (error === interrupted.reason) return interrupted.reason;
      throw error;
    });
  }
  const isPaused = outcome?.status === 'paused';
  printNotice(`${isPaused ? outcome.description : 'Detached.'} To come back: fumehood agent attach ${id}`);
  if (isPaused) return EXIT_CODES.fumehoodFailed;
  return interrupted.aborted ? interrupted.reason : 0;
}
