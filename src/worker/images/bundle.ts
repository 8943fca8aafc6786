// Reads the images that come inside the worker image, so that a worker with no Docker has the guest and the usual templates from
// its start. deploy/worker/pack-image.sh writes a folder for each, which holds one layer.
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { BUILT_IN_TEMPLATES, GUEST_RECIPE } from '../../core/config/built-in-templates.js';
import type { ImageRecipe } from '../../core/config/template.js';
import { MB } from '../../core/contract/disk.js';
import { messageOf, OperatorError } from '../../core/system/errors.js';
import { sha256 } from '../../core/system/sha256.js';
import { HOST_PLATFORM } from '../engines/layers/archive.js';
import { writeImageArchive } from '../engines/layers/write-archive.js';

export const BUNDLED_RECIPES: readonly ImageRecipe[] = [
  ...BUILT_IN_TEMPLATES.filter(({ name, essential }) => essential || name === 'base').map(({ recipe }) => recipe),
  GUEST_RECIPE,
];

export interface BundledImage {
  /** This is the digest of the image's config, which names the layer by its own. */
  digest: string;
  builtAt: Date;
  /** Returns an archive in the form of `docker save`. */
  openArchive(): Readable;
}

/** A template that adds nothing to a built-in one's image has the very same recipe object. */
export type Bundle = ReadonlyMap<ImageRecipe, BundledImage>;

export function readBundle(folder: string | undefined): Bundle {
  if (!folder) return new Map();
  try {
    return new Map(BUNDLED_RECIPES.map((recipe) => [recipe, readImage(join(folder, recipe.name))]));
  } catch (error) {
    throw new OperatorError(`FUMEHOOD_BUNDLE_DIR does not hold the images of a worker image: ${messageOf(error)}`);
  }
}

function readImage(folder: string): BundledImage {
  const read = (name: string): string => readFileSync(join(folder, name), 'utf8');
  const [os, architecture] = HOST_PLATFORM.split('/');
  const config = JSON.stringify({
    os,
    architecture,
    config: { Env: read('variables').split('\0').filter(Boolean) },
    rootfs: { type: 'layers', diff_ids: [`sha256:${read('layer.sha256').trim()}`] },
  });
  const layerPath = join(folder, 'layer.tar.gz');
  const sizeBytes = statSync(layerPath).size;
  return {
    digest: `sha256:${sha256(config)}`,
    builtAt: new Date(read('built-at').trim()),
    openArchive: () =>
      writeImageArchive({
        tags: [],
        readConfig: async () => Buffer.from(config),
        layers: ['layer'],
        openLayer: async () => ({ sizeBytes, chunks: createReadStream(layerPath, { highWaterMark: MB }) }),
      }),
  };
}
