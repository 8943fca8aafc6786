import { MB } from '../contract/disk.js';
import type { Limits } from '../contract/limits.js';
import { Problem } from '../contract/problems.js';
import type { ExecutionRequest } from '../contract/request.js';
import { decodeContent } from './bytes.js';

/**
 * This bounds the command, arguments and variables of one run. With the template's variables added, they still fit in
 * one frame of the guest protocol, and within Linux's own limit.
 */
const MAX_LAUNCH_BYTES = 512 * 1024;
const MAX_EXPECTED_BYTES = 8 * MB;

/** One start of the program: a case, or the only run of an execution that has none. */
export interface PlannedRun {
  name?: string | undefined;
  stdin: Buffer;
  args: readonly string[];
  expectedStdout: string | null;
}

function totalBytes(texts: readonly string[] | null | undefined): number {
  return (texts ?? []).reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}

export function planRuns(request: ExecutionRequest, limits: Limits): PlannedRun[] {
  if (request.stopOnFailure && !request.cases) {
    throw new Problem('invalid_request', 'stopOnFailure: it applies to cases, and there are none. Leave it out.');
  }
  const sharedBytes = totalBytes(request.command) + totalBytes(Object.entries(request.env ?? {}).flat());
  const checkArgs = (args: readonly string[], field: string): readonly string[] => {
    if (sharedBytes + totalBytes(args) <= MAX_LAUNCH_BYTES) return args;
    throw new Problem(
      'invalid_request',
      `${field}: with env and command, they are over ${MAX_LAUNCH_BYTES} bytes. Send the data in stdin or files.`,
    );
  };
  const baseRun: PlannedRun = {
    stdin: decodeContent(request.stdin ?? '', request.stdinEncoding, 'stdin'),
    args: checkArgs(request.args ?? [], 'args'),
    expectedStdout: null,
  };
  if (!request.cases) return [baseRun];

  if (totalBytes(request.cases.map(({ expectedStdout }) => expectedStdout ?? '')) > MAX_EXPECTED_BYTES) {
    throw new Problem(
      'invalid_request',
      `cases: the expected output is over ${MAX_EXPECTED_BYTES} bytes in all. Split them over several requests.`,
    );
  }
  return request.cases.map(({ name, stdin, args, expectedStdout }, index) => {
    if (Buffer.byteLength(expectedStdout ?? '') > limits.outputBytes) {
      throw new Problem(
        'invalid_request',
        `cases[${index}].expectedStdout: it is longer than limits.outputBytes (${limits.outputBytes}), and truncated output never passes. Raise that limit.`,
      );
    }
    return {
      name: name ?? undefined,
      stdin: stdin == null ? baseRun.stdin : decodeContent(stdin, request.stdinEncoding, `cases[${index}].stdin`),
      args: args ? checkArgs(args, `cases[${index}].args`) : baseRun.args,
      expectedStdout: expectedStdout ?? null,
    };
  });
}
