import { addAbortSignal, Readable } from 'node:stream';
import type Docker from 'dockerode';
import type { ImageImporter } from '../image-store.js';
import { DockerDaemon, DockerError, ignoreStatuses } from './daemon.js';
import { DockerImages, TRANSFER_TIMEOUT_MS } from './docker-images.js';
import type { DockerSettings } from './endpoint.js';
import { followMessages } from './transfer-messages.js';

/** A name under localhost/ is never looked for in a public registry. */
const REPOSITORY = 'localhost/fumehood/built';
const IMAGE_IN_USE_STATUS = 409;

/** Deployments can share a daemon. Each has its own copy of an image, so that none removes what another is using. */
export class DockerImporter implements ImageImporter {
  constructor(
    private readonly settings: DockerSettings,
    private readonly deployment: string,
  ) {}

  find(id: string): Promise<string | undefined> {
    return new DockerImages(this.settings).find(`${REPOSITORY}:${this.tagOf(id)}`);
  }

  async add(id: string, archive: Readable, signal: AbortSignal): Promise<string> {
    const daemon = await DockerDaemon.connect(this.settings);
    const cutOff = new AbortController();
    // Docker would take an archive that just stops for a whole one, so the request is broken off.
    archive.on('error', () => cutOff.abort());
    const send = async (docker: Docker, timedOut: AbortSignal): Promise<void> => {
      const abortSignal = AbortSignal.any([signal, timedOut, cutOff.signal]);
      const options = { repo: REPOSITORY, tag: this.tagOf(id), abortSignal };
      const messages = Readable.from(await docker.importImage(archive, options));
      await followMessages(addAbortSignal(abortSignal, messages), () => {});
    };
    await daemon.call('import an image', send, TRANSFER_TIMEOUT_MS);
    const digest = await this.find(id);
    if (!digest) throw new DockerError('Docker could not import an image: it broke off with no image.');
    return digest;
  }

  async remove(id: string): Promise<boolean> {
    const daemon = await DockerDaemon.connect(this.settings);
    await daemon
      .call('remove an image', (docker) => docker.getImage(`${REPOSITORY}:${this.tagOf(id)}`).remove())
      .catch(ignoreStatuses(404, IMAGE_IN_USE_STATUS));
    return (await this.find(id)) === undefined;
  }

  private tagOf(id: string): string {
    return `${this.deployment}-${id}`;
  }
}
