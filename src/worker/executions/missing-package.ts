// The hint for a missing package, which tells the caller which template has that package.
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { findMissingDependency } from '../hints/missing-dependency.js';
import { type MissingDependency, packagesProvide } from '../hints/package-names.js';
import type { ProcessReport } from './supervise.js';

const MAX_NAME_LENGTH = 100;

/** Returns the hint's message, or undefined if the process shows no sign of a missing package. */
export function explainMissingPackage(
  report: ProcessReport,
  output: string,
  argv: readonly string[],
  plan: ExecutionPlan,
): string | undefined {
  const missing = findMissing(report, output, argv[0], plan);
  if (!missing) return undefined;
  const cause = `${JSON.stringify(missing.name)} is not in the template "${plan.template.name}".`;
  const other = plan.otherTemplates().find(({ packages }) => packagesProvide(packages, missing));
  if (other?.isInstalled || other?.isBuiltOnFirstUse)
    return `${cause} Send the request again with "template": "${other.name}", which has it.`;
  const advice = plan.network
    ? 'Install it first, if one of the allowed hosts serves it. Otherwise do'
    : 'It cannot be installed at run time. Do';
  const request = other
    ? `to install the template "${other.name}", which has it: fumehood images build ${other.name}`
    : 'for a template that has it.';
  return `${cause} ${advice} without it, send it in files, or ask the operator ${request}`;
}

function findMissing(
  report: ProcessReport,
  output: string,
  program: string | undefined,
  { language }: ExecutionPlan,
): MissingDependency | undefined {
  if (report.startError !== 'ENOENT')
    return findMissingDependency(output, report.exitCode !== 0, language?.errors?.missingPackage);
  return program === undefined ? undefined : { kind: 'command', name: program.slice(0, MAX_NAME_LENGTH) };
}
