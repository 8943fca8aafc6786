// Turns SandboxFusion's request to run code into one of ours.
import { z } from 'zod';
import { MB } from '../../../core/contract/disk.js';
import { boundedList, textSchema } from '../../../core/contract/fields.js';
import { Problem, quoteForMessage } from '../../../core/contract/problems.js';
import type { ExecutionRequest } from '../../../core/contract/request.js';

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_FETCHED_FILES = 32;

/** SandboxFusion keeps this much of each stream. */
export const DEFAULT_LIMITS = { outputBytes: MB };

/** Each of SandboxFusion's names that we serve has the fields that it stands for. */
const LANGUAGES = new Map<string, ExecutionRequest>([
  ...'python cpp go java rust bash typescript php csharp lua perl ruby julia scala swift racket sql'
    .split(' ')
    .map((language): [string, ExecutionRequest] => [language, { language }]),
  ['nodejs', { language: 'javascript' }],
  ['R', { language: 'r' }],
  ['pytest', { language: 'python', filename: 'test_main.py', command: ['python3', '-m', 'pytest', 'test_main.py'] }],
  ['go_test', { language: 'go', filename: 'main_test.go', command: ['go', 'test', 'main_test.go'] }],
]);

const secondsSchema = z.number().positive().max(86_400).nullish();

/** SandboxFusion passes over a field that it does not have, and so does this. */
export const runCodeSchema = z.object({
  code: textSchema,
  language: z.string().max(64),
  stdin: textSchema.nullish(),
  compile_timeout: secondsSchema,
  run_timeout: secondsSchema,
  memory_limit_MB: z.int().nullish(),
  files: z.record(z.string(), z.string().nullable()).nullish(),
  fetch_files: boundedList(textSchema, MAX_FETCHED_FILES).nullish(),
});
export type RunCodeRequest = z.infer<typeof runCodeSchema>;

export function timeoutsOf({ compile_timeout, run_timeout }: RunCodeRequest): { compileMs: number; runMs: number } {
  const toMs = (seconds: number | null | undefined): number => Math.ceil((seconds ?? DEFAULT_TIMEOUT_SECONDS) * 1000);
  return { compileMs: toMs(compile_timeout), runMs: toMs(run_timeout) };
}

/** The result has not been validated. */
export function toExecutionRequest(body: RunCodeRequest, defaults: typeof DEFAULT_LIMITS): ExecutionRequest {
  const fields = LANGUAGES.get(body.language);
  if (!fields) {
    const names = [...LANGUAGES.keys()].join(', ');
    throw new Problem(
      'unknown_language',
      `language: ${quoteForMessage(body.language)} is not served here. Use one of: ${names}.`,
    );
  }
  const lacksPhpTag = body.language === 'php' && !body.code.includes('<?php');
  const memoryMb = body.memory_limit_MB ?? -1;
  return {
    ...fields,
    code: lacksPhpTag ? `<?php ${body.code}` : body.code,
    stdin: body.stdin,
    files: Object.entries(body.files ?? {}).flatMap(([path, content]) =>
      content === null ? [] : { path, content, encoding: 'base64' as const },
    ),
    artifacts: body.fetch_files?.map(toExactGlob),
    limits: { ...defaults, timeoutMs: timeoutsOf(body).runMs, memoryMb: memoryMb > 0 ? memoryMb : null },
  };
}

function toExactGlob(path: string, index: number): string {
  if (!/\{.*,.*\}/s.test(path)) return path.replace(/[*?[]/g, '[$&]');
  throw new Problem(
    'invalid_request',
    `fetch_files[${index}]: a path with a comma between braces can't be fetched. Rename it.`,
  );
}

/** Our messages name our fields, which the caller knows by other names. */
export function withTheirFieldNames(message: string): string {
  return message
    .replaceAll('limits.timeoutMs', 'run_timeout (in milliseconds)')
    .replaceAll('limits.memoryMb', 'memory_limit_MB')
    .replace(/^artifacts\b/, 'fetch_files');
}
