import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Container, type ContainerSpec, type Engine, EngineError, type Launcher } from '../engine.js';
import { type Attachment, attach } from './attach.js';
import { createContainer, DEPLOYMENT_LABEL, removeContainer, WORKER_LABEL } from './containers.js';
import { createOptions, type HostChoices, resourceOptions } from './create-options.js';
import { Daemon, unless } from './daemon.js';
import type { DockerSettings } from './endpoint.js';
import { installGuest } from './guest-volume.js';
import { checkHost } from './host-check.js';
import { volumesToCover } from './image-volumes.js';

export interface DockerEngineOptions {
  docker: DockerSettings;
  /** The daemon's default if undefined. */
  runtime: string | undefined;
  deployment: string;
  worker: string;
}

export class DockerEngine implements Engine {
  private daemon: Daemon | undefined;
  private readonly labels: Record<string, string>;
  private readonly inUse = new Set<string>();
  /** By digest, so never out of date. */
  private readonly imageVolumes = new Map<string, string[]>();

  constructor(private readonly options: DockerEngineOptions) {
    this.labels = { [DEPLOYMENT_LABEL]: options.deployment, [WORKER_LABEL]: options.worker };
  }

  async prepare(guestImage: string): Promise<Launcher[]> {
    // Anew each time: a daemon that was away may have been upgraded.
    const daemon = await Daemon.connect(this.options.docker);
    this.daemon = daemon;
    const profile = checkHost(await daemon.call('describe its host', (docker) => docker.info()), this.options.runtime);
    const { labels } = this;
    const name = this.claimName();
    const { guest, etc } = await installGuest(daemon, guestImage, { name, labels }).finally(() =>
      this.inUse.delete(name),
    );
    const { runtime } = profile;
    const ways: HostChoices[] = [
      { runtime, labels, mounts: [guest, ...etc], skipNetworkSetup: true },
      { runtime, labels, mounts: [guest], skipNetworkSetup: false },
    ];
    return ways.map((way) => ({ profile, start: (spec) => this.start(daemon, spec, way) }));
  }

  async ping(): Promise<void> {
    await (await this.connected()).call('answer a ping', (docker) => docker.ping(), 5000);
  }

  async canRun(image: string): Promise<boolean> {
    if (!/^sha256:[0-9a-f]{64}$/.test(image)) throw new EngineError(`${image} is not a digest.`);
    const daemon = await this.connected();
    const found = await daemon
      .call('inspect an image', (docker) => docker.getImage(image).inspect())
      .catch(unless(404));
    if (found) this.imageVolumes.set(image, volumesToCover(found.Config?.Volumes));
    return found !== undefined;
  }

  async listOthers(): Promise<{ id: string; worker: string }[]> {
    const filters = { label: [`${DEPLOYMENT_LABEL}=${this.options.deployment}`, WORKER_LABEL] };
    const listed = await (await this.connected()).call('list containers', (docker, abortSignal) =>
      docker.listContainers({ all: true, filters, abortSignal }),
    );
    return listed
      .filter(({ Names }) => !Names.some((name) => this.inUse.has(name.slice(1))))
      .map(({ Id, Labels }) => ({ id: Id, worker: Labels[WORKER_LABEL] ?? '' }));
  }

  async remove(id: string): Promise<void> {
    await removeContainer(await this.connected(), id);
  }

  private async connected(): Promise<Daemon> {
    this.daemon ??= await Daemon.connect(this.options.docker);
    return this.daemon;
  }

  private claimName(): string {
    const name = `fumehood-${randomBytes(10).toString('hex')}`;
    this.inUse.add(name);
    return name;
  }

  private async start(daemon: Daemon, spec: ContainerSpec, host: HostChoices): Promise<Container> {
    if (!this.imageVolumes.has(spec.image)) await this.canRun(spec.image);
    const volumes = this.imageVolumes.get(spec.image);
    if (!volumes) throw new EngineError(`The image ${spec.image} is not on this host.`);

    const id = this.claimName();
    let attachment: Attachment | undefined;
    const destroy = (): Promise<void> => {
      attachment?.stream.destroy();
      return removeContainer(daemon, id).finally(() => this.inUse.delete(id));
    };
    try {
      await createContainer(daemon, id, createOptions(spec, volumes, host));
      // Before the start, because with no log driver there is no replay.
      attachment = await attach(daemon, id);
      await daemon.call('start a container', (docker, abortSignal) => docker.getContainer(id).start({ abortSignal }));
    } catch (error) {
      // If this fails too, the reaper has it.
      await destroy().catch(() => {});
      throw error;
    }
    const { stream, log } = attachment;
    return {
      id,
      stream,
      destroy,
      resize: async (size) => {
        await daemon.call('resize a container', (docker) => docker.getContainer(id).update(resourceOptions(size)));
      },
      examine: async () => ({ oomKilled: await wasOomKilled(daemon, id), guestLog: log() }),
    };
  }
}

/** The daemon hears of the OOM, of the exit and of the closed stream separately, so give it a moment. */
async function wasOomKilled(daemon: Daemon, id: string): Promise<boolean> {
  for (let look = 0; look < 10; look++) {
    const { State } = await daemon.call('inspect a container', (docker) => docker.getContainer(id).inspect(), 5000);
    if (State.OOMKilled) return true;
    await sleep(100);
  }
  return false;
}
