import type { Limits } from '../contract/limits.js';
import type { Language } from '../languages/language.js';

export interface Packages {
  apt: readonly string[];
  pip: readonly string[];
  npm: readonly string[];
}

/** How to get an image. `name` goes into its tag. */
export type Recipe = { name: string } & (
  | { kind: 'dockerfile'; dockerfile: string; context: string; only?: readonly string[]; parent?: Recipe }
  | { kind: 'packages'; packages: Packages; parent: Recipe }
  | { kind: 'registry'; reference: string }
);

/** How many started containers a worker keeps ready. */
export interface PoolSize {
  min: number;
  max: number;
}

export interface Template {
  name: string;
  description: string;
  recipe: Recipe;
  /** The first is the default. With none, it can only run a `command`. */
  languages: readonly Language[];
  env: Readonly<Record<string, string>>;
  /** Where its defaults differ from the deployment's. */
  limits: Partial<Limits>;
  /** Modules that its waiting interpreter has imported already. */
  preload: readonly string[];
  /** Where its pool differs from the deployment's. */
  pool: Partial<PoolSize>;
  /** The engine's runtime for its containers. Undefined means the worker's own. */
  runtime: string | undefined;
  /** A worker installs it by itself. The others wait for `fumehood images`. */
  essential: boolean;
}

/** For whoever asked for a template that no worker has. */
export function howToInstall({ name, recipe }: Template): string {
  const command = `images ${recipe.kind === 'registry' ? 'pull' : 'build'} ${name}`;
  return (
    `The operator installs it with \`fumehood ${command}\` (in a checkout: \`npm run fumehood -- ${command}\`; ` +
    `under compose: \`docker compose exec worker fumehood ${command}\`).`
  );
}
