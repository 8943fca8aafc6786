// The variables that make Python and Node check a caller's imports at run time. They are applied after the caller's own
// variables, so those can't replace them, and child processes inherit them.
import { GUEST_DIR } from '../core/contract/guest-dir.js';
import type { ImportRules } from '../core/policy/imports/rules.js';

export const IMPORT_RULES_VARIABLE = 'FUMEHOOD_IMPORT_RULES';

/** Ours comes first in each of these variables, so that the check is in place before any of the caller's code. */
const LOADERS = [
  { name: 'PYTHONPATH', ours: `${GUEST_DIR}/drivers/python-imports`, separator: ':' },
  { name: 'NODE_OPTIONS', ours: `--require=${GUEST_DIR}/drivers/node-imports/check.cjs`, separator: ' ' },
];

type Variables = Readonly<Record<string, string>>;

/** Returns the variables to set over `env`, which is all that the process would otherwise get from the worker. */
export function importCheckVariables(env: Variables, rules: ImportRules | undefined): Variables {
  if (!rules) return {};
  const variables: Record<string, string> = { [IMPORT_RULES_VARIABLE]: rules.encoded };
  for (const { name, ours, separator } of LOADERS) variables[name] = env[name] ? ours + separator + env[name] : ours;
  return variables;
}

export function withImportCheck(env: Variables, rules: ImportRules | undefined): Variables {
  return rules ? { ...env, ...importCheckVariables(env, rules) } : env;
}

/**
 * Takes the variables of one cell, which lie over its kernel's own. A kernel reads the rules from them, so a change of
 * policy reaches it without a restart.
 */
export function cellVariablesWithImportCheck(env: Variables, rules: ImportRules | undefined): Variables {
  const added = Object.entries(importCheckVariables(env, rules));
  return { ...env, ...Object.fromEntries(added.filter(([name]) => name === IMPORT_RULES_VARIABLE || name in env)) };
}
