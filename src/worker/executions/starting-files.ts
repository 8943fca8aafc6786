import { BUILD_DIR, WORK_DIR } from '../../core/languages/language.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { type PlacedFile, prefixPaths } from '../files/place-files.js';
import type { BuildResult } from './build.js';
import { EXECUTION_HOME } from './environment.js';

/** Returns the files that a program starts from: its template's, its request's and its build's. */
export function filesToPlace(plan: ExecutionPlan, build: BuildResult | undefined): PlacedFile[] {
  return [
    // A snapshot has the template's files already, with any changes.
    ...prefixPaths(EXECUTION_HOME, plan.snapshot ? [] : plan.template.files),
    ...prefixPaths(WORK_DIR, plan.files),
    ...prefixPaths(BUILD_DIR, build?.products ?? []),
  ];
}
