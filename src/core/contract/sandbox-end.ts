// Explains why a sandbox's container ended. Only a kill or a timeout ends the sandbox with it. After any other reason
// the sandbox is restored from its last save, and it ends only if it has none.
import { type EndReason, type Restoration, SandboxError, sandboxGone } from './sandbox.js';

/** Each explanation follows the word "because". */
const EXPLANATIONS: Record<EndReason, string> = {
  killed: 'it was killed.',
  timeout: 'its timeout passed, or it stayed paused for too long.',
  paused: 'it was paused, and its worker could keep it frozen no longer.',
  rebooted: 'it was paused or resumed without its memory.',
  moved: 'its worker was stopped or drained.',
  out_of_memory: 'it ran out of memory. Files count as memory.',
  worker_memory: 'its worker had no more memory to give it. Files count as memory.',
  lost: 'its container stopped.',
  shutdown: 'its worker was shut down, and could not save its files.',
  worker_lost: 'its worker stopped answering.',
  save_failed: 'its latest files, or those of a volume, could not be saved.',
  vm_failed: "its VM's kernel crashed or stopped answering.",
};

export function isFinal(reason: EndReason): boolean {
  return reason === 'killed' || reason === 'timeout';
}

/** Tells whether the files were saved as the container ended. Otherwise, changes since the last save are lost. */
export function keepsAllFiles(reason: EndReason): boolean {
  return reason === 'paused' || reason === 'rebooted' || reason === 'moved';
}

/** After a crash, any saved memory is from before the sandbox last ran, and its variables would silently go back in time. */
export function keepsSavedMemory(reason: EndReason): boolean {
  return reason === 'paused' || reason === 'moved';
}

export function sandboxEnded(reason: EndReason | undefined): SandboxError {
  return reason ? sandboxGone(`It ended because ${EXPLANATIONS[reason]}`) : sandboxGone();
}

export function describeRestoration({ cause, filesSavedAt }: Omit<Restoration, 'at'>): string {
  const files = keepsAllFiles(cause)
    ? 'All of its files were kept.'
    : `Its files are as they were at ${new Date(filesSavedAt).toISOString()}, and later changes are lost.`;
  return `The sandbox lost its processes, and the variables of its code contexts, because ${EXPLANATIONS[cause]} ${files}`;
}

/** A pause or a snapshot promises the files as the caller left them, so it must not succeed unremarked on older ones. */
export function sandboxRolledBack(loss: Omit<Restoration, 'at'>, remedy: string): SandboxError {
  return new SandboxError('rolled_back', `${describeRestoration(loss)} ${remedy}`);
}
