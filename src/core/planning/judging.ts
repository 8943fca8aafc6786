// Plans how a case's output is judged: by comparing it with the expected output, or by the caller's checker.
import { MB } from '../contract/disk.js';
import type { Limits } from '../contract/limits.js';
import { Problem } from '../contract/problems.js';
import type { ExecutionRequest } from '../contract/request.js';
import { WORK_DIR } from '../languages/language.js';
import type { ExecutionPlan } from './plan.js';
import type { PlannedRun } from './runs.js';

/** A checker gets these paths as its arguments, in this order. */
export const CHECKER_FILES = {
  input: `${WORK_DIR}/input.txt`,
  output: `${WORK_DIR}/output.txt`,
  expected: `${WORK_DIR}/expected.txt`,
};

export type Comparison = { mode: 'lines' | 'exact' } | { mode: 'tokens'; floatTolerance: number | undefined };

export function planComparison({ compare, cases, checker }: ExecutionRequest): Comparison {
  if (!compare) return { mode: 'lines' };
  if (!cases) throw new Problem('invalid_request', 'compare: it applies to cases, and there are none. Leave it out.');
  if (checker)
    throw new Problem('invalid_request', 'compare: the checker judges the output. Send only one of the two.');
  const floatTolerance = compare.floatTolerance ?? undefined;
  const mode = compare.mode ?? (floatTolerance === undefined ? 'lines' : 'tokens');
  if (mode === 'tokens') return { mode, floatTolerance };
  if (floatTolerance === undefined) return { mode };
  throw new Problem('invalid_request', `compare.floatTolerance: it needs the mode "tokens", and not "${mode}".`);
}

/** A checker is planned as an execution of its own, with its language's default template and limits, and no network. */
export function planChecker(
  { checker, cases }: ExecutionRequest,
  runs: readonly PlannedRun[],
  { outputBytes }: Limits,
  plan: (request: ExecutionRequest) => ExecutionPlan,
): ExecutionPlan | undefined {
  if (!checker) return undefined;
  if (!cases) throw new Problem('invalid_request', 'checker: it judges cases, and there are none. Send at least one.');
  let checkerPlan: ExecutionPlan;
  try {
    checkerPlan = plan({ ...checker, args: Object.values(CHECKER_FILES), network: { allow: [] } });
  } catch (error) {
    throw error instanceof Problem ? new Problem(error.code, `checker.${error.message}`) : error;
  }

  // The other half of its disk is for the checker itself.
  const roomBytes = (checkerPlan.limits.diskMb * MB) / 2;
  const bytesOf = ({ stdin, expectedStdout }: PlannedRun): number =>
    stdin.length + outputBytes + Buffer.byteLength(expectedStdout ?? '');
  const index = runs.findIndex((run) => bytesOf(run) > roomBytes);
  if (index === -1) return checkerPlan;
  throw new Problem(
    'limit_out_of_range',
    `cases[${index}]: its input, its expected output and limits.outputBytes are over the ${roomBytes} bytes that a checker can be given.`,
  );
}
