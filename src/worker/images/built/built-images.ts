// Makes a built image ready for use on this worker: its files on the host, and its variables decrypted.
import { builtTemplateOf } from '../../../core/config/built-template.js';
import type { BuiltTemplate } from '../../../core/config/template.js';
import { GUEST_DIR } from '../../../core/contract/guest-dir.js';
import type { PinnedImage } from '../../../core/contract/sandbox.js';
import { asImageTree, type ImageTree } from '../../../core/trees/image.js';
import type { TreeStore } from '../../../core/trees/tree-store.js';
import type { Sealer } from '../../sandboxes/saving/sealer.js';
import type { FetchedImages, HeldImage } from '../fetched/fetched-images.js';
import { archiveOf, prepareImageFiles } from './archive.js';
import { loadImageFiles } from './files.js';

type Variables = Readonly<Record<string, string>>;

/**
 * The guest puts the stand-ins for sudo and apt-get only on the PATH that the engine gives it, and a built image has
 * its variables elsewhere. A login shell reads FUMEHOOD_PATH: see worker/builds/base-files.ts.
 */
export function withStandIns(env: Variables): Variables {
  if (env.PATH === undefined) return env;
  const path = `${GUEST_DIR}/bin:${env.PATH}`;
  return { ...env, PATH: path, FUMEHOOD_PATH: path };
}

export class BuiltImages {
  constructor(
    readonly fetched: FetchedImages,
    private readonly trees: TreeStore,
    private readonly sealer: Sealer,
  ) {}

  /** An image is cached under this too, so that a rebuild replaces one whose variables have an earlier key. */
  get keyId(): string | undefined {
    return this.sealer.operatorKeyId;
  }

  /** `user` is the id of the API key that wants it. A build's variables often hold tokens, so only its own key gets them. */
  async templateOf(name: string, { id, hasRoot }: PinnedImage, user: string): Promise<BuiltTemplate> {
    const tree = asImageTree(await this.trees.records.get(id));
    const { env, buildEnv } = await this.variablesOf(tree);
    return {
      ...builtTemplateOf(name, tree, { root: hasRoot }),
      env: withStandIns(env),
      startEnv: withStandIns(user === tree.image.owner ? buildEnv : env),
    };
  }

  async variablesOf({ image }: ImageTree): Promise<{ env: Variables; buildEnv: Variables }> {
    const { env } = await this.sealer.open(image.owner, image.sealedEnv);
    const { env: buildEnv } = await this.sealer.open(image.owner, image.sealedBuildEnv);
    return { env, buildEnv };
  }

  async seal(
    owner: string,
    { env, buildEnv }: Record<'env' | 'buildEnv', Variables>,
  ): Promise<Pick<ImageTree['image'], 'sealedEnv' | 'sealedBuildEnv'>> {
    return {
      sealedEnv: await this.sealer.seal(owner, { env, network: {} }),
      sealedBuildEnv: await this.sealer.seal(owner, { env: buildEnv, network: {} }),
    };
  }

  hold(tree: ImageTree, signal: AbortSignal): Promise<HeldImage> {
    const { reader } = this.trees;
    const openArchive = async (): Promise<ReturnType<typeof archiveOf>> => {
      const files = await loadImageFiles(reader, tree);
      // The build did this too, but what reaches the engine must not depend on what storage holds.
      await prepareImageFiles(files);
      return archiveOf(files, reader);
    };
    return this.fetched.hold({ id: tree.id, owner: tree.image.owner, bytes: tree.image.bytes, openArchive }, signal);
  }
}
