// Carries out an api's call that creates, pauses or otherwise changes one sandbox.
import { pausedSandboxConflict } from '../../core/contract/sandbox.js';
import { sandboxRolledBack } from '../../core/contract/sandbox-end.js';
import type { CreateCall, SandboxChange, WorkerReply } from '../../core/contract/worker-calls.js';
import type { SandboxHost } from './host.js';
import type { HostedSandbox } from './hosted-sandbox.js';
import type { SandboxLifecycle } from './lifecycle.js';

export async function applyControlCall(
  host: SandboxHost,
  call: CreateCall | (SandboxChange & { id: string }),
): Promise<WorkerReply> {
  const isNew = 'description' in call;
  const hosted = isNew ? await host.create(call) : await host.get(call.id);
  const stateChanged = !isNew && (await applyChange(hosted, call)) === true;
  // The api acts on the record next, so that must already say what became of the sandbox.
  if (hosted.ended.aborted) await host.whenHandedBack(call.id);
  const { lifecycle, usage, network } = hosted.sandbox;
  const samples = call.action === 'usage' ? usage.samples : [];
  return { lifetime: lifecycle.lifetime, stateChanged, usage: samples, network: network.rules };
}

/** Resolves with true if the change paused or resumed the sandbox. */
async function applyChange(hosted: HostedSandbox, change: SandboxChange): Promise<unknown> {
  const { lifecycle, usage } = hosted.sandbox;
  switch (change.action) {
    case 'look':
      return undefined;
    case 'usage':
      return usage.samples.length === 0 && lifecycle.isRunning ? usage.sample() : undefined;
    case 'kill':
      return lifecycle.kill();
    case 'pause':
    case 'pauseWithoutMemory':
      checkNoUntoldLoss(lifecycle);
      return lifecycle.pause({ keepsMemory: change.action === 'pause' });
    case 'dropMemory':
      return lifecycle.dropMemory('rebooted');
    case 'store':
      return lifecycle.dropMemory('paused');
    case 'save':
      checkNoUntoldLoss(lifecycle);
      return lifecycle.save('caller');
    case 'syncVolumes':
      return hosted.saver.syncVolumes('shallow');
    case 'setTimeout':
    case 'setPausedMs':
      return lifecycle[change.action](change.ms);
    case 'wake':
      // The reply to a connect describes the restoration.
      lifecycle.takeUntoldLoss();
      return lifecycle.wake(change.ms);
    case 'setNetwork':
      if (!lifecycle.isRunning) throw pausedSandboxConflict();
      return hosted.setNetwork(change.network);
  }
}

/** A call that takes no notice, such as a write of a file, can have restored the sandbox from an older save. */
function checkNoUntoldLoss(lifecycle: SandboxLifecycle): void {
  const loss = lifecycle.takeUntoldLoss();
  if (loss) throw sandboxRolledBack(loss, 'Repeat the call to go on from there.');
}
