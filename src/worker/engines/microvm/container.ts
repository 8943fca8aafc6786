// Makes a `Container` of a VM that has started.
import type { Readable } from 'node:stream';
import { TIMED_OUT, withTimeout } from '../../../core/system/deadline.js';
import { freezeCgroup } from '../bubblewrap/cgroups/lifecycle.js';
import { withEngineErrors } from '../bubblewrap/errors.js';
import { type Container, type Diagnosis, EngineError, type MemoryFormat } from '../engine.js';
import { INNER_NAME } from './inner-container.js';
import { inspectHypervisor } from './inspect.js';
import type { JailLimits } from './jail.js';
import type { VirtualMachine } from './vm.js';

/** A guest exits when its stream closes, and a sound VM has then powered off within this time. */
const POWER_OFF_TIMEOUT_MS = 2500;

export function createVmContainer(vm: VirtualMachine, memoryFormat: MemoryFormat, limits: JailLimits): Container {
  const { jail, stream } = vm;
  const { cgroup } = jail;

  // A VM that is stopped uses no CPU time. The freezer holds for a QEMU that has been taken over, too.
  const freeze = async (isFrozen: boolean): Promise<void> => {
    if (isFrozen) await vm.stop();
    await freezeCgroup(cgroup, isFrozen);
    if (!isFrozen) await vm.run();
  };
  const saveMemory = async <T>(write: (state: Readable) => Promise<T>): Promise<T> => {
    // A VM that may or may not be stopped is of no use.
    const killAndRethrow = (error: unknown): never => {
      jail.kill();
      throw error;
    };
    await vm.stop().catch(killAndRethrow);
    return vm.saveState(write).finally(() => vm.run().catch(killAndRethrow));
  };

  return {
    id: jail.name,
    stream,
    vm: {
      memoryFormat,
      saveMemory,
      inspect: () => withEngineErrors('inspect QEMU', () => inspectHypervisor(vm, limits)),
    },
    diagnose: () => withEngineErrors('examine a VM', () => diagnose(vm)),
    readStats: () => withEngineErrors("read a VM's statistics", cgroup.readUsage),
    hadOom: () => withEngineErrors("read a VM's statistics", () => cgroup.readOomKills() > 0),
    resize: () => Promise.reject(new EngineError('A VM cannot be resized.')),
    freeze: (isFrozen) => withEngineErrors(`${isFrozen ? 'pause' : 'resume'} a VM`, () => freeze(isFrozen)),
    destroy: () => withEngineErrors('remove a VM', () => vm.destroy()),
  };
}

/** The VM's kernel can lie about its container, but that changes only the verdict on its own program. */
export async function diagnose({
  jail,
  stream,
  console,
}: Pick<VirtualMachine, 'jail' | 'stream' | 'console'>): Promise<Diagnosis> {
  const hasStream = !stream.destroyed && !stream.readableEnded;
  const ending = hasStream
    ? TIMED_OUT
    : await withTimeout(POWER_OFF_TIMEOUT_MS, Promise.all([jail.exited, console.closed]));
  const report = console.reportOf(INNER_NAME);
  const oomKilled = jail.cgroup.readOomKills() > 0 || (report?.oomKills ?? 0) > 0;
  const guestLog = [report?.log ?? console.summary, jail.log].join(' ').trim();
  if (report || oomKilled || hasStream) return { oomKilled, guestLog };
  if (ending === TIMED_OUT) return { oomKilled, guestLog, vmFailure: 'hung' };
  if (jail.wasKilledFromOutside) return { oomKilled, guestLog, engineFault: 'The VM was killed from outside.' };
  return { oomKilled, guestLog, vmFailure: 'crashed' };
}
