// What one build has to work with, and the ways in which all of its parts use the cache and storage.
import { storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { Policy } from '../../core/config/policy.js';
import type { BuildSettings, BuildSpec } from '../../core/contract/builds.js';
import { MB } from '../../core/contract/disk.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { SandboxError, type SandboxSize } from '../../core/contract/sandbox.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { BuildLease, BuildLeases } from '../../core/store/build-leases.js';
import { sha256 } from '../../core/system/sha256.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import type { Tree } from '../../core/trees/tree.js';
import type { Egress } from '../egress/egress.js';
import type { Launcher } from '../engines/engine.js';
import type { BackgroundBuilds } from '../images/background-builds.js';
import type { BuiltImages } from '../images/built/built-images.js';
import type { ImageInstaller } from '../images/installer.js';
import type { ImageStores } from '../images/operator/parts.js';
import type { ImageSupplier } from '../images/operator/supplier.js';
import type { ContainerSources } from '../pool/job-containers.js';
import type { BuildLog } from './build-log.js';

/** Raise this when the same step or base would give other files, so that no earlier result is taken from the cache. */
const CACHE_VERSION = 1;

/** The parts of the worker that all builds share. */
export interface BuildServices extends ContainerSources, ImageStores {
  config: CurrentConfig;
  dataDir: string;
  leases: BuildLeases;
  images: BuiltImages;
  egress: Egress;
  installer: Pick<ImageInstaller, 'archiveOf'>;
  supplier: Pick<ImageSupplier, 'listStored'>;
  backgroundBuilds: Pick<BackgroundBuilds, 'request'>;
  /** Returns the digest of the operator's template on this host, or undefined if the worker does not have it. */
  digestOf(template: string): string | undefined;
  /** Throws if the worker has not proved such containers for the key's runtime. */
  requireLauncher(runtime: string | undefined, hasRoot: boolean): Launcher;
}

export interface Build extends BuildServices {
  lease: BuildLease;
  caller: Caller;
  spec: BuildSpec;
  settings: BuildSettings;
  /** This is the size of the container in which its steps run. */
  size: SandboxSize;
  /** The template's sandboxes will have this size. */
  sandboxSize: SandboxSize;
  policy(): Policy;
  log: BuildLog;
  /** The reason of an abort is a SandboxError that says why the build has to end. */
  signal: AbortSignal;
  /** Resolves when the build may begin its heavy work. It has its share of the worker from then until it ends. */
  waitForTurn(): Promise<void>;
}

export function cacheHashOf(...inputs: unknown[]): string {
  return sha256(JSON.stringify([CACHE_VERSION, ...inputs]));
}

/** A tree that is found lasts as long as the build's record. */
export async function findCached({ leases, lease, trees }: Build, hash: string): Promise<Tree | undefined> {
  const id = await leases.useCache(lease, hash);
  return id === undefined ? undefined : trees.records.get(id);
}

export async function addToCache({ leases, lease }: Build, hash: string, tree: Tree): Promise<void> {
  if (!(await leases.useCache(lease, hash, tree.id))) throw buildEnded();
}

export function withDraft<T>({ trees, caller, config }: Build, write: (draft: TreeDraft) => Promise<T>): Promise<T> {
  return trees.withDraft(caller.owner, storedMbOf(config(), caller.keyName) * MB, write);
}

export function storageFull({ config, caller }: Build, { room }: TreeDraft): Error {
  return storedLimitReached(room.limit, storedMbOf(config(), caller.keyName));
}

export function requireRoom(build: Build, draft: TreeDraft): void {
  if (draft.bytesLeft <= 0) throw storageFull(build, draft);
}

export function buildEnded(): SandboxError {
  return new SandboxError('conflict', 'The build has ended already, or its template was deleted.');
}
