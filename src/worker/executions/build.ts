// Compiles the program. The compiler has a container of its own, because a tmpfs can't be resized: in a shared one,
// either the compiler would be held to the program's disk limit, or the program would get the compiler's.
import type { CompileLimits } from '../../core/config/file-schema.js';
import { MB } from '../../core/contract/disk.js';
import { BUILD_DIR, WORK_DIR } from '../../core/languages/language.js';
import { diskMbNeeded } from '../../core/planning/input-files.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { placeFiles, prefixPaths, type TreeEntry } from '../files/place-files.js';
import type { AcquiredContainer } from './acquired-container.js';
import { fetchProducts } from './build-products.js';
import { environmentFor } from './environment.js';
import { type ProcessLaunch, type ProcessReport, supervise } from './supervise.js';

const COMPILER_OUTPUT_BYTES = 64 * 1024;

export interface BuildResult {
  report: ProcessReport;
  /**
   * The paths are relative to BUILD_DIR. This is undefined if the build failed, or made more than the program's disk
   * holds.
   */
  products: TreeEntry[] | undefined;
}

export async function runBuild(
  container: AcquiredContainer,
  plan: ExecutionPlan,
  argv: readonly string[],
  budget: CompileLimits,
  cancel: AbortSignal,
): Promise<BuildResult> {
  const { guest } = container;
  await Promise.all([guest.makeFolder(BUILD_DIR), placeFiles(guest, prefixPaths(WORK_DIR, plan.files))]);
  const launch: ProcessLaunch = {
    argv,
    env: environmentFor(plan.template, budget),
    stdin: Buffer.alloc(0),
    timeoutMs: budget.timeoutMs,
    outputBytes: COMPILER_OUTPUT_BYTES,
    mergeOutput: true,
  };
  const report = await supervise(container, launch, cancel);
  if (report.exitCode !== 0) return { report, products: undefined };
  const products = await fetchProducts(guest, Math.min(plan.limits.diskMb, budget.diskMb) * MB);
  if (!products) return { report, products: undefined };
  const fits = diskMbNeeded([...plan.template.files, ...plan.files, ...products]) <= plan.limits.diskMb;
  return { report, products: fits ? products : undefined };
}
