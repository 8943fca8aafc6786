import { addAbortSignal, Readable } from 'node:stream';
import type Docker from 'dockerode';
import type { ImageImporter } from '../image-store.js';
import { DockerDaemon, DockerError, ignoreStatuses } from './daemon.js';
import { DockerImages, TRANSFER_TIMEOUT_MS } from './docker-images.js';
import type { DockerSettings } from './endpoint.js';
import { followMessages } from './transfer-messages.js';

/** A name under localhost/ is never looked for in a public registry. */
const REPOSITORY = 'localhost/fumehood/fetched';
const IMAGE_IN_USE_STATUS = 409;

type SendArchive = (docker: Docker, abortSignal: AbortSignal) => Promise<NodeJS.ReadableStream>;

/** Deployments can share a daemon. Each has its own tag for an image, so that none removes what another is using. */
export class DockerImporter implements ImageImporter {
  constructor(
    private readonly settings: DockerSettings,
    private readonly deployment: string,
  ) {}

  find(id: string): Promise<string | undefined> {
    return new DockerImages(this.settings).find(this.tagOf(id));
  }

  add(id: string, archive: Readable, signal: AbortSignal): Promise<string> {
    return this.transfer(id, archive, signal, (docker, abortSignal) =>
      docker.importImage(archive, { repo: this.tagOf(id), abortSignal }),
    );
  }

  load(id: string, archive: Readable, signal: AbortSignal): Promise<string> {
    return this.transfer(id, archive, signal, (docker, abortSignal) =>
      docker.loadImage(archive, { quiet: true, abortSignal }),
    );
  }

  async remove(id: string): Promise<boolean> {
    const daemon = await DockerDaemon.connect(this.settings);
    await daemon
      .call('remove an image', (docker) => docker.getImage(this.tagOf(id)).remove())
      .catch(ignoreStatuses(404, IMAGE_IN_USE_STATUS));
    return (await this.find(id)) === undefined;
  }

  tagOf(id: string): string {
    return `${REPOSITORY}:${this.deployment}-${id}`;
  }

  private async transfer(id: string, archive: Readable, signal: AbortSignal, send: SendArchive): Promise<string> {
    const cutOff = new AbortController();
    // Docker would take an archive that just stops for a whole one, so the request is broken off.
    archive.on('error', () => cutOff.abort());
    const daemon = await DockerDaemon.connect(this.settings);
    const follow = async (docker: Docker, timedOut: AbortSignal): Promise<void> => {
      const abortSignal = AbortSignal.any([signal, timedOut, cutOff.signal]);
      const messages = Readable.from(await send(docker, abortSignal));
      await followMessages(addAbortSignal(abortSignal, messages), () => {});
    };
    await daemon.call('import an image', follow, TRANSFER_TIMEOUT_MS);
    const digest = await this.find(id);
    if (!digest) throw new DockerError('Docker could not import an image: it broke off with no image.');
    return digest;
  }
}
