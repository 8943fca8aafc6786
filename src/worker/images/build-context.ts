import { constants, readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import {
  condaInstallCommand,
  installCommands,
  PATH_WITH_CONDA_PROGRAMS,
  PATH_WITH_NPM_PROGRAMS,
} from '../../core/config/install-commands.js';
import type { ImageRecipe } from '../../core/config/template.js';
import { MB } from '../../core/contract/disk.js';
import { SYSTEM_COPY_DIR } from '../../core/contract/guest-dir.js';
import { messageOf, OperatorError } from '../../core/system/errors.js';
import { ROOT_HOST_UID, UID } from '../engines/hardening.js';
import { type ContextFile, DOCKERFILE_NAME } from '../engines/image-store.js';

const MAX_CONTEXT_ENTRIES = 10_000;
const MAX_CONTEXT_BYTES = 256 * MB;
const OWNER_EXECUTE_BIT = 0o100;

/** This runs nothing in the image, so the image needs no shell. src/guest/native/confine/system.c explains the copy. */
const ROOT_DOCKERFILE = `ARG PARENT_IMAGE
FROM $PARENT_IMAGE AS system
FROM $PARENT_IMAGE
COPY --chown=${ROOT_HOST_UID}:${UID} top /
COPY --from=system --chown=${ROOT_HOST_UID}:${UID} / ${SYSTEM_COPY_DIR}/
`;
/** The copy is in the group of every container, so its folder is closed to all but its owner. */
const CLOSED_FOLDER: ContextFile = {
  path: `top${SYSTEM_COPY_DIR}`,
  mode: constants.S_IFDIR | 0o700,
  content: Buffer.alloc(0),
};

/** Returns the files to build the recipe's image from. The Dockerfile comes first. */
export async function readBuildContext(recipe: Exclude<ImageRecipe, { kind: 'registry' }>): Promise<ContextFile[]> {
  const dockerfile = (content: Buffer): ContextFile => ({ path: DOCKERFILE_NAME, mode: 0o644, content });
  if (recipe.kind === 'packages') return [dockerfile(Buffer.from(packagesDockerfile(recipe)))];
  if (recipe.kind === 'root') return [dockerfile(Buffer.from(ROOT_DOCKERFILE)), CLOSED_FOLDER];
  try {
    return [dockerfile(await readFile(recipe.dockerfile)), ...(await readFolder(recipe.context, recipe.only))];
  } catch (error) {
    throw new OperatorError(`The Dockerfile of "${recipe.name}" or its folder cannot be used: ${messageOf(error)}`);
  }
}

async function readFolder(root: string, only: readonly string[] | undefined): Promise<ContextFile[]> {
  const files: ContextFile[] = [];
  const paths = [...(only ?? (await readdir(root)).sort())];
  let bytes = 0;
  for (const path of paths) {
    const info = await stat(join(root, path));
    bytes += info.size;
    if (paths.length > MAX_CONTEXT_ENTRIES || bytes > MAX_CONTEXT_BYTES) {
      throw new Error(
        `it holds over ${MAX_CONTEXT_ENTRIES} files or ${MAX_CONTEXT_BYTES / MB} MiB. Give the Dockerfile a folder of its own.`,
      );
    }
    if (info.isDirectory()) {
      const names = (await readdir(join(root, path))).sort();
      paths.push(...names.map((name) => `${path}/${name}`));
    } else if (info.isFile()) {
      // The checkout's umask must not decide whether the container's user, uid 65534, can read a file.
      const mode = info.mode & OWNER_EXECUTE_BIT ? 0o755 : 0o644;
      files.push({ path, mode, content: await readFile(join(root, path)) });
    }
  }
  return files;
}

/** Each RUN line has the exec form, a JSON array, so that no shell parses the names of packages. */
function packagesDockerfile({ packages, conda = [], run: steps }: Extract<ImageRecipe, { kind: 'packages' }>): string {
  const toRunLine = (argv: readonly string[]): string => `RUN ${JSON.stringify(argv)}`;
  return [
    'ARG PARENT_IMAGE',
    'FROM $PARENT_IMAGE',
    'USER root',
    ...installCommands(packages).map(toRunLine),
    ...(packages.npm.length > 0 ? [`ENV PATH=${PATH_WITH_NPM_PROGRAMS}`] : []),
    ...(conda.length > 0 ? [toRunLine(condaInstallCommand(conda)), `ENV PATH=${PATH_WITH_CONDA_PROGRAMS}`] : []),
    ...steps.map((step) => toRunLine(['sh', '-ec', step])),
    '',
  ].join('\n');
}
