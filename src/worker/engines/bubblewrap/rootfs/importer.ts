import type { Readable } from 'node:stream';
import { sha256 } from '../../../../core/system/sha256.js';
import type { ImageImporter } from '../../image-store.js';
import type { RootfsCache } from './cache.js';

/** Deployments can share the cache. Each has its own copy of an image, so that none removes what another is using. */
export class RootfsImporter implements ImageImporter {
  constructor(
    private readonly cache: RootfsCache,
    private readonly deployment: string,
  ) {}

  async find(id: string): Promise<string | undefined> {
    return (await this.cache.has(this.digestOf(id))) ? this.digestOf(id) : undefined;
  }

  async add(id: string, archive: Readable, signal: AbortSignal): Promise<string> {
    await this.cache.addFiles(this.digestOf(id), archive, signal);
    return this.digestOf(id);
  }

  async load(id: string, archive: Readable, signal: AbortSignal): Promise<string> {
    await this.cache.add(archive, () => this.digestOf(id), signal);
    return this.digestOf(id);
  }

  tagOf(id: string): string {
    return id;
  }

  async remove(id: string): Promise<boolean> {
    await this.cache.remove(this.digestOf(id));
    return true;
  }

  private digestOf(id: string): string {
    return `sha256:${sha256(`${this.deployment} ${id}`)}`;
  }
}
