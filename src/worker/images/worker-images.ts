// Connects all that gets images onto a worker's host, and off it again.
//
//   installer.ts   has Docker build or pull the guest and the operator's templates, and locks their digests
//   bundle.ts      has the images that come inside the worker image
//   first-use.ts   builds a language's image when an execution is waiting for it
//   operator/      keeps those images in storage, and gets them from there on the other hosts
//   built/         turns what callers have built into an archive for the engine
//   fetched/       fetches images of both kinds, and bounds them on the disk

import { ImageRecords } from '../../core/store/image-records.js';
import { WorkerRegistry } from '../../core/store/worker-registry.js';
import { freeBytesAt } from '../../core/system/free-space.js';
import type { TreeStore } from '../../core/trees/tree-store.js';
import type { Dialler } from '../egress/dialler.js';
import type { Readiness } from '../readiness.js';
import type { Sealer } from '../sandboxes/saving/sealer.js';
import type { WorkerOptions } from '../wiring.js';
import { BackgroundBuilds } from './background-builds.js';
import { BuiltImages } from './built/built-images.js';
import { FetchedImages, type HeldImage } from './fetched/fetched-images.js';
import { ImageUse } from './fetched/image-use.js';
import { FirstUseBuilds } from './first-use.js';
import { BuildClaims } from './operator/build-claims.js';
import { ImagePusher } from './operator/pusher.js';
import { RegistryCopier } from './operator/registry-copier.js';
import { ImageSupplier } from './operator/supplier.js';
import { ImageSync } from './operator/sync.js';

export interface WorkerImagesOptions extends WorkerOptions {
  trees: TreeStore;
  sealer: Sealer;
  dialler: Dialler;
  /** The worker's readiness depends on its images, so it is made after them. */
  readiness(): Readiness;
  /** Aborts when shutdown begins. */
  stopping: AbortSignal;
  /** Aborts when the last container of the worker is gone, or its grace period is over. */
  abandon: AbortSignal;
}

export class WorkerImages {
  readonly records: ImageRecords;
  readonly fetched: FetchedImages;
  readonly built: BuiltImages;
  readonly supplier: ImageSupplier;
  readonly backgroundBuilds: BackgroundBuilds;
  readonly firstUse: FirstUseBuilds;
  readonly sync: ImageSync;
  readonly pusher: ImagePusher;
  private readonly use: ImageUse;
  /** A sandbox has the files of the guest that it started with, so none is given up while the worker runs. */
  private readonly guestImages = new Set<string>();

  constructor(private readonly options: WorkerImagesOptions) {
    const { redis, trees, sealer, stopping, abandon } = options;
    this.records = new ImageRecords(redis);
    const common = { ...options, imageRecords: this.records, claims: new BuildClaims(this.records, options.id) };
    this.use = new ImageUse({ ...options, offeredImages: () => this.offeredImages() });
    const isStored = (tree: string): Promise<boolean> => trees.records.exists(tree);
    this.fetched = new FetchedImages({ ...options, use: this.use, isStored }, abandon);
    this.built = new BuiltImages(this.fetched, trees, sealer);
    const copier = options.registries && new RegistryCopier({ ...common, ...options.registries });
    const supplier = new ImageSupplier({ ...common, copier, fetched: this.fetched });
    this.supplier = supplier;
    const isFetchable = (name: string): boolean => this.sync.fetchable.some(({ template }) => template === name);
    const freeBytes = (): Promise<number> => freeBytesAt(options.dataDir);
    this.backgroundBuilds = new BackgroundBuilds({ ...options, supplier, isFetchable, freeBytes }, stopping);
    const registry = new WorkerRegistry(redis);
    this.firstUse = new FirstUseBuilds({ ...options, registry, isFetchable, backgroundBuilds: this.backgroundBuilds });
    this.sync = new ImageSync({ ...common, supplier, backgroundBuilds: this.backgroundBuilds });
    this.pusher = new ImagePusher({ ...common, supplier });
  }

  /** Returns undefined unless the worker offers an operator's template of that name. */
  holdInstalled(template: string): HeldImage | undefined {
    const installed = this.options.readiness().inventory.installed.get(template);
    return installed && this.use.hold(installed.image);
  }

  private offeredImages(): string[] {
    if (this.options.abandon.aborted) return [];
    const { guestImage, inventory } = this.options.readiness();
    if (guestImage) this.guestImages.add(guestImage);
    return [...this.guestImages, ...[...inventory.installed.values()].map(({ image }) => image)];
  }
}
