import { useServer } from '../../support/deployment.js';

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
