// Gets a worker the guest and the operator's images: from its bundle, from storage if any host has put them there, and
// else by building or pulling.

import { setTimeout as sleep } from 'node:timers/promises';
import type { OperatorTemplate } from '../../../core/config/template.js';
import { isOutage } from '../../../core/store/errors.js';
import { OPERATOR, type StoredImage } from '../../../core/store/image-records.js';
import { messageOf, OperatorError } from '../../../core/system/errors.js';
import type { ImageImporter } from '../../engines/image-store.js';
import { HOST_PLATFORM } from '../../engines/layers/archive.js';
import type { FetchedImages, ImageSource } from '../fetched/fetched-images.js';
import type { InstallOptions } from '../image-maker.js';
import { type ImageInstaller, type Installable, isGuestImage, storedNameOf, writeEntry } from '../installer.js';
import type { BuildClaims } from './build-claims.js';
import { chooseStored } from './choose.js';
import { archiveOfStored, type ImageStores } from './parts.js';
import type { RegistryCopier } from './registry-copier.js';

const OTHER_BUILD_WAIT_MS = 2 * 60 * 60_000;
const OTHER_BUILD_POLL_INTERVAL_MS = 1000;

export interface ImageSupplierOptions extends ImageStores {
  installer: Pick<
    ImageInstaller,
    'inspect' | 'findInstalled' | 'inputsOf' | 'install' | 'mayFetch' | 'findBundled' | 'installBundled'
  >;
  dataDir: string;
  importer: Pick<ImageImporter, 'tagOf'>;
  claims: Pick<BuildClaims, 'buildIfFirst' | 'endIfBuilt'>;
  /** Only a worker that has no Docker to pull with has this. */
  copier: Pick<RegistryCopier, 'copy'> | undefined;
  fetched: Pick<FetchedImages, 'hold'>;
  /** If this is false, the worker neither fetches the operator's images nor stores them. */
  sharesImages: boolean;
}

export interface SupplyOptions extends Omit<InstallOptions, 'fresh'> {
  signal: AbortSignal;
}

function explainOwnGuest(cause: unknown): never {
  throw new OperatorError(
    `A worker that is root, and makes its containers itself, takes no guest image from storage. ${messageOf(cause)} ` +
      'Run `fumehood images build` or `fumehood images load` here, or run the worker as another user.',
  );
}

export class ImageSupplier {
  constructor(private readonly options: ImageSupplierOptions) {}

  /** The latest build comes first. */
  async listStored(): Promise<StoredImage[]> {
    return this.options.sharesImages ? this.options.imageRecords.list(HOST_PLATFORM) : [];
  }

  /** Returns the digest of the target's image, which is fetched or built first unless the locked one is current. */
  async fetchOrBuild(target: Installable, options: SupplyOptions): Promise<string> {
    const { installer, claims, sharesImages } = this.options;
    const { signal, onStep } = options;
    const install = (): Promise<string> => installer.install(target, options);
    if (!installer.mayFetch(target)) return install().catch(explainOwnGuest);
    // A worker keeps these up to date. Any other image stays in use when its recipe changes, so a new host takes it too.
    const mustBeCurrent = isGuestImage(target) || target.essential;
    const deadline = performance.now() + OTHER_BUILD_WAIT_MS;
    for (let round = 0; sharesImages && performance.now() < deadline; round++) {
      // A host that has its images does not need Redis to find that out.
      const { state, entry } = await installer.inspect(target);
      if (state === 'current') return entry?.contents ? entry.digest : install();
      const better = await this.findBetter(target, mustBeCurrent);
      if (better) return this.fetchOrFallBack(install, target, better, options);

      const image = { name: storedNameOf(target), platform: HOST_PLATFORM, inputs: await installer.inputsOf(target) };
      const digest = await claims.buildIfFirst(image, install);
      if (digest) return digest;
      if (round === 0) onStep(`Waiting for another worker to build the ${target.name} image`);
      await sleep(OTHER_BUILD_POLL_INTERVAL_MS, undefined, { signal });
    }
    return install();
  }

  /** Returns the digest by which the worker can get the template's image even if storage lacks it, or else undefined. */
  digestAtSource(template: OperatorTemplate): string | undefined {
    return this.options.installer.findBundled(template)?.digest ?? this.referenceToCopy(template)?.split('@')[1];
  }

  /** Returns the digest of the image that it got, or undefined if there is none that is better than the host's. */
  async fetch(target: Installable, options: SupplyOptions): Promise<string | undefined> {
    const { installer } = this.options;
    const bundled = await installer.installBundled(target, options);
    if (!installer.mayFetch(target)) return bundled ?? explainOwnGuest(new Error('This host has none.'));
    if (!isGuestImage(target)) await this.copyFromRegistry(target, options);
    const image = await this.findBetter(target, isGuestImage(target));
    return image ? this.fetchAndLock(target, image, options) : bundled;
  }

  private referenceToCopy({ recipe }: OperatorTemplate): string | undefined {
    const { copier, sharesImages } = this.options;
    return copier && sharesImages && recipe.kind === 'registry' ? recipe.reference : undefined;
  }

  /** Resolves when storage has the template's image, if that comes from a registry and this host lacks it. */
  private async copyFromRegistry(template: OperatorTemplate, { signal, onStep }: SupplyOptions): Promise<void> {
    const { copier, claims, installer } = this.options;
    const reference = this.referenceToCopy(template);
    if (!copier || !reference || (await installer.inspect(template)).state === 'current') return;
    const image = { name: template.name, platform: HOST_PLATFORM, inputs: reference };
    const copy = async (): Promise<string> => {
      onStep(`Pulling ${reference}`);
      await copier.copy(template, reference, signal);
      return reference;
    };
    const deadline = performance.now() + OTHER_BUILD_WAIT_MS;
    while (!(await this.listStored()).some(({ name, inputs }) => name === image.name && inputs === reference)) {
      if (await claims.buildIfFirst(image, copy)) return claims.endIfBuilt(image);
      if (performance.now() > deadline) throw new OperatorError(`Another worker is still pulling ${reference}.`);
      await sleep(OTHER_BUILD_POLL_INTERVAL_MS, undefined, { signal });
    }
  }

  private async findBetter(target: Installable, mustBeCurrent: boolean): Promise<StoredImage | undefined> {
    const { installer } = this.options;
    const stored = (await this.listStored()).filter(({ name }) => name === storedNameOf(target));
    if (stored.length === 0) return undefined;
    // A host that only fetches need not have the template's Dockerfile.
    const inputs = await installer.inputsOf(target).catch(() => undefined);
    return chooseStored({ local: await installer.findInstalled(target), stored, inputs, mustBeCurrent });
  }

  private async fetchOrFallBack(
    build: () => Promise<string>,
    target: Installable,
    image: StoredImage,
    options: SupplyOptions,
  ): Promise<string> {
    try {
      return await this.fetchAndLock(target, image, options);
    } catch (error) {
      if (options.signal.aborted || isOutage(error)) throw error;
      options.onStep(`The ${target.name} image could not be fetched, so it will be built. ${messageOf(error)}`);
      return build();
    }
  }

  private async fetchAndLock(target: Installable, image: StoredImage, options: SupplyOptions): Promise<string> {
    const { dataDir, importer, fetched } = this.options;
    const id = image.config.tree;
    const source: ImageSource = {
      id,
      owner: OPERATOR,
      bytes: image.bytes,
      openArchive: async () => archiveOfStored(this.options, image, importer.tagOf(id)),
    };
    options.onStep(`Fetching the ${target.name} image from storage`);
    const { digest, release } = await fetched.hold(source, options.signal);
    const { inputs, contents } = image;
    const entry = {
      digest,
      inputs,
      lockedAt: new Date().toISOString(),
      contents,
      fetched: image.digest,
      builtAt: image.createdAt,
    };
    await writeEntry(dataDir, target, entry).finally(release);
    return digest;
  }
}
