import { createHash } from 'node:crypto';
import { GUEST_RECIPE } from '../config/built-in-templates.js';
import type { Recipe, Template } from '../config/template.js';
import type { ContextFile, ImageStore } from '../engine/image-store.js';
import { exclusively } from '../system/shared-files.js';
import { buildContext } from './build-context.js';
import { type ImageLock, type LockEntry, lockPath, readLock, writeLock } from './lock.js';

const OTHER_INSTALL_WAIT_MS = 2 * 60 * 60_000;

export const GUEST = Symbol('the guest');
export type Installable = Template | typeof GUEST;

export type ImageState = 'current' | 'outdated' | 'missing' | 'not installed';

export interface InstallerOptions {
  store: ImageStore;
  dataDir: string;
  /** The images that our Dockerfiles start from, by build argument. */
  bases: Record<string, string>;
  proxyVariables: Record<string, string>;
}

export interface InstallOptions {
  /** Build again with no cache. Recipes in the set have been built so already, and are added as they are. */
  fresh?: Set<Recipe>;
  signal?: AbortSignal;
  onStep(sentence: string): void;
  onLine(line: string): void;
}

/** A recipe with its files read. `reference` names its image in the store. */
interface Prepared {
  recipe: Recipe;
  inputs: string;
  reference: string;
  files: ContextFile[];
  args: Record<string, string>;
  parent?: Prepared;
}

export function nameOf(target: Installable): string {
  return target === GUEST ? 'guest' : target.name;
}

function entryOf(lock: ImageLock, target: Installable): LockEntry | undefined {
  return target === GUEST ? lock.guest : lock.templates[target.name];
}

/** Builds or pulls images, and records them in the lock. Never on a request's path. */
export class Installer {
  constructor(private readonly options: InstallerOptions) {}

  async inspect(target: Installable): Promise<{ state: ImageState; entry?: LockEntry }> {
    const entry = entryOf(await readLock(this.options.dataDir), target);
    if (!entry) return { state: 'not installed' };
    if (!(await this.options.store.find(entry.digest))) return { state: 'missing', entry };
    const { inputs } = await this.prepare(target === GUEST ? GUEST_RECIPE : target.recipe);
    return { state: entry.inputs === inputs ? 'current' : 'outdated', entry };
  }

  /** Does nothing if the lock's image is present and current. Returns the digest. */
  async install(target: Installable, how: InstallOptions): Promise<string> {
    const { dataDir } = this.options;
    const { state, entry } = await this.inspect(target);
    if (entry && state === 'current' && !how.fresh) return entry.digest;

    const prepared = await this.prepare(target === GUEST ? GUEST_RECIPE : target.recipe);
    // Workers that start together wait for one build, and then find its image.
    return exclusively(lockPath(dataDir), { waitMs: OTHER_INSTALL_WAIT_MS, signal: how.signal }, async () => {
      const digest = await this.obtain(prepared, how);
      const lock = await readLock(dataDir);
      const locked = { digest, inputs: prepared.inputs, lockedAt: new Date().toISOString() };
      if (target === GUEST) lock.guest = locked;
      else lock.templates[target.name] = locked;
      await writeLock(dataDir, lock);
      return digest;
    });
  }

  private async prepare(recipe: Recipe): Promise<Prepared> {
    if (recipe.kind === 'registry') {
      return { recipe, inputs: recipe.reference, reference: recipe.reference, files: [], args: {} };
    }
    const files = await buildContext(recipe);
    const dockerfile = files[0]?.content.toString() ?? '';
    const parent = recipe.parent && dockerfile.includes('PARENT_IMAGE') ? await this.prepare(recipe.parent) : undefined;
    const offered = Object.entries({ ...this.options.bases, ...(parent && { PARENT_IMAGE: parent.reference }) });
    const args = Object.fromEntries(offered.filter(([name]) => dockerfile.includes(name)));

    const hash = createHash('sha256').update(JSON.stringify(args));
    for (const { path, mode, content } of files)
      hash.update(JSON.stringify([path, mode, content.length])).update(content);
    const inputs = hash.digest('hex').slice(0, 24);
    // Under localhost/, a parent that was pruned can never be fetched from someone's public repository.
    return { recipe, inputs, reference: `localhost/fumehood/${recipe.name}:${inputs}`, files, args, parent };
  }

  private async obtain({ recipe, reference, files, args, parent }: Prepared, how: InstallOptions): Promise<string> {
    const { store, proxyVariables } = this.options;
    const fresh = how.fresh !== undefined && !how.fresh.has(recipe);
    how.fresh?.add(recipe);
    const found = fresh ? undefined : await store.find(reference);
    if (found) return found;

    if (recipe.kind === 'registry') {
      how.onStep(`Pulling ${reference}`);
      return store.pull(reference, how);
    }
    if (parent) await this.obtain(parent, how);
    how.onStep(`Building the ${recipe.name} image`);
    return store.build({ files, args: { ...args, ...proxyVariables }, tag: reference, fresh }, how);
  }
}
