// The compile phase. It has a container of its own, because a tmpfs can't be resized: sharing one would
// bind the compiler by the program's disk, or hand the program the compiler's.
import type { CompileLimits } from '../config/file-schema.js';
import { MB } from '../contract/disk.js';
import type { Guest } from '../guest/guest.js';
import { BUILD_DIR, WORK_DIR } from '../languages/language.js';
import { environmentFor } from './environment.js';
import type { Lease } from './lease.js';
import { diskMbNeeded, type InputFile, MAX_DEPTH } from './planning/input-files.js';
import type { Plan } from './planning/plan.js';
import { type Report, supervise } from './supervise.js';
import { inBatches, placeFiles, under } from './workspace.js';

const COMPILER_OUTPUT_BYTES = 64 * 1024;
const MAX_PRODUCTS = 5000;

export interface Build {
  report: Report;
  /** Relative to BUILD_DIR. Undefined if the build failed, or made more than the program's disk can hold. */
  products: InputFile[] | undefined;
}

export async function build(
  lease: Lease,
  plan: Plan,
  argv: readonly string[],
  budget: CompileLimits,
  cancel: AbortSignal,
): Promise<Build> {
  const { guest } = lease;
  await Promise.all([guest.makeFolder(BUILD_DIR), placeFiles(guest, under(WORK_DIR, plan.files))]);
  const report = await supervise(
    lease,
    {
      argv,
      env: environmentFor(plan.template, budget),
      stdin: Buffer.alloc(0),
      timeoutMs: budget.timeoutMs,
      outputBytes: COMPILER_OUTPUT_BYTES,
      mergeOutput: true,
    },
    cancel,
  );
  if (report.exitCode !== 0) return { report, products: undefined };
  const products = await fetchProducts(guest, Math.min(plan.limits.diskMb, budget.diskMb) * MB);
  const fits = products && diskMbNeeded([...plan.template.files, ...plan.files, ...products]) <= plan.limits.diskMb;
  return { report, products: fits ? products : undefined };
}

async function fetchProducts(guest: Guest, maxBytes: number): Promise<InputFile[] | undefined> {
  const found: { path: string; sizeBytes: number; mode: number }[] = [];
  const folders = [''];
  for (const folder of folders) {
    const { entries, complete } = await guest.list(`${BUILD_DIR}/${folder}`, MAX_PRODUCTS);
    for (const { name, kind, sizeBytes, mode } of entries) {
      if (kind === 'folder') folders.push(`${folder}${name}/`);
      if (kind === 'file') found.push({ path: `${folder}${name}`, sizeBytes, mode });
    }
    if (!complete || found.length + folders.length > MAX_PRODUCTS || folder.split('/').length > MAX_DEPTH)
      return undefined;
  }
  if (found.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) > maxBytes) return undefined;
  return inBatches(found, async ({ path, sizeBytes, mode }) => ({
    path,
    mode,
    content: await guest.readFile(`${BUILD_DIR}/${path}`, sizeBytes),
  }));
}
