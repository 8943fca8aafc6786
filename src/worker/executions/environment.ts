// The environment variables of the processes in an execution.
import type { Template } from '../../core/config/template.js';
import { type ProgramLimits, WORK_DIR } from '../../core/languages/language.js';
import type { ContainerSize, EngineProfile } from '../engines/engine.js';
import { kernelMemoryMb } from '../engines/hardening.js';

export const EXECUTION_HOME = '/tmp';

/** A CPU cap doesn't hide the host's cores, and a library that started a thread for each would run out of pids. */
const THREAD_COUNT_VARIABLES = [
  'PYTHON_CPU_COUNT',
  'LOKY_MAX_CPU_COUNT',
  'OMP_NUM_THREADS',
  'OPENBLAS_NUM_THREADS',
  'MKL_NUM_THREADS',
  'NUMEXPR_NUM_THREADS',
  'POLARS_MAX_THREADS',
  'RAYON_NUM_THREADS',
  'GOMAXPROCS',
  'CARGO_BUILD_JOBS',
];

/** These variables load our shims, so a template's or a request's value is joined to ours and does not replace it. */
const JOINED_VARIABLES = new Map<string, (ours: string, theirs: string) => string>([
  ['PYTHONPATH', (ours, theirs) => `${theirs}:${ours}`],
  ['NODE_OPTIONS', (ours, theirs) => `${ours} ${theirs}`],
]);

export function threadCountVariables({ cpus }: Pick<ContainerSize, 'cpus'>): Record<string, string> {
  return Object.fromEntries(THREAD_COUNT_VARIABLES.map((name) => [name, String(Math.ceil(cpus))]));
}

/**
 * Returns the limits as the host enforces them, with the extra memory of a container that has its own kernel. Heaps are
 * sized from these, because a heap with a lower cap would give up before the container had reached its limit.
 */
export function enforcedLimits<Size extends ContainerSize>(
  size: Size,
  runtime: Pick<EngineProfile, 'ownKernel' | 'vm'> | undefined,
): Size {
  return runtime ? { ...size, memoryMb: size.memoryMb + kernelMemoryMb(runtime) } : size;
}

/** Returns the variables to lay over the image's own. None of them comes from the worker's environment. */
export function environmentFor(
  template: Template,
  size: ContainerSize & Pick<ProgramLimits, 'isJudgedByCpu'>,
  requested: Readonly<Record<string, string>> = {},
): Record<string, string> {
  const env: Record<string, string> = {
    HOME: EXECUTION_HOME,
    PWD: WORK_DIR,
    USER: 'user',
    LOGNAME: 'user',
    LANG: 'C.UTF-8',
    ...threadCountVariables(size),
  };
  for (const language of template.languages) Object.assign(env, language.env?.(size));
  for (const [name, value] of [...Object.entries(template.env), ...Object.entries(requested)]) {
    env[name] = overrideVariable(name, env[name], value);
  }
  return env;
}

function overrideVariable(name: string, ours: string | undefined, theirs: string): string {
  const join = JOINED_VARIABLES.get(name);
  if (!join || !ours) return theirs;
  return theirs ? join(ours, theirs) : ours;
}
