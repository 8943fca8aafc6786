import { randomBytes } from 'node:crypto';
import { withTimeout } from '../../../core/system/deadline.js';
import {
  assertDigest,
  type Container,
  type ContainerSpec,
  type Engine,
  EngineError,
  type EngineProfile,
  type Launcher,
} from '../engine.js';
import { type Attachment, attach } from './attach.js';
import { ContainerEvents } from './container-events.js';
import { readContainerStats } from './container-stats.js';
import { createContainer, DEPLOYMENT_LABEL, removeContainer, WORKER_LABEL } from './containers.js';
import { createOptions, type LaunchSettings, resourceOptions } from './create-options.js';
import { DockerDaemon, ignoreStatuses, QUICK_CALL_TIMEOUT_MS } from './daemon.js';
import { diagnose, hadOom, type WatchedContainer } from './diagnose.js';
import type { DockerSettings } from './endpoint.js';
import { guestVolumeName, installGuest, removeVolume } from './guest-volume.js';
import { type CheckedHost, checkDockerHost, rejectPodman } from './host-check.js';
import { volumesToCover } from './image-volumes.js';
import { launcherProfiles, profileWithRoot } from './launcher-profiles.js';

/**
 * A guest exits as soon as its stream closes, unless it is frozen or starved. A removal waits this long for that, because
 * the daemon would otherwise start its runtime once more, only to kill a container that is ending anyway.
 */
const EXIT_WAIT_MS = 500;

export interface DockerEngineOptions {
  docker: DockerSettings;
  /** If this is undefined, containers use the daemon's default runtime. */
  runtime: string | undefined;
  deployment: string;
  worker: string;
  /** A temporary engine shares no volume with the workers on this host, so `close` can leave the host as it was. */
  temporary?: boolean;
}

export class DockerEngine implements Engine {
  private daemon: DockerDaemon | undefined;
  private readonly labels: Record<string, string>;
  private readonly events: ContainerEvents;
  private readonly namesInUse = new Set<string>();
  private readonly guestVolumes = new Set<string>();
  /** This caches each image's VOLUME paths. The key is a digest, so an entry is never out of date. */
  private readonly imageVolumes = new Map<string, string[]>();

  constructor(private readonly options: DockerEngineOptions) {
    this.labels = { [DEPLOYMENT_LABEL]: options.deployment, [WORKER_LABEL]: options.worker };
    this.events = new ContainerEvents(this.labels);
  }

  async describe(runtime?: string): Promise<EngineProfile> {
    return (await this.checkHost(runtime)).profile;
  }

  async prepare(guestImage: string, runtime?: string): Promise<Launcher[]> {
    const { profile: hostProfile, requestsSeccomp, hasAppArmor } = await this.checkHost(runtime);
    const daemon = await this.getDaemon();
    const { labels } = this;
    const suffix = this.options.temporary ? `-${this.options.worker}` : '';
    const volume = guestVolumeName(guestImage) + suffix;
    this.guestVolumes.add(volume);
    const name = this.reserveName();
    const { guest, etc } = await installGuest(daemon, guestImage, volume, { name, labels }).finally(() =>
      this.namesInUse.delete(name),
    );
    const launchersWith = (mounts: LaunchSettings['mounts'], skipNetworkSetup: boolean): Launcher[] => {
      const launcherOf = (profile: EngineProfile): Launcher => ({
        profile,
        start: (spec) => this.start(daemon, spec, { profile, labels, mounts, skipNetworkSetup, requestsSeccomp }),
      });
      return launcherProfiles(hostProfile, hasAppArmor).map((profile) => {
        const rootProfile = profileWithRoot(profile);
        return { ...launcherOf(profile), withRoot: rootProfile && launcherOf(rootProfile) };
      });
    };
    // Skipping Docker's network set-up is faster, but it needs our files in /etc, which does not work on every host.
    const withoutNetworkSetup = launchersWith([guest, ...etc], true);
    const withNetworkSetup = launchersWith([guest], false);
    return [...withoutNetworkSetup, ...withNetworkSetup];
  }

  async close(): Promise<void> {
    this.events.close();
    // Only a `temporary` engine has anything of its own on the host.
    if (!this.options.temporary || this.guestVolumes.size === 0) return;
    for (const { id } of await this.listUnheldContainers()) await this.remove(id);
    for (const volume of this.guestVolumes) await removeVolume(await this.getDaemon(), volume);
  }

  async ping(): Promise<void> {
    const daemon = await this.getDaemon();
    await daemon.call('answer a ping', (docker) => docker.ping(), QUICK_CALL_TIMEOUT_MS);
  }

  async canRun(image: string): Promise<boolean> {
    assertDigest(image);
    const daemon = await this.getDaemon();
    const found = await daemon
      .call('inspect an image', (docker) => docker.getImage(image).inspect())
      .catch(ignoreStatuses(404));
    if (found) this.imageVolumes.set(image, volumesToCover(found.Config?.Volumes));
    else this.imageVolumes.delete(image);
    return found !== undefined;
  }

  async listUnheldContainers(): Promise<{ id: string; worker: string }[]> {
    const filters = { label: [`${DEPLOYMENT_LABEL}=${this.options.deployment}`, WORKER_LABEL] };
    const daemon = await this.getDaemon();
    const listed = await daemon.call('list containers', (docker, abortSignal) =>
      docker.listContainers({ all: true, filters, abortSignal }),
    );
    // Docker lists each name with a slash in front.
    return listed
      .filter(({ Names }) => !Names.some((name) => this.namesInUse.has(name.slice(1))))
      .map(({ Id, Labels }) => ({ id: Id, worker: Labels[WORKER_LABEL] ?? '' }));
  }

  async remove(id: string): Promise<void> {
    await removeContainer(await this.getDaemon(), id);
  }

  private async checkHost(runtime: string | undefined = this.options.runtime): Promise<CheckedHost> {
    // We connect anew each time, because a daemon that was away may have been upgraded.
    const daemon = await DockerDaemon.connect(this.options.docker, rejectPodman);
    this.daemon = daemon;
    const info: unknown = await daemon.call('describe its host', (docker) => docker.info());
    return checkDockerHost(info, daemon.apiMinor, runtime);
  }

  private async getDaemon(): Promise<DockerDaemon> {
    this.daemon ??= await DockerDaemon.connect(this.options.docker, rejectPodman);
    return this.daemon;
  }

  private reserveName(): string {
    const name = `fumehood-${randomBytes(10).toString('hex')}`;
    this.namesInUse.add(name);
    return name;
  }

  private async start(daemon: DockerDaemon, spec: ContainerSpec, settings: LaunchSettings): Promise<Container> {
    if (!this.imageVolumes.has(spec.image)) await this.canRun(spec.image);
    const volumes = this.imageVolumes.get(spec.image);
    if (!volumes) throw new EngineError(`The image ${spec.image} is not on this host.`);

    const id = this.reserveName();
    const { events } = this;
    events.watch(daemon, id);
    let attachment: Attachment | undefined;
    const destroy = (): Promise<void> => {
      attachment?.stream.destroy();
      return removeContainer(daemon, id).finally(() => {
        events.forget(id);
        this.namesInUse.delete(id);
      });
    };
    try {
      await createContainer(daemon, id, createOptions(spec, volumes, settings));
      // We attach before the start, because with no log driver Docker cannot replay earlier output.
      attachment = await attach(daemon, id);
      await daemon.call('start a container', (docker, abortSignal) => docker.getContainer(id).start({ abortSignal }));
    } catch (error) {
      // If the removal fails too, the worker's reaper removes the container later.
      await destroy().catch(() => {});
      throw error;
    }
    return createContainerHandle({ daemon, events, id }, attachment, settings.profile, destroy);
  }
}

function createContainerHandle(
  watched: WatchedContainer,
  attachment: Attachment,
  profile: EngineProfile,
  destroy: () => Promise<void>,
): Container {
  const { daemon, events, id } = watched;
  let mayBeFrozen = false;
  return {
    id,
    stream: attachment.stream,
    destroy: async () => {
      attachment.stream.destroy();
      if (!mayBeFrozen) await withTimeout(EXIT_WAIT_MS, events.whenExited(id));
      await destroy();
    },
    resize: async (size) => {
      await daemon.call('resize a container', (docker) =>
        docker.getContainer(id).update(resourceOptions(size, profile)),
      );
    },
    freeze: async (isFrozen) => {
      mayBeFrozen = isFrozen;
      if (isFrozen) await daemon.call('pause a container', (docker) => docker.getContainer(id).pause());
      else await daemon.call('resume a container', (docker) => docker.getContainer(id).unpause());
    },
    diagnose: () => diagnose(watched, attachment),
    hadOom: (isLikely) => hadOom(watched, isLikely),
    readStats: () => readContainerStats(daemon, id),
  };
}
