// A waiting interpreter is started in a warm container before its program arrives. It is the real command, stopped by
// a shim just before it opens the main file. A request that could tell the difference gets a new process instead.
import { isDeepStrictEqual } from 'node:util';
import type { Template } from '../../core/config/template.js';
import type { Limits } from '../../core/contract/limits.js';
import { type WaitingInterpreterSpec, WORK_DIR } from '../../core/languages/language.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import type { ForkServerCommand } from '../engines/engine.js';
import { GuestLostError } from '../guest-client/connection.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { WaitingProcess } from '../guest-client/process.js';
import { IMPORT_RULES_VARIABLE, importCheckVariables } from '../import-check.js';
import type { AcquiredContainer } from './acquired-container.js';
import { enforcedLimits, environmentFor } from './environment.js';
import type { ProcessLaunch } from './supervise.js';

const INTERPRETER_TIMEOUT_MS = 30_000;
/** Under a lower limit on pids, the threads that the interpreter has already started might have been refused. */
const MIN_PIDS = 32;
/** The loader, the C library and OpenSSL read these variables as any interpreter starts. */
const READ_AT_START = /^(LD_|GLIBC_|MALLOC_|LC_|LANG|LOCPATH$|TZ|PATH$|TMPDIR$|TERM|OPENSSL_|SSL_)/;
const SEARCH_PATH_VARIABLE = /^(PYTHONPATH|NODE_PATH|NODE_OPTIONS)$/;

/** This says how a template's waiting interpreter is started. */
export interface InterpreterCommand extends ForkServerCommand {
  spec: WaitingInterpreterSpec;
  stackMb: number;
  /** The environment that a new process would have, for a request with no variables of its own. */
  plainEnv: Readonly<Record<string, string>>;
}

export interface WaitingInterpreter {
  command: InterpreterCommand;
  process: WaitingProcess;
  isFork: boolean;
  /** Resolves to the modules that it has loaded, or to undefined if it failed to get ready. */
  ready: Promise<ReadonlySet<string> | undefined>;
}

/** Returns the command for the template's first language, or undefined if that can't wait. */
export function interpreterCommandFor(template: Template, limits: Limits): InterpreterCommand | undefined {
  const [language] = template.languages;
  if (!language?.waiting || limits.cpuMs !== undefined || mayNeedFilesAtStart(template)) return undefined;
  const main = language.filename('');
  const plainEnv = environmentFor(template, limits);
  return {
    argv: language.run({ main, code: '', paths: [main] }, limits),
    env: { ...plainEnv, ...language.waiting.env(plainEnv, template.preload) },
    cwd: WORK_DIR,
    stackMb: limits.stackMb,
    spec: language.waiting,
    plainEnv,
  };
}

/** The working directory must exist. */
export function startWaitingInterpreter(guest: GuestClient, command: InterpreterCommand): WaitingInterpreter {
  return interpreterOf(guest.spawnWaiting({ ...command, exclusive: true }), command, false);
}

/** Takes as the waiting interpreter the fork that came with the container. Its server was started with `command`. */
export function adoptFork(guest: GuestClient, command: InterpreterCommand): WaitingInterpreter {
  const process = guest.spawnWaiting({ argv: [], env: {}, cwd: '', exclusive: true, forked: true });
  return interpreterOf(process, command, true);
}

function interpreterOf(process: WaitingProcess, command: InterpreterCommand, isFork: boolean): WaitingInterpreter {
  const ready = withTimeout(INTERPRETER_TIMEOUT_MS, process.ready).then(parseLoadedModules, () => undefined);
  return { command, process, isFork, ready };
}

/**
 * Start-up could depend on files that aren't placed yet, if the template puts files in the home folder, or sets a
 * search path, which may lead into the working directory.
 */
function mayNeedFilesAtStart(template: Template): boolean {
  return template.files.length > 0 || Object.keys(template.env).some((name) => SEARCH_PATH_VARIABLE.test(name));
}

function parseLoadedModules(message: Buffer | typeof TIMED_OUT): ReadonlySet<string> | undefined {
  if (message === TIMED_OUT || message.length === 0) return undefined;
  return new Set(message.toString().split('\n'));
}

function wouldStartTheSame({ argv, plainEnv, spec, stackMb }: InterpreterCommand, plan: ExecutionPlan): boolean {
  const mattersAtStart = (name: string): boolean =>
    name in plainEnv || name === IMPORT_RULES_VARIABLE || READ_AT_START.test(name) || spec.readsAtStart.test(name);
  return (
    isDeepStrictEqual(plan.runArgv, argv) &&
    isDeepStrictEqual(environmentFor(plan.template, plan.limits), plainEnv) &&
    plan.limits.pids >= MIN_PIDS &&
    plan.limits.stackMb === stackMb &&
    // Whether start-up counts towards the CPU time must not depend on whether the pool had kept up.
    plan.limits.cpuMs === undefined &&
    !Object.keys(plan.env).some(mattersAtStart)
  );
}

/** Says whether the interpreter suits the plan, as far as that can be told before it has loaded any module. */
export function maySuitPlan(command: InterpreterCommand, plan: ExecutionPlan): boolean {
  return wouldStartTheSame(command, plan) && command.spec.canRun(plan.files, plan.template.preload, new Set());
}

async function canRunPlan({ command, ready }: WaitingInterpreter, plan: ExecutionPlan): Promise<boolean> {
  // This check comes first, so that a request with no use for the interpreter doesn't wait for it.
  if (!maySuitPlan(command, plan)) return false;
  const loaded = await ready;
  return loaded !== undefined && command.spec.canRun(plan.files, plan.template.preload, loaded);
}

/**
 * Returns the container's waiting interpreter if it suits the plan's first run. Otherwise kills it and waits for its
 * end.
 */
export async function useOrStopWaitingInterpreter(
  container: AcquiredContainer,
  plan: ExecutionPlan,
): Promise<ProcessLaunch['waiting']> {
  const { waiting } = container;
  if (!waiting) return undefined;
  const { process } = waiting;
  const limits = enforcedLimits(plan.limits, container.runtime);
  if (await canRunPlan(waiting, { ...plan, limits })) {
    // The shim starts the check of imports itself, when it finds the rules among these variables.
    const importCheck = importCheckVariables({ ...waiting.command.plainEnv, ...plan.env }, plan.importRules);
    return { process, message: resumeMessageFor(plan.runs[0]?.args ?? [], { ...plan.env, ...importCheck }) };
  }

  container.waiting = undefined;
  process.kill();
  if ((await withTimeout(INTERPRETER_TIMEOUT_MS, process.waitEnded)) === TIMED_OUT) {
    throw new GuestLostError('The guest did not end a waiting interpreter.');
  }
  return undefined;
}

/** The shim reads the number of arguments, the arguments and then the variables, with a NUL between each two. */
export function resumeMessageFor(args: readonly string[], env: Readonly<Record<string, string>>): Buffer {
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  return Buffer.from([args.length, ...args, ...variables].join('\0'));
}
