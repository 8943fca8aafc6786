import { type Service, useServer } from '../../support/deployment.js';

/** One server for a whole file, with every built-in template installed. */
export function useToolchains(config?: string) {
  return useServer({ config, templates: ['python-data', 'gcc', 'go', 'rust', 'java'] });
}

/** A request's `files`, from their texts by path. */
export function filesOf(texts: Record<string, string>) {
  return Object.entries(texts).map(([path, content]) => ({ path, content }));
}

/** All that a run said, as the message of an assertion. */
export function said({ compile, stdout, stderr }) {
  return [compile?.output, stdout, stderr].join('\n');
}

/** A time limit in which a program has begun to print. On a kernel of its own, starting takes several times as long. */
export function timeToStart({ profile }: Service, ms: number) {
  return profile.ownKernel ? 4 * ms : ms;
}
