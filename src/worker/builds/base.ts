// Finds the image that a build starts from. One from a registry, or of the operator's, is first stored for the build's key,
// so that what is built on it is whole in storage, and any worker can serve it.
import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HomeFile, OperatorTemplate } from '../../core/config/template.js';
import type { RegistryLogin } from '../../core/contract/builds.js';
import { MB } from '../../core/contract/disk.js';
import { SANDBOX_HOME, SandboxError } from '../../core/contract/sandbox.js';
import { INITIAL_STATE, whyVariablesUnusable } from '../../core/planning/build-plan.js';
import { requireAllowedBase, requireAllowedImage } from '../../core/policy/builds.js';
import type { StoredImage } from '../../core/store/image-records.js';
import { asImageTree, type ImageTree } from '../../core/trees/image.js';
import type { ImageInfo } from '../../core/trees/tree.js';
import { DEFAULT_PATH } from '../engines/hardening.js';
import { configSchema, parseVariables } from '../engines/layers/archive.js';
import { prefixPaths } from '../files/place-files.js';
import { prepareImageFiles } from '../images/built/archive.js';
import { withLocalImage } from '../images/local-image.js';
import { readLock } from '../images/lock.js';
import { openPart, readConfig } from '../images/operator/parts.js';
import { RegistryClient } from '../images/registry-client.js';
import { BaseFiles } from './base-files.js';
import { addToCache, type Build, cacheHashOf, findCached, requireRoom, withDraft } from './context.js';
import { commitImage } from './image-commit.js';

const TEMPLATE_POLL_INTERVAL_MS = 500;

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
  const hash = cacheHashOf('base', source.inputs, source.settings, source.addedFiles, build.images.keyId);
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
      info: { ...source.settings, bytes: await prepareImageFiles(files, settings.imageMb), shell: '/bin/sh' },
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
  const localDigest = await waitForTemplate(build, template);
  const locked = (await readLock(build.dataDir)).templates[name];
  // The digest on the host that built the image is the same for all workers, so they find each other's cached steps.
  const digest = (locked?.digest === localDigest && locked.fetched) || localDigest;
  const versions = Object.fromEntries(languages.map((language) => [language.name, 'unknown']));
  return {
    inputs: { digest, env },
    settings: { versions, limits, warmsContext, folders: [...folders], start },
    addedFiles: [ROOT_NPM_SETTINGS, ...prefixPaths(SANDBOX_HOME, template.files)],
    addLayers: async (files) => {
      build.log.add('info', `Storing the template ${name} for this key's builds`);
      const stored = (await build.supplier.listStored()).find((image) => image.digest === digest);
      const variables = await (stored
        ? addStoredImage(build, stored, files)
        : addLocalImage(build, localDigest, files));
      return { ...variables, ...env };
    },
  };
}

/** A template is fetched or built at its first use, and this may be that. */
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

/** Returns the image's variables. */
async function addStoredImage(build: Build, image: StoredImage, files: BaseFiles): Promise<Record<string, string>> {
  for (const layer of image.layers) await files.addLayer((await openPart(build, layer)).chunks);
  const { config } = configSchema.parse(JSON.parse(String(await readConfig(build, image))));
  return parseVariables(config?.Env ?? []);
}

/** Returns the image's variables. */
function addLocalImage(build: Build, digest: string, files: BaseFiles): Promise<Record<string, string>> {
  return withLocalImage(
    build,
    { digest, reader: build.lease.id, maxBytes: 2 * build.settings.imageMb * MB },
    build.signal,
    async (image) => {
      for (const { path } of image.layers) {
        await files.addLayer(createReadStream(path, { highWaterMark: MB }), { allowsZstd: true });
      }
      return image.env;
    },
  );
}
