// Finds the image that a build starts from. One from a registry, or of the operator's, is first stored for the build's key,
// so that what is built on it is whole in storage, and any worker can serve it.
import { createReadStream } from 'node:fs';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HomeFile, OperatorTemplate } from '../../core/config/template.js';
import type { RegistryLogin } from '../../core/contract/builds.js';
import { MB } from '../../core/contract/disk.js';
import { SANDBOX_HOME, SandboxError } from '../../core/contract/sandbox.js';
import { INITIAL_STATE, whyVariablesUnusable } from '../../core/planning/build-plan.js';
import { requireAllowedBase, requireAllowedImage } from '../../core/policy/builds.js';
import { asImageTree, type ImageTree } from '../../core/trees/image.js';
import type { ImageInfo } from '../../core/trees/tree.js';
import { DEFAULT_PATH } from '../engines/hardening.js';
import { parseImageArchive } from '../engines/layers/archive.js';
import { TarReader } from '../engines/layers/tar.js';
import { prefixPaths } from '../files/place-files.js';
import { prepareImageFiles } from '../images/stored/archive.js';
import { BaseFiles } from './base-files.js';
import { addToCache, type Build, cacheHashOf, findCached, requireRoom, withDraft } from './context.js';
import { commitImage } from './image-commit.js';
import { RegistryClient } from './registry.js';

const TEMPLATE_POLL_INTERVAL_MS = 500;
const MAX_ARCHIVE_ENTRIES = 10_000;
const SCRATCH_FOLDER = 'base-images';
/** No build takes this long, so a folder of that age was left by a worker that died. */
const ABANDONED_AFTER_MS = 25 * 3_600_000;

/** The built-in templates send npm's global installs to the home folder, but root's belong on every user's PATH. */
const ROOT_NPM_SETTINGS: HomeFile = { path: '/root/.npmrc', mode: 0o644, content: Buffer.from('prefix=/usr/local\n') };

type InheritedSettings = Pick<ImageInfo, 'versions' | 'limits' | 'warmsContext' | 'folders' | 'start'>;

interface BaseSource {
  /** The same inputs always give the same base. */
  inputs: unknown;
  settings: InheritedSettings;
  addedFiles: readonly HomeFile[];
  /** Returns the image's variables. */
  addLayers(files: BaseFiles): Promise<Record<string, string>>;
}

export async function findBase(build: Build): Promise<ImageTree> {
  const { base } = build.spec;
  build.log.add('info', `FROM ${base.name}`);
  if (base.kind === 'built') {
    const tree = await build.trees.records.get(base.tree);
    await addToCache(build, cacheHashOf('built', tree.id), tree);
    return asImageTree(tree);
  }
  const source =
    base.kind === 'registry'
      ? await registrySource(build, base.name, base.login)
      : await templateSource(build, requireAllowedBase(base.name, build.config(), build.policy()));
  const hash = cacheHashOf('base', source.inputs, source.settings, source.addedFiles);
  // Even a forced build takes the stored base, because the key's other templates have their cached steps on it.
  const cached = await findCached(build, hash);
  if (cached) return asImageTree(cached);
  await build.waitForTurn();
  // Builds that start together wait for the first to store their base, and then find it.
  return asImageTree((await findCached(build, hash)) ?? (await storeBase(build, source, hash)));
}

function storeBase(build: Build, source: BaseSource, hash: string): Promise<ImageTree> {
  const { settings, signal } = build;
  return withDraft(build, async (draft) => {
    const checkRoom = (): void => requireRoom(build, draft);
    const baseFiles = new BaseFiles({ draft, imageMb: settings.imageMb, signal, checkRoom });
    // Each kind of container has a home folder of its own.
    const { HOME: _home, ...variables } = await source.addLayers(baseFiles);
    const files = await baseFiles.finish(source.addedFiles);
    const env = { PATH: DEFAULT_PATH, ...variables };
    const reason = whyVariablesUnusable(env);
    if (reason) throw new SandboxError('invalid', reason);
    const tree = await commitImage(build, draft, {
      files,
      copiedFolders: [],
      state: { ...INITIAL_STATE, env, buildEnv: env },
      info: { ...source.settings, bytes: prepareImageFiles(files, settings.imageMb), shell: '/bin/sh' },
    });
    await addToCache(build, hash, tree);
    return tree;
  });
}

/** The manifest is read for every build, so a moved tag is noticed, and a login that no longer works gets nothing. */
async function registrySource(build: Build, name: string, login: RegistryLogin | undefined): Promise<BaseSource> {
  const { egress, signal, log, settings } = build;
  const policy = build.policy();
  const client = new RegistryClient({
    ...requireAllowedImage(name, policy),
    login,
    policy,
    dialler: egress.dialler,
    signal,
  });
  const manifest = await client.manifest();
  const { layers } = manifest;
  if (layers.reduce((sum, { size }) => sum + size, 0) > settings.imageMb * MB) {
    throw new SandboxError('no_space', `The image is over ${settings.imageMb} MiB (builds.imageMb).`);
  }
  return {
    inputs: manifest,
    settings: { versions: {}, limits: {}, warmsContext: false, folders: [] },
    addedFiles: [],
    addLayers: async (files) => {
      const variables = await client.variables(manifest);
      for (const [index, layer] of layers.entries()) {
        log.add('info', `Pulling layer ${index + 1} of ${layers.length}, of ${Math.ceil(layer.size / MB)} MiB`);
        await files.addLayer(client.blob(layer));
      }
      return variables;
    },
  };
}

async function templateSource(build: Build, template: OperatorTemplate): Promise<BaseSource> {
  const { name, env, languages, limits, warmsContext, folders, start } = template;
  const digest = await waitForTemplate(build, template);
  const versions = Object.fromEntries(languages.map((language) => [language.name, 'unknown']));
  return {
    inputs: { digest, env },
    settings: { versions, limits, warmsContext, folders: [...folders], start },
    addedFiles: [ROOT_NPM_SETTINGS, ...prefixPaths(SANDBOX_HOME, template.files)],
    addLayers: async (files) => {
      build.log.add('info', `Storing the template ${name} for this key's builds`);
      return { ...(await addLocalImage(build, digest, files)), ...env };
    },
  };
}

/** A template for sandboxes is built at its first use, and this may be that. */
async function waitForTemplate(build: Build, template: OperatorTemplate): Promise<string> {
  let lastProgress: string | undefined;
  for (;;) {
    const digest = build.digestOf(template.name);
    if (digest) return digest;
    const progress = build.backgroundBuilds.request(template.name);
    if (progress !== lastProgress) build.log.add('info', `The worker lacks the template ${template.name}. ${progress}`);
    lastProgress = progress;
    await sleep(TEMPLATE_POLL_INTERVAL_MS, undefined, { signal: build.signal });
  }
}

/** Docker's archive says only at its end which layers come first, so they go to the disk. Returns the variables. */
async function addLocalImage(build: Build, digest: string, files: BaseFiles): Promise<Record<string, string>> {
  const { dataDir, installer, lease, settings, signal } = build;
  const scratch = await makeScratchFolder(join(dataDir, SCRATCH_FOLDER), lease.id);
  try {
    const archive = await installer.archiveOf(digest, signal);
    const reader = new TarReader(scratch, { entries: MAX_ARCHIVE_ENTRIES, bytes: 2 * settings.imageMb * MB }, signal);
    const { entries } = await reader.read(archive).finally(() => archive.destroy());
    const [image] = await parseImageArchive(entries);
    if (!image) throw new Error("Docker's archive holds no image.");
    for (const { path } of image.layers)
      await files.addLayer(createReadStream(path, { highWaterMark: MB }), { allowsZstd: true });
    return image.env;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function makeScratchFolder(parent: string, name: string): Promise<string> {
  await mkdir(join(parent, name), { recursive: true, mode: 0o700 });
  for (const other of await readdir(parent)) {
    const info = await stat(join(parent, other)).catch(() => undefined);
    if (info && Date.now() - info.mtimeMs > ABANDONED_AFTER_MS)
      await rm(join(parent, other), { recursive: true, force: true });
  }
  return join(parent, name);
}
