// Parses what `docker save` writes: a tar archive of layers and configs, with a manifest.json that ties them together.
// The message of each error here completes "The archive cannot be unpacked: …".
import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import { z } from 'zod';
import { MB } from '../../../core/contract/disk.js';
import type { ArchivedImage } from '../image-store.js';
import type { TarEntry } from './tar.js';

export const HOST_PLATFORM = `linux/${process.arch === 'x64' ? 'amd64' : process.arch}`;

export const MAX_JSON_BYTES = 4 * MB;
const MAX_LINKS = 8;
const MAX_QUOTED_CHARACTERS = 200;

const manifestSchema = z
  .array(
    z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish(), Layers: z.array(z.string()).max(256) }),
  )
  .max(1000);

export const configSchema = z.object({
  os: z.string(),
  architecture: z.string(),
  created: z.string().nullish(),
  // A NUL in a variable would end its value early, and bubblewrap would read the rest as an option.
  config: z
    .object({
      Env: z
        .array(z.string().regex(/^[^=\0]+(=[^\0]*)?$/))
        .max(1000)
        .nullish(),
    })
    .nullish(),
  rootfs: z.object({ diff_ids: z.array(z.string()) }),
});

export interface ImageInArchive extends ArchivedImage {
  /** An example is linux/amd64. */
  platform: string;
  /** This is when the image was built, in milliseconds, or 0 if its config does not say. */
  createdAt: number;
  env: Record<string, string>;
  configPath: string;
  /** The lowest layer comes first. Each digest is only what the config claims, and has yet to be checked. */
  layers: { path: string; digest: string }[];
}

type EntriesByPath = ReadonlyMap<string, TarEntry>;

export async function parseImageArchive(entries: readonly TarEntry[]): Promise<ImageInArchive[]> {
  const byPath = new Map(entries.map((entry) => [posix.resolve('/', entry.header.name), entry]));
  const digests = new Set(entries.flatMap(({ content }) => content?.digest ?? []));
  const manifest = await readJsonFile(byPath, 'manifest.json', manifestSchema);
  const images: ImageInArchive[] = [];
  for (const { Config, RepoTags, Layers } of manifest) {
    const { os, architecture, created, config, rootfs } = await readJsonFile(byPath, Config, configSchema);
    if (rootfs.diff_ids.length !== Layers.length) {
      throw new Error(`its ${Config} is of other layers than the manifest's`);
    }
    images.push({
      digest: findFile(byPath, Config).content.digest,
      tags: RepoTags ?? [],
      hasFileWithDigest: (digest) => digests.has(digest),
      platform: `${os}/${architecture}`,
      createdAt: Date.parse(created ?? '') || 0,
      env: parseVariables(config?.Env ?? []),
      configPath: findFile(byPath, Config).content.path,
      layers: Layers.map((name, index) => ({
        path: findFile(byPath, name).content.path,
        digest: rootfs.diff_ids[index] ?? '',
      })),
    });
  }
  return images;
}

/** Follows links within the archive, because a layer that two images share is stored once, with links to it. */
function findFile(byPath: EntriesByPath, name: string): Required<TarEntry> {
  let path = posix.resolve('/', name);
  for (let links = 0; links <= MAX_LINKS; links++) {
    const { header, content } = byPath.get(path) ?? {};
    if (header && content) return { header, content };
    if (!header?.linkname) break;
    const base = header.type === 'symlink' ? posix.dirname(path) : '/';
    path = posix.resolve(base, header.linkname);
  }
  const quotedName = JSON.stringify(name.slice(0, MAX_QUOTED_CHARACTERS));
  throw new Error(`it has no ${quotedName}, so it is not from \`fumehood images save\``);
}

async function readJsonFile<T>(byPath: EntriesByPath, name: string, schema: z.ZodType<T>): Promise<T> {
  const { header, content } = findFile(byPath, name);
  if (header.size > MAX_JSON_BYTES) throw new Error(`its ${name} is over ${MAX_JSON_BYTES / MB} MiB`);
  const text = await readFile(content.path, 'utf8');
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new Error(`its ${name} is damaged`);
  }
}

/** Parses NAME=VALUE pairs. A name with no value is left out. */
export function parseVariables(pairs: readonly string[]): Record<string, string> {
  const variables = new Map<string, string>();
  for (const pair of pairs) {
    const equals = pair.indexOf('=');
    if (equals !== -1) variables.set(pair.slice(0, equals), pair.slice(equals + 1));
  }
  return Object.fromEntries(variables);
}
