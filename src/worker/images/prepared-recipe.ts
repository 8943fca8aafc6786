// Reads all that an image is made from, and hashes it. The hash names the image, and tells when it is out of date.
import { createHash } from 'node:crypto';
import type { ImageRecipe } from '../../core/config/template.js';
import { sha256 } from '../../core/system/sha256.js';
import type { ContextFile } from '../engines/image-store.js';
import { readBuildContext } from './build-context.js';

const HASH_LENGTH = 24;

export interface PreparedRecipe {
  recipe: ImageRecipe;
  /** The hash of the files and the build arguments, or the reference of an image that is pulled. */
  inputs: string;
  /** The image's name in the store. */
  reference: string;
  files: ContextFile[];
  args: Record<string, string>;
  parent?: PreparedRecipe;
}

/** `bases` are the images that our Dockerfiles start from, by build argument. */
export async function prepareRecipe(recipe: ImageRecipe, bases: Record<string, string>): Promise<PreparedRecipe> {
  if (recipe.kind === 'registry') {
    return { recipe, inputs: recipe.reference, reference: recipe.reference, files: [], args: {} };
  }
  const files = await readBuildContext(recipe);
  const dockerfile = files[0]?.content.toString() ?? '';
  const availableArgs = { ...bases };
  let parent: PreparedRecipe | undefined;
  if (recipe.parent && dockerfile.includes('PARENT_IMAGE')) {
    parent = await prepareRecipe(recipe.parent, bases);
    availableArgs.PARENT_IMAGE = parent.reference;
  }
  const args = Object.fromEntries(Object.entries(availableArgs).filter(([name]) => dockerfile.includes(name)));
  const inputs = hashInputs(args, files);
  return { recipe, inputs, reference: `${tagPrefixOf(recipe)}${inputs}`, files, args, parent };
}

/** Under localhost/, a parent that was pruned can never be fetched from someone's public repository. */
export function tagPrefixOf({ name }: ImageRecipe): string {
  return `localhost/fumehood/${name}:`;
}

/** A pulled image needs a tag of ours, because an archive keeps tags and drops the digest by which it was pulled. */
export function archiveTagOf({ recipe, reference }: PreparedRecipe): string {
  if (recipe.kind !== 'registry') return reference;
  return `${tagPrefixOf(recipe)}${sha256(reference).slice(0, HASH_LENGTH)}`;
}

function hashInputs(args: Record<string, string>, files: readonly ContextFile[]): string {
  const hash = createHash('sha256').update(JSON.stringify(args));
  for (const { path, mode, content } of files) {
    hash.update(JSON.stringify([path, mode, content.length])).update(content);
  }
  return hash.digest('hex').slice(0, HASH_LENGTH);
}
