import { addAbortSignal, Readable } from 'node:stream';
import type Docker from 'dockerode';
import { pack } from 'tar-stream';
import { messageOf } from '../../../core/system/errors.js';
import {
  type BuildInput,
  type ContextFile,
  DOCKERFILE_NAME,
  type ImageDetails,
  type ImageStore,
  type Progress,
} from '../image-store.js';
import { proxyArguments } from './build-proxies.js';
import { type DockerConfig, readDockerConfig } from './config-file.js';
import { DockerDaemon, DockerError, ignoreStatuses } from './daemon.js';
import type { DockerSettings } from './endpoint.js';
import { encodeRegistryConfig, findAllRegistryAuths, findRegistryAuth } from './registry-auth.js';
import { followMessages } from './transfer-messages.js';

export const TRANSFER_TIMEOUT_MS = 60 * 60_000;

export function tarOf(files: readonly ContextFile[]): Readable {
  const archive = pack();
  // The time is fixed, so that the same files give the same layer.
  for (const { path, mode, content } of files) archive.entry({ name: path, mode, mtime: new Date(0) }, content);
  archive.finalize();
  return Readable.from(archive, { objectMode: false });
}

export class DockerImages implements ImageStore {
  constructor(private readonly settings: DockerSettings) {}

  async find(reference: string): Promise<string | undefined> {
    return (await this.inspect(reference))?.Id;
  }

  async describe(digest: string): Promise<ImageDetails | undefined> {
    const image = await this.inspect(digest);
    // A reproducible build gives its image no time.
    return image && { createdAt: Date.parse(image.Created) || 0, bytes: image.Size };
  }

  async build({ files, args, proxyVariables, tag, fresh }: BuildInput, progress: Progress): Promise<string> {
    const daemon = await DockerDaemon.connect(this.settings);
    const bridge = await daemon
      .call('inspect its network', (docker) => docker.getNetwork('bridge').inspect())
      .catch(ignoreStatuses(404));
    const config = this.configForBuild(progress);
    // The library sends a `base64` field as it is, though its types don't say so.
    const registryconfig: object = { base64: encodeRegistryConfig(await findAllRegistryAuths(config)) };
    const options = {
      t: tag,
      dockerfile: DOCKERFILE_NAME,
      buildargs: { ...args, ...proxyArguments(proxyVariables, config, daemon.endpoint.url) },
      registryconfig: registryconfig as Docker.RegistryConfig,
      nocache: fresh,
      forcerm: true,
      // A daemon with no default bridge gives a build no other way to its packages.
      networkmode: bridge ? 'default' : 'host',
    };
    return this.transfer(daemon, 'build', tag, progress, (docker, abortSignal) =>
      docker.buildImage(tarOf(files), { ...options, abortSignal }),
    );
  }

  async pull(reference: string, progress: Progress): Promise<string> {
    const authconfig = await findRegistryAuth(readDockerConfig(this.settings.configDir), reference);
    const daemon = await DockerDaemon.connect(this.settings);
    return this.transfer(daemon, 'pull', reference, progress, (docker, abortSignal) =>
      docker.pull(reference, { authconfig, abortSignal }),
    );
  }

  async tag(digest: string, reference: string): Promise<void> {
    const colon = reference.lastIndexOf(':');
    const name = { repo: reference.slice(0, colon), tag: reference.slice(colon + 1) };
    const daemon = await DockerDaemon.connect(this.settings);
    await daemon.call('tag an image', (docker) => docker.getImage(digest).tag(name));
  }

  async save(references: readonly string[], signal?: AbortSignal): Promise<Readable> {
    const daemon = await DockerDaemon.connect(this.settings);
    const signals = [AbortSignal.timeout(TRANSFER_TIMEOUT_MS)];
    if (signal) signals.push(signal);
    // We build the request ourselves, because the library can save only one image at a time.
    const request = {
      path: '/images/get?',
      options: { names: references },
      method: 'GET',
      isStream: true,
      abortSignal: AbortSignal.any(signals),
      statusCodes: { 200: true, 404: 'no such image', 500: 'server error' },
    };
    const sendRequest = (docker: Docker): Promise<Readable> =>
      new Promise((resolve, reject) => {
        docker.modem.dial(request, (error, response) => {
          if (error) reject(error);
          else resolve(response as Readable);
        });
      });
    const archive = await daemon.call('save images', sendRequest, TRANSFER_TIMEOUT_MS);
    // An error before the first read must not crash the process. The stream keeps it, and throws it to its reader.
    return archive.on('error', () => {});
  }

  private async inspect(reference: string): Promise<Docker.ImageInspectInfo | undefined> {
    const daemon = await DockerDaemon.connect(this.settings);
    return daemon.call('inspect an image', (docker) => docker.getImage(reference).inspect()).catch(ignoreStatuses(404));
  }

  /** Most builds need nothing from Docker's config file, so one that can't be read does not stop them. */
  private configForBuild({ onLine }: Progress): DockerConfig {
    try {
      return readDockerConfig(this.settings.configDir);
    } catch (error) {
      onLine(`Building with none of Docker's logins or proxies. ${messageOf(error)}`);
      return {};
    }
  }

  /** Runs a build or a pull to its end, and returns the digest of the image that it made. */
  private async transfer(
    daemon: DockerDaemon,
    verb: string,
    reference: string,
    { onLine, signal }: Progress,
    sendRequest: (docker: Docker, signal: AbortSignal) => Promise<NodeJS.ReadableStream>,
  ): Promise<string> {
    const follow = async (docker: Docker, timedOut: AbortSignal): Promise<void> => {
      const abortSignal = signal ? AbortSignal.any([signal, timedOut]) : timedOut;
      const messages = Readable.from(await sendRequest(docker, abortSignal));
      await followMessages(addAbortSignal(abortSignal, messages), onLine);
    };
    await daemon.call(`${verb} ${reference}`, follow, TRANSFER_TIMEOUT_MS);
    const digest = await this.find(reference);
    if (!digest) throw new DockerError(`Docker could not ${verb} ${reference}: it broke off with no image.`);
    return digest;
  }
}
