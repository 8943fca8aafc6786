// What each form of `fumehood agent` does. Each resolves to the exit code.
import { workspaceFor } from '../../../client/agents/agents.js';
import { StartRefusedError } from '../../../client/agents/errors.js';
import { findCheckoutRoot } from '../../../client/agents/git/checkout.js';
import { type AgentInfo, type AgentSession, Agents, ApiError, type Command } from '../../../client/agents/index.js';
import { fromMetadata } from '../../../client/agents/metadata.js';
import { SandboxClient } from '../../../client/sandboxes/sandboxes.js';
import { findReadyAgent } from '../../../core/config/ready-agents.js';
import { shortId } from '../../../core/contract/sandbox.js';
import { OperatorError } from '../../../core/system/errors.js';
import { printTable, printToStdout } from '../../../core/system/terminal.js';
import { toVisibleText } from '../../../core/system/visible-text.js';
import type { Settings } from '../../../server/settings.js';
import { EXIT_CODES } from '../exit-codes.js';
import type { NetworkFlags } from '../flags.js';
import { listenForInterruption } from '../interruption.js';
import { printNotice } from '../reporting.js';
import { type EnvironmentReader, parseEnvFlag } from '../run-request.js';
import { resolveServerAccess } from '../server-access.js';
import { type FollowFlags, followAgent, printNoticeEvent } from './follow-agent.js';
import {
  applyPatchFile,
  checkIsOwnCheckout,
  checkPatchFile,
  handOver,
  type PatchFlags,
  reviewPatchFile,
  STANDARD_OUTPUT,
} from './hand-over.js';

const MAX_LABEL_WIDTH = 50;

export interface StartFlags extends FollowFlags, NetworkFlags {
  template?: string;
  env?: string[];
  history: boolean;
  pauseAfterMs?: number;
}

async function openClient(settings: Settings): Promise<Agents> {
  return new Agents(await resolveServerAccess(settings));
}

/** Returns the one agent whose id starts with `idStart` or, without that, the one that has a copy of this checkout. */
async function chooseAgent(idStart: string | undefined, settings: Settings): Promise<string> {
  const checkout = idStart ? undefined : await findCheckoutRoot('.');
  // This asks no worker, so one that is in trouble can't keep the user from the other agents.
  const sandboxes = await new SandboxClient(await resolveServerAccess(settings)).list();
  const [first, ...others] = sandboxes.filter(({ sandboxID, metadata }) => {
    const agent = fromMetadata(metadata);
    return agent && (idStart ? sandboxID.startsWith(idStart.toLowerCase()) : agent.checkout === checkout);
  });
  if (first && others.length === 0) return first.sandboxID;
  const which = idStart ? `an id that starts with ${JSON.stringify(idStart)}` : 'a copy of this checkout';
  throw new OperatorError(`${first ? 'More than one' : 'No'} agent has ${which}. Take an id from: fumehood agent list`);
}

function checkFollowFlags({ detach, patch, apply, keep }: FollowFlags): Promise<void> {
  if (detach && (patch !== undefined || apply || keep)) {
    throw new OperatorError('With --detach, give --patch, --apply and --keep later, to "fumehood agent attach".');
  }
  return checkPatchFile(patch);
}

export async function startAgent(
  command: Command,
  flags: StartFlags,
  settings: Settings,
  readVariable: EnvironmentReader,
): Promise<number> {
  await checkFollowFlags(flags);
  const { template, allowHost: allowHosts, secret: secrets, history, pauseAfterMs } = flags;
  const env = Object.fromEntries((flags.env ?? []).map((text) => parseEnvFlag(text, readVariable)));
  const request = workspaceFor({ folder: '.', command, template, allowHosts, secrets, env, history, pauseAfterMs });
  const agents = await openClient(settings);
  const interrupted = listenForInterruption();
  let session: AgentSession | undefined;
  try {
    session = await agents.create(request, { signal: interrupted, onEvent: printNoticeEvent });
    printNotice(`The agent ${shortId(session.id)} has a copy of ${session.checkout}.`);
    return await followAgent(session, command, { flags, dataDir: settings.FUMEHOOD_DATA_DIR, interrupted });
  } catch (error) {
    if (error === interrupted.reason) return interrupted.reason;
    if (error instanceof StartRefusedError) await session?.delete().catch(() => {});
    const ready = findReadyAgent(request.template ?? '');
    const isRefused = error instanceof ApiError && error.status < 500 && error.message.includes(`"${ready?.name}"`);
    if (ready && isRefused)
      printNotice(`To set ${ready.title} up, the operator runs: fumehood agent setup ${ready.name}`);
    throw error;
  }
}

export async function attachAgent(
  idStart: string | undefined,
  command: Command | undefined,
  flags: FollowFlags & Pick<NetworkFlags, 'allowHost'>,
  settings: Settings,
): Promise<number> {
  await checkFollowFlags(flags);
  if (flags.detach && !command) throw new OperatorError('--detach is for a new command, which goes after --.');
  const agents = await openClient(settings);
  const session = await agents.connect(await chooseAgent(idStart, settings));
  if (flags.apply) await checkIsOwnCheckout(session);
  if (flags.allowHost) await session.allowHosts(flags.allowHost);
  const interrupted = listenForInterruption();
  return followAgent(session, command, { flags, dataDir: settings.FUMEHOOD_DATA_DIR, interrupted });
}

export async function showDiff(idStart: string | undefined, flags: PatchFlags, settings: Settings): Promise<number> {
  if (flags.patch !== STANDARD_OUTPUT) await checkPatchFile(flags.patch);
  else if (flags.json) throw new OperatorError('--json and --patch - both need stdout. Give one.');
  else if (process.stdout.isTTY) {
    throw new OperatorError(
      '--patch -: a patch can hold escape codes, so it is not written to a terminal. Pipe it to less.',
    );
  }
  const agents = await openClient(settings);
  const session = await agents.connect(await chooseAgent(idStart, settings));
  if (flags.apply) await checkIsOwnCheckout(session);
  const signal = listenForInterruption();
  try {
    const { isRefused } = await handOver(session, flags, settings.FUMEHOOD_DATA_DIR, {
      signal,
      onEvent: printNoticeEvent,
    });
    return isRefused ? EXIT_CODES.fumehoodFailed : 0;
  } catch (error) {
    if (signal.aborted) return signal.reason;
    throw error;
  }
}

export async function applySavedPatch(file: string, isDryRun: boolean | undefined): Promise<number> {
  // With this, a Ctrl-C lets the patch be finished or undone first.
  listenForInterruption();
  await (isDryRun ? reviewPatchFile(file) : applyPatchFile(file));
  return 0;
}

export async function listAgents(isJson: boolean | undefined, settings: Settings): Promise<number> {
  const infos = await (await openClient(settings)).list();
  const toCells = ({ id, state, template, startedAt, checkout, label }: AgentInfo): string[] => {
    const command = label.length > MAX_LABEL_WIDTH ? `${label.slice(0, MAX_LABEL_WIDTH).toWellFormed()}…` : label;
    return [shortId(id), state, template, startedAt.replace(/\.\d+/, ''), checkout, command].map(toVisibleText);
  };
  if (isJson) printToStdout(JSON.stringify(infos, null, 2));
  else printTable([['ID', 'STATE', 'TEMPLATE', 'STARTED', 'CHECKOUT', 'COMMAND'], ...infos.map(toCells)]);
  return 0;
}

export async function killAgents(idStarts: readonly string[], settings: Settings): Promise<number> {
  if (idStarts.includes('')) throw new OperatorError('An id is empty.');
  const agents = await openClient(settings);
  for (const id of new Set(await Promise.all(idStarts.map((idStart) => chooseAgent(idStart, settings))))) {
    await agents.delete(id);
    printToStdout(id);
  }
  return 0;
}
