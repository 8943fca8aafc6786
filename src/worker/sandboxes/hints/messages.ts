// Explains which of a sandbox's limits a command or a run of code has met, and what to do instead. The patterns are
// those of an execution's hints.
import { MB } from '../../../core/contract/disk.js';
import { SANDBOX_HOME, type SandboxSize } from '../../../core/contract/sandbox.js';
import type { WritableFolder } from '../../engines/hardening.js';
import type { ProcessExit } from '../../guest-client/exit.js';
import { ERROR_PATTERNS, findDeniedPath, showsNetworkError } from '../../hints/error-patterns.js';
import { findMissingDependency } from '../../hints/missing-dependency.js';
import type { MissingDependency } from '../../hints/package-names.js';
import type { CommandTimeouts } from '../commands/timeouts.js';
import type { SandboxNetwork } from '../network.js';
import type { SandboxNotices } from './notices.js';

const CONNECTION_REFUSED = /Connection refused|ECONNREFUSED|Failed to connect/i;
const PROXY_REFUSED = /\b403\b/;
const PORT = /(?::|port[ =])(\d{2,5})\b/g;
const INSTALL_COMMANDS: Partial<Record<MissingDependency['kind'], string>> = {
  'python module': 'pip install',
  'node module': 'npm install',
};
const SYSTEM_INSTALL_COMMAND = 'apt-get update && apt-get install';

/** What the hints need to know about the sandbox. */
export interface HintContext {
  template: string;
  hasRoot: boolean;
  size: SandboxSize;
  folders: readonly WritableFolder[];
  network: Pick<SandboxNetwork, 'allowedHosts' | 'denialSince'>;
  notices: SandboxNotices;
  timeouts: Pick<CommandTimeouts, 'explainClosedPort'>;
  /** Returns the name of another template for sandboxes that has the dependency, and that the key may use. */
  findTemplateWith(missing: MissingDependency): string | undefined;
}

/** What is known of a command or a run that has ended. */
export interface Outcome {
  /** These are the ends of its streams. */
  stdout: string;
  stderr: string;
  hasFailed: boolean;
  /** This is by `performance.now()`. */
  startedAt: number;
  /** The kernel keeps these counts for the whole sandbox. A run of code has none. */
  counters?: Pick<ProcessExit, 'oomKills' | 'forksRefused' | 'unroutable'>;
}

export function hintsFor(outcome: Outcome, context: HintContext): string[] {
  // After a success, a command's stdout is data, such as a log, which a framework may parse together with stderr.
  const errors = outcome.hasFailed ? `${outcome.stderr}\n${outcome.stdout}` : outcome.stderr;
  return [
    explainNetwork(outcome, errors, context),
    explainResources(outcome, errors, context),
    explainFullFolder(errors, context),
    explainReadOnly(outcome, errors, context),
    explainMissingPackage(outcome, errors, context),
    explainClosedPort(errors, context),
    ...context.notices.take(outcome.hasFailed),
  ].filter((hint) => hint !== undefined);
}

function hasMetNoRoute({ stdout, hasFailed, counters }: Outcome, errors: string, hasHosts: boolean): boolean {
  const hasCount = (counters?.unroutable ?? 0) > 0;
  if (showsNetworkError(errors, hasHosts) || (hasFailed && hasCount)) return true;
  // `pip install x 2>&1 | tail` succeeds, and so does code that catches the error and prints it.
  return (hasCount || !counters) && showsNetworkError(stdout, hasHosts);
}

function explainNetwork(outcome: Outcome, errors: string, { network, template }: HintContext): string | undefined {
  const { allowedHosts } = network;
  const output = outcome.stderr + outcome.stdout;
  const mayBeDenied = outcome.hasFailed || PROXY_REFUSED.test(output) || ERROR_PATTERNS.noVersions.test(output);
  const denial = mayBeDenied ? network.denialSince(outcome.startedAt) : undefined;
  if (!denial && !hasMetNoRoute(outcome, errors, allowedHosts !== undefined)) return undefined;
  if (!allowedHosts) {
    return (
      'This sandbox has no network, so nothing can be downloaded or installed. Retrying will not help. Use what is ' +
      `here, have the files uploaded, or ask the operator to allow the host or to add the package to the template "${template}".`
    );
  }
  const cause = denial
    ? `The network rules denied ${denial.destinationLabel} (${denial.message}).${denial.remark}${denial.advice}`
    : 'A program tried to reach the network directly, and the only way out is the HTTP proxy in HTTPS_PROXY.';
  return `${cause} This sandbox may reach only ${allowedHosts}.`;
}

function explainResources({ hasFailed, counters }: Outcome, errors: string, { size }: HintContext): string | undefined {
  if (!hasFailed) return undefined;
  if (counters?.oomKills || ERROR_PATTERNS.noMemory.test(errors)) {
    return `The sandbox ran out of memory. It has ${size.memoryMb} MiB at most, in which its files count too. Work in smaller pieces.`;
  }
  const hasRunOutOfPids = counters?.forksRefused ?? ERROR_PATTERNS.noPids.test(errors);
  if (!hasRunOutOfPids) return undefined;
  return `The sandbox may have ${size.pids} processes and threads at once. Use fewer, or end those in the background.`;
}

function explainFullFolder(errors: string, { folders }: HintContext): string | undefined {
  if (!ERROR_PATTERNS.diskFull.test(errors)) return undefined;
  const sharing = folders.some(({ isShared }) => isShared) ? ' together with the other writable folders' : '';
  const sizes = folders
    .filter(({ isShared }) => !isShared)
    .map(
      ({ path, sizeBytes }) => `${path} has ${Math.floor(sizeBytes / MB)} MiB${path === SANDBOX_HOME ? sharing : ''}`,
    );
  return `A folder is full, or has too many files: ${sizes.join(', ')}. Remove files or caches, or write in another folder.`;
}

function explainReadOnly(
  { hasFailed }: Outcome,
  errors: string,
  { folders, hasRoot }: HintContext,
): string | undefined {
  if (hasRoot) return undefined;
  const paths = folders.map(({ path }) => path);
  if (!ERROR_PATTERNS.readOnly.test(errors) && !(hasFailed && findDeniedPath(errors, paths))) return undefined;
  return `Most of the file system is read-only, even with sudo. Write under one of: ${paths.join(', ')}.`;
}

function explainMissingPackage({ hasFailed }: Outcome, errors: string, context: HintContext): string | undefined {
  const missing = findMissingDependency(errors, hasFailed);
  // Python gives a dotted name only if the package itself was found.
  if (!missing || (missing.kind === 'python module' && missing.name.includes('.'))) return undefined;
  const ownCode = missing.kind === 'python module' ? " If it is the project's own, check the working directory." : '';
  const cause = `${JSON.stringify(missing.name)} is not in the template "${context.template}".${ownCode}`;
  const { allowedHosts } = context.network;
  const install = INSTALL_COMMANDS[missing.kind] ?? (context.hasRoot ? SYSTEM_INSTALL_COMMAND : undefined);
  const other = context.findTemplateWith(missing);
  const remedy = other ? `use a sandbox of the template "${other}", which has it` : 'ask the operator to add it';
  if (install && allowedHosts) {
    return `${cause} If it is a published package, ${install} works, provided that its index is among ${allowedHosts}. Otherwise do without it, or ${remedy}.`;
  }
  const obstacle = install ? `There is no network, so ${install} will fail.` : 'System packages cannot be installed.';
  return `${cause} ${obstacle} Do without it, or ${remedy}.`;
}

function explainClosedPort(errors: string, { timeouts }: HintContext): string | undefined {
  if (!CONNECTION_REFUSED.test(errors)) return undefined;
  return [...errors.matchAll(PORT)].map(([, port]) => timeouts.explainClosedPort(Number(port))).find(Boolean);
}
