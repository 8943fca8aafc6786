// Builds or pulls a recipe's image in this host's Docker, after its parents, unless Docker has it already.
import { join } from 'node:path';
import type { ImageRecipe } from '../../core/config/template.js';
import { withFileLock } from '../../core/system/shared-files.js';
import type { ImageStore } from '../engines/image-store.js';
import { entriesOf, readLock } from './lock.js';
import type { PreparedRecipe } from './prepared-recipe.js';

/** An install waits this long for another process's install to finish. */
const OTHER_INSTALL_WAIT_MS = 2 * 60 * 60_000;

export interface ImageMakerOptions {
  store: ImageStore;
  dataDir: string;
  proxyVariables: Record<string, string>;
}

export interface InstallOptions {
  /**
   * If this is set, images are rebuilt with no layer cache. Each rebuilt recipe is added, so that it is rebuilt once.
   */
  fresh?: Set<ImageRecipe>;
  signal?: AbortSignal;
  onStep(sentence: string): void;
  onLine(line: string): void;
}

export class ImageMaker {
  constructor(private readonly options: ImageMakerOptions) {}

  /** Returns the digest of the recipe's image in the store, and pulls or builds it first if need be. */
  async findOrMake(prepared: PreparedRecipe, options: InstallOptions): Promise<string> {
    const { recipe, reference, files, parent } = prepared;
    const { store, proxyVariables } = this.options;
    const fresh = options.fresh !== undefined && !options.fresh.has(recipe);
    options.fresh?.add(recipe);
    const findExisting = async (): Promise<string | undefined> => (fresh ? undefined : store.find(reference));
    const existing = await findExisting();
    if (existing) return existing;

    const args = { ...prepared.args };
    if (parent) args.PARENT_IMAGE = await this.findOrMakeParent(parent, options);
    // Workers that start together wait for one build, and then find its image.
    return this.withImageLock(prepared, options, async () => {
      const madeMeanwhile = await findExisting();
      if (madeMeanwhile) return madeMeanwhile;
      if (recipe.kind === 'registry') {
        options.onStep(`Pulling ${reference}`);
        return store.pull(reference, options);
      }
      options.onStep(`Building the ${recipe.name} image`);
      return store.build({ files, args, proxyVariables, tag: reference, fresh }, options);
    });
  }

  /** Each image has a lock of its own, so that a long build in the background holds up no other. */
  withImageLock<T>({ recipe }: PreparedRecipe, options: InstallOptions, work: () => Promise<T>): Promise<T> {
    const onWait = (): void => options.onStep(`Waiting for another build of the ${recipe.name} image`);
    const path = join(this.options.dataDir, `build-${recipe.name}`);
    return withFileLock(path, { waitMs: OTHER_INSTALL_WAIT_MS, signal: options.signal, onWait }, work);
  }

  /** Returns the name by which a child's build finds its parent. The image that the workers use comes first. */
  private async findOrMakeParent(parent: PreparedRecipe, options: InstallOptions): Promise<string> {
    const { store, dataDir } = this.options;
    const entry = entriesOf(await readLock(dataDir)).find(({ fetched, inputs }) => fetched && inputs === parent.inputs);
    if (entry && !options.fresh && (await store.find(entry.digest))) return entry.digest;
    await this.findOrMake(parent, options);
    return parent.reference;
  }
}
