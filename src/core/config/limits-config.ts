// Resolves the `limits` section, and checks every other limit in the config file against its maximums.
import { maxDiskMb } from '../contract/disk.js';
import {
  DEFAULT_LIMITS,
  HARD_MAX_LIMITS,
  LIMIT_NAMES,
  type Limits,
  MAX_LIMITS,
  maxLimitsOnHost,
  mergeLimits,
  type PartialLimits,
} from '../contract/limits.js';
import { DEFAULT_SANDBOX_SETTINGS, type SandboxSettings } from '../contract/sandbox.js';
import type { ConfigIssues, ConfigPath } from './config-issues.js';
import type { CompileLimits, ConfigFile } from './file-schema.js';

const DEFAULT_COMPILE_LIMITS: CompileLimits = { timeoutMs: 60_000, memoryMb: 1024, cpus: 2, pids: 256, diskMb: 256 };

export interface LimitsConfig {
  default: Limits;
  max: Limits;
  compile: CompileLimits;
}

function limitsAbove(limits: PartialLimits | null | undefined, max: Partial<Limits>): (keyof Limits)[] {
  return LIMIT_NAMES.filter((name) => (limits?.[name] ?? 0) > (max[name] ?? Infinity));
}

function checkAgainstMax(file: ConfigFile, max: Limits, issues: ConfigIssues): void {
  // A timeoutMs within max.timeoutMs is accepted even if max.totalTimeoutMs is shorter. It is lowered to the total when
  // a request is planned.
  const totalTimeoutMs = Math.max(max.totalTimeoutMs, max.timeoutMs);
  const ceiling = maxLimitsOnHost(max, { ...HARD_MAX_LIMITS, ...max, totalTimeoutMs });
  const check = (path: ConfigPath, limits: PartialLimits | null | undefined): void => {
    for (const name of limitsAbove(limits, ceiling)) {
      const maximum = ceiling[name];
      const message = `is above the maximum, ${maximum}. Lower it, or raise limits.max.`;
      issues.add([...path, name], message, ['limits', 'max', name]);
    }
  };
  check(['limits', 'default'], file.limits?.default);
  for (const [name, entry] of Object.entries(file.templates ?? {})) check(['templates', name, 'limits'], entry.limits);
  for (const [name, entry] of Object.entries(file.languages ?? {})) check(['languages', name, 'limits'], entry.limits);
  for (const [name, entry] of Object.entries(file.keys ?? {})) check(['keys', name, 'limits'], entry?.limits);
}

export function resolveLimitsConfig(file: ConfigFile, issues: ConfigIssues): LimitsConfig {
  for (const section of ['max', 'compile'] as const) {
    for (const name of limitsAbove(file.limits?.[section], HARD_MAX_LIMITS)) {
      issues.add(['limits', section, name], `is above the maximum, ${HARD_MAX_LIMITS[name]}. Lower it.`);
    }
  }
  const max = mergeLimits(MAX_LIMITS, file.limits?.max);
  // Unless the operator sets the total, it grows to fit max.timeoutMs, so that raising that one is enough.
  max.totalTimeoutMs = file.limits?.max?.totalTimeoutMs ?? Math.max(max.totalTimeoutMs, max.timeoutMs);
  checkAgainstMax(file, max, issues);

  const compile = mergeLimits(DEFAULT_COMPILE_LIMITS, file.limits?.compile);
  const diskMbThatFits = maxDiskMb(compile.memoryMb);
  if ((file.limits?.compile?.diskMb ?? 0) > diskMbThatFits) {
    const message = `does not fit in the compiler's memory. Give at most ${diskMbThatFits}.`;
    issues.add(['limits', 'compile', 'diskMb'], message, ['limits', 'compile', 'memoryMb']);
  }
  return {
    default: mergeLimits(DEFAULT_LIMITS, file.limits?.default),
    max,
    compile: { ...compile, diskMb: Math.min(compile.diskMb, diskMbThatFits) },
  };
}

/** The built-in sandbox size is capped by `limits.max`, but a size written in the `sandboxes` section is not. */
export function resolveSandboxSettings(file: ConfigFile, max: Limits): SandboxSettings {
  const defaults = { ...DEFAULT_SANDBOX_SETTINGS };
  for (const name of ['memoryMb', 'cpus', 'pids', 'diskMb'] as const) {
    defaults[name] = Math.min(defaults[name], max[name]);
  }
  return { ...defaults, ...file.sandboxes };
}
