// Hints tell the caller, which is often a model, which limit a program hit and what to do instead.
// Where the kernel keeps a count, the count decides. Otherwise a hint goes by the language runtime's error messages:
// those on stderr, and after a failure those on stdout too, because test runners print them there.
import type { CompileLimits } from '../../core/config/file-schema.js';
import type { Hint } from '../../core/contract/execution.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { WORK_DIR } from '../../core/languages/language.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { formatRules } from '../../core/policy/network.js';
import type { EgressRefusal } from '../egress/refusal.js';
import { WRITABLE_PATHS } from '../files/reset-files.js';
import {
  ERROR_PATTERNS,
  findAbsentPath,
  findDeniedPath,
  SEARCHED_BYTES,
  showsNetworkError,
} from '../hints/error-patterns.js';
import type { BuildResult } from './build.js';
import type { FinishedRun } from './cases.js';
import { explainDeniedImport } from './denied-import.js';
import { explainFailedStart } from './failed-start.js';
import { explainStackOverflow, hintsForTime, totalTimeMessage } from './limit-hints.js';
import { explainMissingPackage } from './missing-package.js';
import type { ProcessReport } from './supervise.js';

const CODE_THAT_READS_STDIN = ['stdin', 'readFileSync(0', 'System.in'];

const VM_FAILURES = {
  crashed: "The kernel of the program's VM crashed, and the program ended with it. Its last output may be missing.",
  hung: "The program's VM stopped answering, and was ended from outside. Its last output may be missing.",
};

/** Each code has at most one message, and the hints come in the order in which they were set. */
type HintMessages = Map<Hint['code'], string>;

/** Where several runs earn the same hint, the first one's message is kept. */
export function hintsForRuns(
  runs: readonly FinishedRun[],
  plan: ExecutionPlan,
  isOutOfTotalTime: boolean,
  maxStackMb: number = Infinity,
): Hint[] {
  const messages: HintMessages = new Map();
  for (const run of runs) {
    for (const [code, message] of messagesForRun(run, plan, maxStackMb)) {
      if (!messages.has(code)) messages.set(code, message);
    }
  }
  if (isOutOfTotalTime && !messages.has('time_limit')) messages.set('time_limit', totalTimeMessage(plan.limits));
  return toHints(messages);
}

export function hintsForDenials(denials: readonly EgressRefusal[], { network }: ExecutionPlan): Hint[] {
  if (denials.length === 0) return [];
  const denied = denials.map(({ destinationLabel, message }) => `${destinationLabel} (${message})`).join(', ');
  const message =
    `The network rules denied ${denied}. Retrying will not help. ` +
    `It may reach only ${formatRules(network?.allow ?? [])}. Use those, or send the data that it needs in files or stdin.`;
  return [{ code: 'egress_denied', message }];
}

export function hintsForFailedBuild({ report }: BuildResult, plan: ExecutionPlan, budget: CompileLimits): Hint[] {
  const remedy = "That budget is the operator's, not in limits. Make the code simpler to compile.";
  const output = report.stdout.bytes.subarray(0, SEARCHED_BYTES).toString();
  const messages: HintMessages = new Map();
  if (report.oomKills) {
    messages.set('memory_limit', `The compiler needed more than its ${budget.memoryMb} MiB of memory. ${remedy}`);
  }
  if (report.vmFailure) messages.set('vm_failed', VM_FAILURES[report.vmFailure]);
  if (report.timedOut) messages.set('time_limit', `The compiler was stopped after ${budget.timeoutMs} ms. ${remedy}`);
  if (ranOutOfPids(report, output)) {
    messages.set('pids_limit', `The compiler needed more than ${budget.pids} processes. ${remedy}`);
  }
  // A build whose compiler succeeded fails only because its products were too large.
  if (report.exitCode === 0) {
    messages.set(
      'disk_full',
      `The built program does not fit in ${plan.limits.diskMb} MiB beside the files. Raise limits.diskMb.`,
    );
  } else if (ERROR_PATTERNS.diskFull.test(output)) {
    messages.set('disk_full', `The compiler filled its ${budget.diskMb} MiB of disk. ${remedy}`);
  }
  const missingPackage = explainMissingPackage(report, output, plan.buildArgv ?? [], plan);
  if (missingPackage) messages.set('missing_package', missingPackage);
  return toHints(messages);
}

function messagesForRun(finished: FinishedRun, plan: ExecutionPlan, maxStackMb: number): HintMessages {
  const { run, report } = finished;
  const { limits } = plan;
  const hasFailed = report.exitCode !== 0;
  const output = hasFailed ? `${tailOf(report.stderr)}\n${tailOf(report.stdout)}` : tailOf(report.stderr);
  const messages: HintMessages = new Map();

  if (report.vmFailure) messages.set('vm_failed', VM_FAILURES[report.vmFailure]);
  const noMemoryPatterns = [ERROR_PATTERNS.noMemory, plan.language?.errors?.noMemory];
  if (report.oomKills || (hasFailed && noMemoryPatterns.some((pattern) => pattern?.test(output)))) {
    messages.set(
      'memory_limit',
      `The program needed more than its ${limits.memoryMb} MiB of memory, in which its files count too. Work in smaller pieces, or raise limits.memoryMb.`,
    );
  }
  for (const { code, message } of hintsForTime(finished, limits)) messages.set(code, message);
  const stackOverflow = hasFailed && explainStackOverflow(report, output, plan, maxStackMb);
  if (stackOverflow) messages.set('stack_overflow', stackOverflow);
  if (ranOutOfPids(report, output)) {
    messages.set(
      'pids_limit',
      `The program tried to have more than ${limits.pids} processes and threads at once. Use fewer, or raise limits.pids.`,
    );
  }
  // The guest checks only /tmp, at the end. A program that cleaned up, or filled another folder, leaves only its error.
  if (report.diskFull || (hasFailed && ERROR_PATTERNS.diskFull.test(output))) {
    messages.set(
      'disk_full',
      `The program ran out of space for files. /tmp has ${limits.diskMb} MiB, and the other writable folders less. Write fewer or smaller files, or raise limits.diskMb.`,
    );
  }
  const readOnly = explainUnwritablePath(output, hasFailed);
  if (readOnly) messages.set('read_only_filesystem', readOnly);
  if (triedNetwork(report, output, plan)) messages.set('network_disabled', networkMessage(plan));
  const deniedImport = explainDeniedImport(output, plan);
  if (deniedImport) messages.set('import_denied', deniedImport);

  const failedStart = explainFailedStart(report.startError, hasFailed ? output : '', plan);
  if (failedStart) {
    messages.set('cannot_start', failedStart);
  } else {
    const missingPackage = explainMissingPackage(report, output, plan.runArgv, plan);
    if (missingPackage) messages.set('missing_package', missingPackage);
  }

  if (hasFailed && run.stdin.length === 0 && triedToReadInput(output, plan)) {
    messages.set('no_stdin', 'The program read its input, and none was given. Nobody can type here: send it in stdin.');
  }
  if (report.stdout.truncated || report.stderr.truncated) {
    messages.set('output_truncated', truncationMessage(finished, plan));
  }
  return messages;
}

function explainUnwritablePath(output: string, hasFailed: boolean): string | undefined {
  const advice = `Most of the file system is read-only. Write in the working directory, ${WORK_DIR}, or elsewhere under /tmp.`;
  if (ERROR_PATTERNS.readOnly.test(output)) return advice;
  if (!hasFailed) return undefined;
  const path = findDeniedPath(output, WRITABLE_PATHS) ?? findAbsentPath(output, WRITABLE_PATHS);
  if (!path) return undefined;
  return `${quoteForMessage(path)} is outside the writable folders. ${advice} The request's files are in the working directory.`;
}

function toHints(messages: HintMessages): Hint[] {
  return [...messages].map(([code, message]) => ({ code, message }));
}

function tailOf({ bytes }: ProcessReport['stderr']): string {
  return bytes.subarray(-SEARCHED_BYTES).toString();
}

function ranOutOfPids({ forksRefused }: ProcessReport, output: string): boolean {
  return forksRefused === null ? ERROR_PATTERNS.noPids.test(output) : forksRefused > 0;
}

function triedNetwork({ unroutable }: ProcessReport, output: string, { network }: ExecutionPlan): boolean {
  return unroutable === null ? showsNetworkError(output, Boolean(network)) : unroutable > 0;
}

function triedToReadInput(output: string, plan: ExecutionPlan): boolean {
  if (ERROR_PATTERNS.noInput.test(output)) return true;
  const [source] = plan.files;
  return ERROR_PATTERNS.emptyText.test(output) && CODE_THAT_READS_STDIN.some((text) => source?.content.includes(text));
}

function networkMessage({ network }: ExecutionPlan): string {
  return network
    ? 'The program tried to reach the network directly, and the only way out is the proxy in HTTPS_PROXY. Use an HTTP client that heeds that variable.'
    : 'The program tried to reach the network, and there is none but localhost. Retrying will not help. Send the data that it needs in files or stdin.';
}

function truncationMessage({ report, outputBytes }: FinishedRun, { limits }: ExecutionPlan): string {
  const streams = (['stdout', 'stderr'] as const).filter((stream) => report[stream].truncated).join(' and ');
  const advice =
    outputBytes < limits.outputBytes
      ? 'The cases together printed more than can be kept. Print less, or send fewer cases.'
      : 'Print less, write a file and ask for it in artifacts, or raise limits.outputBytes.';
  return `The middle of ${streams} was left out, to fit ${outputBytes} bytes. ${advice}`;
}
