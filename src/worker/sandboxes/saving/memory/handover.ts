// What a worker knows of a sandbox beyond its VM's memory, and must hand over with it. Saved memory is restored only by a
// worker with the same guest, which is not to say the same release, so a change of this shape needs a new version.
import type { ExportedAuthority } from '../../../egress/certificate-authority.js';
import type { GuestClient, Quiescence } from '../../../guest-client/guest.js';
import type { LiveProcess, ProcessHandle } from '../../../guest-client/live-process.js';
import { IMPORT_RULES_VARIABLE } from '../../../import-check.js';
import type { SavedCommand } from '../../commands/command.js';
import type { SavedContext } from '../../contexts/contexts.js';
import type { FileMetadata } from '../../files/file-metadata.js';
import { type Sandbox, toKernelProcess } from '../../sandbox.js';

export const HANDOVER_VERSION = 1;

/** This is what the saver knows of the sandbox's container. */
export interface ContainerLayout {
  /** These are its further writable folders. */
  folders: readonly string[];
  /** It has copies of these volumes. */
  volumes: readonly { id: string; path: string }[];
}

export interface Handover extends ContainerLayout {
  version: number;
  nextId: number;
  env: Record<string, string>;
  commands: SavedCommand[];
  contexts: SavedContext[];
  metadata: ReturnType<FileMetadata['list']>;
  authority?: ExportedAuthority | undefined;
}

/** A sandbox whose memory has been restored has these. Its processes are still held. */
export interface RestoredMemory {
  handover: Handover;
  /** The key is the id of a process's handle. */
  processes: ReadonlyMap<number, LiveProcess>;
}

export function describeHandover(sandbox: Sandbox, layout: ContainerLayout, { since, nextId }: Quiescence): Handover {
  return {
    ...layout,
    version: HANDOVER_VERSION,
    nextId,
    env: sandbox.env(),
    commands: sandbox.commands.running.map((command) => command.describe()),
    contexts: sandbox.contexts.describe(since),
    metadata: sandbox.files.metadata.list(),
    authority: sandbox.network.authority,
  };
}

export function handlesOf({ commands, contexts }: Handover): ProcessHandle[] {
  return [...commands, ...contexts.flatMap(({ kernel }) => kernel ?? [])].map(({ process }) => process);
}

/** The sandbox must have its network already, because that decides some of its variables. */
export function takeOver(sandbox: Sandbox, guest: GuestClient, { handover, processes }: RestoredMemory): void {
  const processOf = ({ id }: ProcessHandle): LiveProcess => processes.get(id) as LiveProcess;
  const changed = Object.entries(sandbox.env()).filter(([name, value]) => handover.env[name] !== value);
  // Each cell gets the rules for imports as they are by then.
  const { [IMPORT_RULES_VARIABLE]: _rules, ...envChanges } = sandbox.cellVariables(Object.fromEntries(changed));
  const contexts = handover.contexts.map(({ kernel, ...context }) => ({
    ...context,
    kernel: kernel && { ...kernel, envChanges: { ...kernel.envChanges, ...envChanges } },
  }));
  sandbox.contexts.adopt(contexts, (kernel) => toKernelProcess(processOf(kernel.process), guest));
  for (const command of handover.commands) sandbox.commands.adopt(command, processOf(command.process));
  for (const { identity, path, metadata } of handover.metadata) sandbox.files.metadata.set(identity, path, metadata);
}
