// Brings an agent's work home: shows what changed, saves the patch, and applies it if that was asked for.
import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { access, mkdir, open, stat, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { findCheckoutRoot } from '../../../client/agents/git/checkout.js';
import { type AgentOptions, type AgentSession, applyPatch, PatchError } from '../../../client/agents/index.js';
import { MAX_PATCH_BYTES, parsePatch } from '../../../client/agents/patch/parse.js';
import { reviewChanges } from '../../../client/agents/patch/review.js';
import { shortId } from '../../../core/contract/sandbox.js';
import { messageOf, OperatorError } from '../../../core/system/errors.js';
import { printToStderr, printToStdout } from '../../../core/system/terminal.js';
import { formatArgv, toVisibleText } from '../../../core/system/visible-text.js';
import { writeAndWait } from '../interruption.js';
import { printNotice } from '../reporting.js';
import { summarizeChanges, summarizeDenials } from './summary.js';

export interface PatchFlags {
  patch?: string;
  apply?: boolean;
  json?: boolean;
}

export interface HandOver {
  /** The patch has all of the agent's work. */
  isComplete: boolean;
  /** The patch was to be applied, and was not. It has been saved. */
  isRefused: boolean;
}

/** In the place of a file's name, this stands for stdout. */
export const STANDARD_OUTPUT = '-';

/** This is checked first, so that a mistake in a name is not found after an hour's work. */
export async function checkPatchFile(path: string | undefined): Promise<void> {
  if (path === undefined) return;
  if (path === STANDARD_OUTPUT) throw new OperatorError("--patch: stdout is the command's. Name a file.");
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isDirectory()) throw new OperatorError(`--patch: ${path} is a folder. Name a file.`);
  await access(stats ? path : dirname(path), constants.W_OK).catch((error: unknown) => {
    throw new OperatorError(`--patch: ${path} cannot be written (${messageOf(error)}).`);
  });
}

/** A patch that only adds files would apply to any checkout, and so to the wrong one. */
export async function checkIsOwnCheckout({ checkout }: AgentSession): Promise<void> {
  if (checkout === (await findCheckoutRoot('.'))) return;
  throw new OperatorError(
    `--apply: this agent has a copy of ${checkout}. Run the command there, or use "fumehood agent apply" on its patch.`,
  );
}

/** Returns the file's name, or undefined if there is no file. The default is outside the checkout, which stays as it is. */
async function savePatch(
  patch: Uint8Array,
  chosen: string | undefined,
  defaultFile: string,
): Promise<string | undefined> {
  if (chosen === STANDARD_OUTPUT) {
    await writeAndWait('stdout', Buffer.from(patch));
    return undefined;
  }
  // A file that the user named is written even if it is empty, so that an earlier patch is not taken for this one.
  if (chosen === undefined && patch.length === 0) return undefined;
  const path = chosen === undefined ? defaultFile : resolve(chosen);
  try {
    if (chosen === undefined) await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(path, patch);
  } catch (error) {
    throw new OperatorError(`The patch could not be saved (${messageOf(error)}).`);
  }
  return path;
}

export async function handOver(
  session: AgentSession,
  flags: PatchFlags,
  dataDir: string,
  options: AgentOptions,
): Promise<HandOver> {
  const { patch, changes, omissions } = await session.diff(options);
  // The name differs with the content, so an earlier patch that was applied is still there to be reversed.
  const name = `${shortId(session.id)}-${createHash('sha256').update(patch).digest('hex').slice(0, 8)}.patch`;
  const patchFile = await savePatch(patch, flags.patch, join(dataDir, 'patches', name));
  const deniedHosts = await session.deniedHosts(options).catch((error: unknown) => {
    printNotice(`The denied hosts cannot be listed. ${messageOf(error)}`);
    return [];
  });
  if (deniedHosts.length > 0) printToStderr(summarizeDenials(deniedHosts));
  printToStderr(summarizeChanges(changes));
  if (flags.json)
    printToStdout(JSON.stringify({ patchFile: patchFile ?? null, changes, deniedHosts, omissions }, null, 2));
  for (const omission of omissions) printNotice(`The patch lacks ${toVisibleText(omission)}`);
  const isComplete = omissions.length === 0;
  if (changes.length === 0) return { isComplete, isRefused: false };

  const shownFile = patchFile && formatArgv([patchFile]);
  if (!flags.apply) {
    if (shownFile) printNotice(`The patch is saved. To apply it: fumehood agent apply ${shownFile}`);
    return { isComplete, isRefused: false };
  }
  try {
    await applyPatch(session.checkout, patch);
    printNotice(`The patch is applied${shownFile ? `, and saved as ${shownFile}` : ''}.`);
    return { isComplete, isRefused: false };
  } catch (error) {
    if (!(error instanceof PatchError)) throw error;
    printNotice(`error: ${error.message}`);
    if (shownFile) printNotice(`The patch is kept as ${shownFile}`);
    return { isComplete, isRefused: true };
  }
}

async function readPatchFile(path: string): Promise<Buffer> {
  try {
    const file = await open(path);
    // One byte more than the limit shows that a file is over it.
    return Buffer.concat(await file.createReadStream({ end: MAX_PATCH_BYTES }).toArray());
  } catch (error) {
    throw new OperatorError(`${path} cannot be read (${messageOf(error)}).`);
  }
}

export async function applyPatchFile(path: string): Promise<void> {
  printToStderr(summarizeChanges(await applyPatch('.', await readPatchFile(path))));
}

export async function reviewPatchFile(path: string): Promise<void> {
  const changes = await reviewChanges(parsePatch(await readPatchFile(path)), await findCheckoutRoot('.'));
  printToStdout(summarizeChanges(changes, Infinity));
}
