// An engine with no daemon: each container is a descendant of the worker, in a cgroup of its own.
import {
  type ContainerSpec,
  type Engine,
  EngineError,
  type EngineProfile,
  type Launcher,
  UnsupportedHostError,
} from '../engine.js';
import type { ImageView } from './arguments.js';
import { CgroupNames } from './cgroups/names.js';
import { Containers } from './containers.js';
import { withEngineErrors } from './errors.js';
import { BUBBLEWRAP, type BubblewrapHost, checkBubblewrapHost } from './host-check.js';
import type { Rootfs, RootfsCache } from './rootfs/cache.js';
import { MountPoints } from './rootfs/mount-points.js';
import { rootWithMountPoints } from './rootfs/private-mount-points.js';

export interface BubblewrapEngineOptions {
  cache: RootfsCache;
  /** The engine looks for bwrap in these folders, which are separated by colons as in PATH. */
  searchPath: string;
  /** The engine has one runtime, so this must be undefined or `bubblewrap`. */
  runtime: string | undefined;
  deployment: string;
  worker: string;
}

export class BubblewrapEngine implements Engine {
  private host: BubblewrapHost | undefined;
  private readonly containers: Containers;
  /** This caches the unpacked images. The key is a digest, so an entry is never out of date. */
  private readonly images = new Map<string, Rootfs>();
  private readonly mountPoints = new MountPoints();
  private readonly names: CgroupNames;

  constructor(private readonly options: BubblewrapEngineOptions) {
    this.names = new CgroupNames(options);
    this.containers = new Containers(this.names);
  }

  async describe(runtime: string | undefined = this.options.runtime): Promise<EngineProfile> {
    if (runtime !== undefined && runtime !== BUBBLEWRAP) {
      throw new UnsupportedHostError(
        `The bubblewrap engine has no runtime named ${runtime}.`,
        'Name none, or use a worker with FUMEHOOD_ENGINE=docker.',
      );
    }
    // We check anew each time, since the host may have been changed.
    this.host = await withEngineErrors('check the host', () => checkBubblewrapHost(this.options.searchPath));
    return this.host.profile;
  }

  async prepare(guestImage: string, runtime?: string): Promise<Launcher[]> {
    const profile = await this.describe(runtime);
    const host = await this.getHost();
    const guest = await this.getRootfs(guestImage);
    const { containers } = this;
    const launcherOn = (each: BubblewrapHost): Launcher => ({
      profile: each.profile,
      start: (spec) =>
        withEngineErrors('start a container', async () =>
          containers.start(each, await this.viewOf(each, guest, spec), spec),
        ),
    });
    const startForkServer: Launcher['startForkServer'] = (spec, command) =>
      withEngineErrors('start a fork server', async () =>
        containers.startForkServer(host, await this.viewOf(host, guest, spec), spec, command),
      );
    const withRoot = launcherOn({ ...host, profile: { ...profile, hasRoot: true, allowances: 'own share' } });
    return [{ ...launcherOn(host), withRoot, startForkServer }];
  }

  /** There is no daemon to lose. A host that has changed fails a start or a proof. */
  async ping(): Promise<void> {
    await this.getHost();
  }

  async canRun(image: string): Promise<boolean> {
    const rootfs = await withEngineErrors('read an image', () => this.options.cache.find(image));
    if (rootfs) this.images.set(image, rootfs);
    else this.images.delete(image);
    return rootfs !== undefined;
  }

  async listUnheldContainers(): Promise<{ id: string; worker: string }[]> {
    return this.names.listUnheld((await this.getHost()).cgroups);
  }

  async remove(id: string): Promise<void> {
    return this.names.remove((await this.getHost()).cgroups, id);
  }

  close(): Promise<void> {
    return this.containers.close();
  }

  private async getHost(): Promise<BubblewrapHost> {
    this.host ??= await withEngineErrors('check the host', () => checkBubblewrapHost(this.options.searchPath));
    return this.host;
  }

  private async getRootfs(image: string): Promise<Rootfs> {
    if (!this.images.has(image)) await this.canRun(image);
    const rootfs = this.images.get(image);
    if (!rootfs) throw new EngineError(`The image ${image} is not on this host.`);
    return rootfs;
  }

  private async viewOf(host: BubblewrapHost, guest: Rootfs, spec: ContainerSpec): Promise<ImageView> {
    const image = await this.getRootfs(spec.image);
    const { folders = [], hasCallerFolders } = spec;
    const root = hasCallerFolders ? await rootWithMountPoints(image, folders) : undefined;
    if (!root) await this.mountPoints.ensure(image, folders);
    return { image, root, guest, hasRoot: host.profile.hasRoot === true };
  }
}
