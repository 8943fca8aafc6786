// The hint for an import that the check at run time refused.
import type { ExecutionPlan } from '../../core/planning/plan.js';

const DENIED_IMPORT = /imports "([^"\n]{1,214})", which is denied by this key's rule/;

/** The program may have printed anything, so the hint is given only for a module that the rules do deny. */
export function explainDeniedImport(output: string, { importRules }: ExecutionPlan): string | undefined {
  if (!importRules) return undefined;
  const module = DENIED_IMPORT.exec(output)?.[1];
  if (!module) return undefined;
  const pattern = importRules.findDenial(module);
  return pattern ? `The program ${importRules.describeDenial(module, pattern)}` : undefined;
}
