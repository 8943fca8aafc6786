// Joins the Dockerfiles of the guest, the bundled templates and the service into one. Any builder can then make the worker
// image in one step, and no container is ever given Docker's socket for it.
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import type { ImageRecipe } from '../../src/core/config/template.js';
import { packageFile } from '../../src/core/system/package-files.js';
import { variablesSchema } from '../../src/server/settings.js';
import { BUNDLED_RECIPES } from '../../src/worker/images/bundle.js';

/** The builder adds these variables to a step's own, and a proxy's can hold a password. */
const BUILDERS_VARIABLE = '^(HOME|HOSTNAME|TRACEPARENT|TRACESTATE|OTEL_[A-Z_]+|[a-z]+_proxy)=';
const SAVE_VARIABLES = ['sed', '-znE', `/${BUILDERS_VARIABLE}/I!w /.variables`, '/proc/self/environ'];

function read(path: string): string {
  return readFileSync(path, 'utf8');
}

/** Returns a Dockerfile's stages, with names and paths that hold in the joined file. The last is named `name`. */
function stagesOf(name: string, dockerfile: string, context: string): string[] {
  const [, ...stages] = read(dockerfile).split(/^(?=FROM )/m);
  return stages.map((stage) =>
    stage
      .replace(
        /^(FROM \S+)(?: AS (\S+))?/,
        (_, from, alias) => `${from} AS ${alias ? `${name}-${alias}` : `${name}-image`}`,
      )
      .replaceAll('--from=', `--from=${name}-`)
      .replace(/^COPY (?!--)/gm, `COPY ${context}`)
      .trim(),
  );
}

function stagesOfRecipe(recipe: ImageRecipe): string[] {
  if (recipe.kind !== 'dockerfile' || recipe.parent)
    throw new Error(`${recipe.name} needs a Dockerfile with no parent.`);
  const stages = stagesOf(recipe.name, recipe.dockerfile, `${relative(packageFile('.'), recipe.context)}/`);
  // The guest's image has no programs to run this with, and no variables.
  if (stages.at(-1)?.startsWith('FROM scratch')) return stages;
  return [...stages.slice(0, -1), `${stages.at(-1)}\nRUN ${JSON.stringify(SAVE_VARIABLES)}`];
}

export function workerDockerfile(): string {
  const { FUMEHOOD_DEBIAN_IMAGE, FUMEHOOD_NODE_IMAGE } = variablesSchema.parse({});
  const header = [
    '# The worker image: see docs/worker-image.md. The build context is the checkout.',
    '# Generated from the other Dockerfiles by: npm run deploy-files',
    `ARG DEBIAN_IMAGE=${FUMEHOOD_DEBIAN_IMAGE}`,
    `ARG NODE_IMAGE=${FUMEHOOD_NODE_IMAGE}`,
  ];
  // The guest comes last, because it changes most often.
  const packing = [
    // biome-ignore lint/suspicious/noTemplateCurlyInString: this is the Dockerfile's own syntax
    'FROM ${DEBIAN_IMAGE} AS packed',
    'COPY deploy/worker/pack-image.sh /',
    ...BUNDLED_RECIPES.flatMap(({ name }) => [
      `COPY --from=${name}-image / /stages/${name}/`,
      `RUN bash /pack-image.sh ${name}`,
    ]),
  ];
  const [serviceBuild] = stagesOf('service', packageFile('deploy/Dockerfile'), '');
  const final = read(packageFile('deploy/worker/final-stage.Dockerfile'));
  const parts = [
    header.join('\n'),
    ...BUNDLED_RECIPES.flatMap(stagesOfRecipe),
    packing.join('\n'),
    serviceBuild,
    final,
  ];
  return parts.join('\n\n');
}
