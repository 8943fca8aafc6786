// Makes a new container ready for a sandbox's first call: its memory limit, network, files, volumes and start command.
import { Problem } from '../../core/contract/problems.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { describeRestoration, keepsAllFiles } from '../../core/contract/sandbox-end.js';
import { hasSystemChanges, type Tree } from '../../core/trees/tree.js';
import { toTreeError } from '../trees/errors.js';
import { restoreTree } from '../trees/restore.js';
import { makeSandboxFolders } from './apply-template.js';
import type { HostedSandbox } from './hosted-sandbox.js';
import type { NewSandbox } from './new-sandbox.js';
import type { SandboxContext } from './run-sandbox.js';
import { type RestoredMemory, takeOver } from './saving/memory/handover.js';
import { describeMemoryLoss } from './saving/memory/restore-memory.js';

export async function setUpSandbox(hosted: HostedSandbox, request: NewSandbox, context: SandboxContext): Promise<void> {
  const { sandbox, container, grant } = hosted;
  const { call, template } = request;
  // The container starts with its full memory limit, so nothing may run in it before the grant is enforced.
  await grant.attach({
    setLimit: (memoryMb) => container.resize({ ...call.description.size, memoryMb }),
    read: () => sandbox.readActivity(),
  });
  // Writing files and running the template's start command need memory, as a call does.
  const needsMemory = call.action === 'restore' || template.start !== undefined || template.files.length > 0;
  const endCall = needsMemory ? await context.memory.beginCall(grant) : undefined;
  try {
    await applyNetwork(hosted, request);
    const { restored } = hosted.options;
    if (restored && request.saved) {
      await resumeProcesses(hosted, request.saved.tree, restored);
    } else {
      await placeFiles(hosted, request, context);
      await runStartCommand(hosted, request);
    }
  } finally {
    grant.expectedMb = 0;
    endCall?.();
  }
  tellOfRestoration(hosted);
  void sandbox.warmUp().then(() => {
    grant.isStarting = false;
  });
}

/** Saved rules that the key's policy no longer allows must not keep the caller from its files. */
async function applyNetwork({ sandbox }: HostedSandbox, { call, network }: NewSandbox): Promise<void> {
  try {
    await sandbox.network.set(network);
  } catch (error) {
    if (call.network || !(error instanceof Problem)) throw error;
    await sandbox.network.set({ allow: [], secrets: [] });
    sandbox.notices.add(`This sandbox has no network now, because its rules are no longer allowed. ${error.message}`);
  }
}

/** The sandbox has its files and its start command already. Its processes go on once its volumes are up to date. */
async function resumeProcesses(hosted: HostedSandbox, tree: Tree, restored: RestoredMemory): Promise<void> {
  const { sandbox, saver, container, request } = hosted;
  await saver.adopt(tree, restored.handover.volumes);
  await saver.mountVolumes({ mayLeaveOut: request.call.previous !== undefined });
  takeOver(sandbox, container.guest, restored);
  await container.guest.releaseProcesses();
}

/** The template's files are not written again, because the saved ones include them, with any changes. */
async function placeFiles(hosted: HostedSandbox, request: NewSandbox, context: SandboxContext): Promise<void> {
  const { call, saved, template, imageFiles } = request;
  const isNewSystem = template.root && !(saved && hasSystemChanges(saved.tree));
  if (isNewSystem)
    await makeSandboxFolders(hosted.container.guest, [...template.folders, ...Object.keys(saved?.tree.roots ?? {})]);
  await (saved ? hosted.saver.restore(saved.tree) : hosted.sandbox.writeTemplateFiles());
  if (imageFiles) {
    const { guest } = hosted.container;
    const copy = (): Promise<unknown> =>
      restoreTree(guest, context.trees.reader, imageFiles, Object.keys(imageFiles.roots));
    await context.transfers
      .for(call.caller.owner)(copy)
      .catch(toTreeError("The template's files could not be copied into the sandbox."));
  }
  await hosted.saver.mountVolumes({ mayLeaveOut: call.previous !== undefined });
}

/** Saved files can make the command fail, as a stale lock file does. That must not keep the caller from them. */
async function runStartCommand({ sandbox }: HostedSandbox, { call }: NewSandbox): Promise<void> {
  try {
    await sandbox.runStartCommand();
  } catch (error) {
    if (!call.previous || !(error instanceof SandboxError) || error.code !== 'conflict') throw error;
    sandbox.notices.add(error.message);
  }
}

function tellOfRestoration({ sandbox, options: { memoryLoss } }: HostedSandbox): void {
  const { restored } = sandbox.lifecycle.lifetime;
  // A snapshot from another engine never had memory, and each sandbox from it need not begin by saying so.
  if (memoryLoss) sandbox.notices.add(describeMemoryLoss(memoryLoss), { waitsForFailure: memoryLoss === 'unsaved' });
  if (!restored || ((memoryLoss || restored.keptProcesses) && !restored.isUntold)) return;
  sandbox.notices.add(describeRestoration(restored), {
    waitsForFailure: keepsAllFiles(restored.cause),
    onTold: () => sandbox.lifecycle.takeUntoldLoss(),
  });
}
