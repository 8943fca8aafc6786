// Copies a template's `image` from its registry into storage, for workers that have no Docker to pull it with. Each then
// fetches it like any stored image, so the registry is asked once for the whole deployment.
import ipaddr from 'ipaddr.js';
import { policyOf } from '../../../core/config/config.js';
import type { CurrentConfig } from '../../../core/config/live-config.js';
import { WILDCARD_KEY } from '../../../core/config/policy.js';
import type { OperatorTemplate } from '../../../core/config/template.js';
import { MB } from '../../../core/contract/disk.js';
import type { AddressRange } from '../../../core/contract/host-rules.js';
import { parseImageReference, type Registry, registrySchema } from '../../../core/contract/image-reference.js';
import type { ImagePart } from '../../../core/store/image-records.js';
import { OperatorError } from '../../../core/system/errors.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import type { Dialler } from '../../egress/dialler.js';
import { readDockerConfig } from '../../engines/docker/config-file.js';
import { findRegistryAuth } from '../../engines/docker/registry-auth.js';
import { HOST_PLATFORM } from '../../engines/layers/archive.js';
import { contentsOf } from '../contents.js';
import { type Manifest, RegistryClient } from '../registry-client.js';
import { type ImageStores, storePart } from './parts.js';
import { type ImageParts, storeImage } from './store-image.js';

/** The operator's own registry may well have a private address. */
const ALL_ADDRESSES: readonly AddressRange[] = ['0.0.0.0', '::'].map((text) => ({
  first: ipaddr.parse(text),
  bits: 0,
}));

export interface RegistrySettings {
  /** This folder has the logins, in the file that `docker login` writes. */
  dockerConfigDir: string;
  /** These may have private addresses or no TLS, also where another registry leads to them. */
  privateRegistries: readonly Registry[];
}

export interface RegistryCopierOptions extends ImageStores, RegistrySettings {
  config: CurrentConfig;
  dialler: Pick<Dialler, 'dial' | 'startTls'>;
  imageCacheMb: number;
}

export class RegistryCopier {
  constructor(private readonly options: RegistryCopierOptions) {}

  /** The manifest is checked against the digest in `reference`, and the config and the layers against the manifest. */
  async copy(template: OperatorTemplate, reference: string, signal: AbortSignal): Promise<void> {
    const client = await this.clientFor(reference, signal);
    const manifest = await client.manifest();
    const facts = {
      name: template.name,
      inputs: reference,
      contents: contentsOf(template),
      digest: manifest.config.digest,
      createdAt: Date.now(),
    };
    await storeImage(this.options, facts, (draft) => this.storeParts(client, manifest, draft, signal));
  }

  private async clientFor(reference: string, signal: AbortSignal): Promise<RegistryClient> {
    const { config, dialler, dockerConfigDir, privateRegistries } = this.options;
    const image = parseImageReference(reference);
    if (!image) throw new OperatorError(`${reference} is not the name of an image.`);
    const registry =
      privateRegistries.find(({ name }) => name === image.registry) ?? registrySchema.parse(image.registry);
    const { username, password } = (await findRegistryAuth(readDockerConfig(dockerConfigDir), reference)) ?? {};
    return new RegistryClient({
      image,
      registry,
      login: username && password ? { username, password } : undefined,
      policy: { ...policyOf(config(), WILDCARD_KEY), hosts: [], privateRanges: ALL_ADDRESSES },
      trusted: [registry, ...privateRegistries],
      dialler,
      signal,
    });
  }

  private async storeParts(
    client: RegistryClient,
    manifest: Manifest,
    draft: TreeDraft,
    signal: AbortSignal,
  ): Promise<ImageParts> {
    const { imageCacheMb } = this.options;
    const layerDigests = (await client.config(manifest)).rootfs.diff_ids;
    if (layerDigests.length !== manifest.layers.length) {
      throw new OperatorError("The image's config is of other layers than its manifest's.");
    }
    let bytes = 0;
    const count = (moreBytes: number): void => {
      bytes += moreBytes;
      if (bytes <= imageCacheMb * MB) return;
      throw new OperatorError(`The image is over ${imageCacheMb} MiB. The operator can raise FUMEHOOD_IMAGE_CACHE_MB.`);
    };
    const store = (blob: Manifest['config'], digest: string): Promise<ImagePart> =>
      storePart(draft, { digest, open: () => client.blob(blob) }, signal, count);
    const layers: ImagePart[] = [];
    for (const [index, layer] of manifest.layers.entries()) layers.push(await store(layer, layerDigests[index] ?? ''));
    const config = await store(manifest.config, manifest.config.digest);
    return { platform: HOST_PLATFORM, bytes, config, layers };
  }
}
