// The last resort, for a result that the store has no room for: the verdict stays whole, and the bulk goes.
import type { CaseResult, Hint, Result } from '../../contract/execution.js';
import type { Encoding } from '../../contract/request.js';
import { tailBytesFor, truncate } from './truncate.js';

const KEPT_BYTES = 512;

const STORE_WAS_FULL: Hint = {
  code: 'output_truncated',
  message:
    "The service's store was full, so most of the output and all artifacts were dropped. " +
    'The status is true. Run it again later to get them.',
};

/** The text, and whether it was cut. `totalBytes` also counts what an earlier cut left out. */
function shorten(text: string, encoding: Encoding, totalBytes: number): [string, boolean] {
  const bytes = Buffer.from(text, encoding);
  if (Math.min(bytes.length, totalBytes) <= KEPT_BYTES) return [text, false];
  const ends = { head: bytes.subarray(0, KEPT_BYTES), tail: bytes.subarray(-tailBytesFor(KEPT_BYTES)), totalBytes };
  return [truncate(ends, KEPT_BYTES).bytes.toString(encoding), true];
}

function withoutOutput(result: CaseResult): CaseResult {
  const cut = { stdoutTruncated: result.stdoutBytes > 0, stderrTruncated: result.stderrBytes > 0 };
  return { ...result, stdout: '', stderr: '', ...cut };
}

export function abridge({ status, outcome, output }: Result, encoding: Encoding): Result {
  const [stdout, stdoutCut] = shorten(output.stdout, encoding, outcome.stdoutBytes);
  const [stderr, stderrCut] = shorten(output.stderr, encoding, outcome.stderrBytes);
  const { compile } = output;
  return {
    status,
    outcome: {
      ...outcome,
      stdoutTruncated: outcome.stdoutTruncated || stdoutCut,
      stderrTruncated: outcome.stderrTruncated || stderrCut,
      hints: [...outcome.hints.filter(({ code }) => code !== STORE_WAS_FULL.code), STORE_WAS_FULL],
    },
    output: {
      stdout,
      stderr,
      compile: compile && { ...compile, output: shorten(compile.output, 'utf8', Buffer.byteLength(compile.output))[0] },
      cases: output.cases?.map(withoutOutput) ?? null,
      artifacts: [],
      artifactsTruncated: output.artifactsTruncated || output.artifacts.length > 0,
      artifactsSkipped: [],
    },
  };
}
