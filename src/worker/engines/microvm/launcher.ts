// Starts containers in VMs. Each kind of VM boots once, and every other starts from the state that was saved then.
import { createReadStream, createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { MB } from '../../../core/contract/disk.js';
import { sha256 } from '../../../core/system/sha256.js';
import { encodeFrame, FrameType, HELLO_ID } from '../../guest-client/protocol.js';
import { variablesOf } from '../bubblewrap/arguments.js';
import { setLimits } from '../bubblewrap/cgroups/lifecycle.js';
import { withEngineErrors } from '../bubblewrap/errors.js';
import {
  type Container,
  type ContainerSpec,
  EngineError,
  EngineTimeoutError,
  type Launcher,
  type MemoryFormat,
  MemoryFormatError,
  type SavedMemory,
} from '../engine.js';
import { UID } from '../hardening.js';
import type { BootFiles, BootState, BootStates } from './boot-states.js';
import { createVmContainer } from './container.js';
import type { Disk, Disks } from './disks.js';
import { innerLimitsOf, innerSpawnRequest } from './inner-container.js';
import type { JailContext } from './jail.js';
import { hostLimitsOf, qemuCommand, shapeOf } from './machine.js';
import { createSharedFile, sealSharedFile } from './shared-file.js';
import { VirtualMachine, type VmRequest } from './vm.js';

const BOOT_TIMEOUT_MS = 120_000;

export interface VmLauncherOptions extends JailContext {
  /** This is the hash of QEMU, the kernel and the guest. */
  identity: string;
  disks: Disks;
  bootStates: Record<'common' | 'withCallerFolders', BootStates>;
}

/** This is all that a VM is started from. */
interface VmPlan {
  spec: ContainerSpec;
  disk: Disk;
}

export class VmLauncher {
  constructor(private readonly options: VmLauncherOptions) {}

  asLauncher(): Launcher {
    return {
      profile: this.options.host.profile,
      start: (spec) => withEngineErrors('start a VM', async () => this.start(await this.planFor(spec))),
      restore: async (spec, memory) =>
        this.restore(await withEngineErrors('start a VM', () => this.planFor(spec)), memory),
    };
  }

  async planFor(spec: ContainerSpec): Promise<VmPlan> {
    return { spec, disk: await this.options.disks.get(this.options, spec.image) };
  }

  /** Boots a VM whose memory is this new file, and resolves when its guest has answered. The caller destroys it. */
  async boot(plan: VmPlan, memoryFile: string): Promise<VirtualMachine> {
    const { spec, disk } = plan;
    const { folders = [] } = spec;
    await createSharedFile(memoryFile, shapeOf(spec).ramMb * MB);
    return this.launch(plan, { mode: 'boot', memoryFile }, async (vm) => {
      // QEMU holds back what is sent to a serial port until the VM has opened it.
      vm.stream.write(innerSpawnRequest(this.options.host, folders));
      const steps = [vm.init.setIdentity(), vm.init.makeContainer(UID, folders, variablesOf(disk.image))];
      await vm.step('boot', Promise.all([...steps, awaitHello(vm)]), BOOT_TIMEOUT_MS);
    });
  }

  private async start(plan: VmPlan): Promise<Container> {
    const { common, withCallerFolders } = this.options.bootStates;
    const states = plan.spec.hasCallerFolders ? withCallerFolders : common;
    const findOrBoot = (): Promise<BootState> =>
      states.get(this.bootKeyOf(plan), (files) => this.bootAndSave(plan, files));
    return this.clone(plan, await findOrBoot()).catch(async (error: unknown) => {
      if (error instanceof EngineTimeoutError) throw error;
      // The state may have been damaged, or another worker may just have removed it.
      return this.clone(plan, await findOrBoot());
    });
  }

  private async bootAndSave(plan: VmPlan, { memoryFile, devicesFile }: BootFiles): Promise<void> {
    const vm = await this.boot(plan, memoryFile);
    try {
      await vm.stop();
      await vm.saveState((state) => pipeline(state, createWriteStream(devicesFile, { flush: true })));
    } finally {
      await vm.destroy();
    }
    await sealSharedFile(memoryFile);
  }

  /** If QEMU starts and the VM does not, the state is discarded, or it could fail every start from now on. */
  private async clone(plan: VmPlan, { memoryFile, devicesFile, discard }: BootState): Promise<Container> {
    const limits = innerLimitsOf(this.options.host, plan.spec);
    const vm = await this.launch(plan, { mode: 'clone', memoryFile }, async (vm) => {
      try {
        await vm.loadState(readLazily(devicesFile));
        await vm.run();
        await vm.step('take its limits', Promise.all([vm.init.setIdentity(), vm.init.setLimits(limits)]));
        await greet(vm);
      } catch (error) {
        await discard();
        throw error;
      }
    });
    return this.toContainer(vm, plan);
  }

  /** The container's processes are held until the worker releases them, so none runs before it has its identity. */
  private async restore(plan: VmPlan, { format, state }: SavedMemory): Promise<Container> {
    const wanted = this.memoryFormatOf(plan);
    const difference = (Object.keys(wanted) as (keyof MemoryFormat)[]).find((part) => wanted[part] !== format[part]);
    if (difference) throw new MemoryFormatError(difference);
    const vm = await this.launch(plan, { mode: 'restore' }, async (vm) => {
      await vm.loadState(state);
      await vm.run();
      await vm.step('take its identity', vm.init.setIdentity());
      await greet(vm);
    });
    return this.toContainer(vm, plan);
  }

  private async launch(
    { spec, disk }: VmPlan,
    start: Pick<VmRequest, 'mode' | 'memoryFile'>,
    setUp: (vm: VirtualMachine) => Promise<void>,
  ): Promise<VirtualMachine> {
    const shape = shapeOf(spec);
    const limits = hostLimitsOf(this.options.host, spec);
    // No program runs during the start, so it need not be as slow as a small limit on CPU would make it.
    const startLimits = hostLimitsOf(this.options.host, { ...spec, cpus: shape.vcpus });
    const vm = await VirtualMachine.launch(this.options, { ...start, shape, limits: startLimits, diskFile: disk.file });
    try {
      await setUp(vm);
      setLimits(vm.jail.cgroup, limits);
      return vm;
    } catch (error) {
      // If the removal fails too, the worker's reaper removes the VM later.
      await vm.destroy().catch(() => {});
      throw error;
    }
  }

  private toContainer(vm: VirtualMachine, plan: VmPlan): Container {
    return createVmContainer(vm, this.memoryFormatOf(plan), hostLimitsOf(this.options.host, plan.spec));
  }

  private bootKeyOf(plan: VmPlan): string {
    const { host } = this.options;
    const { software, processor, image } = this.memoryFormatOf(plan);
    const request = innerSpawnRequest(host, plan.spec.folders ?? []).toString('hex');
    return sha256(
      JSON.stringify([
        software,
        processor,
        image,
        shapeOf(plan.spec),
        request,
        host.profile.kernel,
        host.processor.microcode,
      ]),
    );
  }

  private memoryFormatOf({ spec, disk }: VmPlan): MemoryFormat {
    const { host, identity } = this.options;
    const { memoryMb, cpus, pids, diskMb, homeMb, folders = [] } = spec;
    // With the host's clock and the size left out, this is what a release of ours decides of the VM and its container.
    const anyHost = { ...host, processor: { ...host.processor, clockKhz: undefined } };
    const design = [
      qemuCommand(anyHost, { ramMb: 0, vcpus: 0 }, 'restore'),
      innerSpawnRequest(host, []).toString('hex'),
    ];
    return {
      processor: host.processor.identity,
      software: sha256(JSON.stringify([identity, design])),
      image: sha256(JSON.stringify([disk.sha256, variablesOf(disk.image)])),
      size: sha256(JSON.stringify([memoryMb, cpus, pids, diskMb, homeMb, folders])),
    };
  }
}

/** A stream that is opened before anything reads it would have nobody to hear of its failure. */
async function* readLazily(path: string): AsyncGenerator<Buffer> {
  yield* createReadStream(path);
}

/** Resolves with the first bytes of the guest's hello, and leaves the stream paused. */
function awaitHello({ stream }: VirtualMachine): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const onData = (bytes: Buffer): void => {
      stream.pause();
      resolve(bytes);
    };
    stream.once('data', onData).once('close', () => reject(new EngineError('Its guest did not start.')));
  });
}

/** The guest said its hello before its state was saved, so it is asked for another, which is left for the worker to read. */
async function greet(vm: VirtualMachine): Promise<void> {
  vm.stream.write(encodeFrame({ type: FrameType.greet, id: HELLO_ID, payload: Buffer.alloc(0) }));
  vm.stream.unshift(await vm.step('wake its guest', awaitHello(vm)));
}
