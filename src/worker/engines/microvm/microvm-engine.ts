// An engine that puts each container in a VM of its own:
//
//   worker ─▶ bwrap ─▶ QEMU ─▶ the VM's kernel ─▶ init ─▶ a container like the bubblewrap engine's ─▶ guest
//
// It shares that engine's cgroups and unpacked images. launcher.ts starts a VM, and machine.ts describes one.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { BubblewrapEngineOptions } from '../bubblewrap/bubblewrap-engine.js';
import { CgroupNames } from '../bubblewrap/cgroups/names.js';
import { withEngineErrors } from '../bubblewrap/errors.js';
import { type Engine, EngineError, type EngineProfile, type Launcher, UnsupportedHostError } from '../engine.js';
import { BootStates } from './boot-states.js';
import { Disks } from './disks.js';
import { type Accelerator, checkMicroVmHost, MICROVM, type MicroVmHost } from './host-check.js';
import { VmLauncher, type VmLauncherOptions } from './launcher.js';

/** Each state takes 130 to 200 MiB of disk. Callers can name any folders, so such states can't push out the others. */
const MAX_BOOT_STATES = { common: 40, withCallerFolders: 8 };

export interface MicroVmEngineOptions extends BubblewrapEngineOptions {
  accelerator: Accelerator;
}

export class MicroVmEngine implements Engine {
  private host: MicroVmHost | undefined;
  private readonly names: CgroupNames;
  private readonly disks: Disks;
  private readonly bootStates: VmLauncherOptions['bootStates'];

  constructor(private readonly options: MicroVmEngineOptions) {
    this.names = new CgroupNames(options);
    this.disks = new Disks(options.cache);
    const folder = join(options.cache.folder, 'boot-states');
    this.bootStates = {
      common: new BootStates(join(folder, 'common'), MAX_BOOT_STATES.common),
      withCallerFolders: new BootStates(join(folder, 'with-caller-folders'), MAX_BOOT_STATES.withCallerFolders),
    };
  }

  async describe(runtime: string | undefined = this.options.runtime): Promise<EngineProfile> {
    if (runtime !== undefined && runtime !== MICROVM) {
      throw new UnsupportedHostError(
        `The microVM engine has no runtime named ${runtime}.`,
        'Name none, or use a worker with another FUMEHOOD_ENGINE.',
      );
    }
    // We check anew each time, since the host may have been changed.
    this.host = await this.checkHost();
    return this.host.profile;
  }

  async prepare(guestImage: string, runtime?: string): Promise<Launcher[]> {
    await this.describe(runtime);
    const options = await this.launcherOptionsFor(guestImage);
    const { host } = options;
    const withRoot = new VmLauncher({ ...options, host: { ...host, profile: { ...host.profile, hasRoot: true } } });
    return [{ ...new VmLauncher(options).asLauncher(), withRoot: withRoot.asLauncher() }];
  }

  /** `guestImage` is the engine's own image, which has QEMU and the kernel too. */
  async launcherOptionsFor(guestImage: string): Promise<VmLauncherOptions> {
    const { names, disks, bootStates } = this;
    const rootfs = await withEngineErrors('read an image', () => this.options.cache.find(guestImage));
    if (!rootfs) throw new EngineError(`The image ${guestImage} is not on this host.`);
    const root = rootfs.path;
    const identity = await withEngineErrors('read its own image', () => readFile(join(root, 'vm/identity'), 'utf8'));
    return { host: await this.getHost(), names, root, identity, disks, bootStates };
  }

  /** There is no daemon to lose. A host that has changed fails a start or a proof. */
  async ping(): Promise<void> {
    await this.getHost();
  }

  canRun(image: string): Promise<boolean> {
    return withEngineErrors('read an image', () => this.options.cache.has(image));
  }

  async listUnheldContainers(): Promise<{ id: string; worker: string }[]> {
    return this.names.listUnheld((await this.getHost()).cgroups);
  }

  async remove(id: string): Promise<void> {
    return this.names.remove((await this.getHost()).cgroups, id);
  }

  /** Nothing but its VMs is this process's alone. Disks and boot states are kept for the next. */
  async close(): Promise<void> {}

  private async getHost(): Promise<MicroVmHost> {
    this.host ??= await this.checkHost();
    return this.host;
  }

  private checkHost(): Promise<MicroVmHost> {
    const { searchPath, accelerator } = this.options;
    return withEngineErrors('check the host', () => checkMicroVmHost(searchPath, accelerator));
  }
}
