// The limits that the config file, the key's policy and the workers' hosts put on a sandbox.
import { type Config, policyOf } from '../../core/config/config.js';
import type { Policy } from '../../core/config/policy.js';
import { sandboxSizeOf, type Template } from '../../core/config/template.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { fitFoldersToMemory, SandboxError, type SandboxSize, sandboxSizeSchema } from '../../core/contract/sandbox.js';
import { capToPolicy } from '../../core/policy/templates.js';
import { smallestHost, type WorkerStatus } from '../../core/store/worker-registry.js';

export type RequestedSize = Partial<Pick<SandboxSize, 'cpus' | 'memoryMb'>>;

export interface SandboxQuota {
  maxSandboxes: number;
  /** This names the setting that the number comes from, for error messages. */
  source: string;
}

/** Returns how many sandboxes the key may have at once, and throws if it may have none. */
export function requireSandboxQuota(config: Config, keyName: string): SandboxQuota {
  const policy = policyOf(config, keyName);
  const maxSandboxes = policy.sandboxes ?? config.quotas.eachKey.sandboxes;
  const source = policy.sandboxes === undefined ? 'quotas.eachKey.sandboxes' : 'its policy';
  if (maxSandboxes === 0) {
    throw new SandboxError(
      'denied',
      `This key may not have sandboxes (${source}). The operator can allow them under keys.${keyName}.sandboxes.`,
    );
  }
  return { maxSandboxes, source };
}

export function sandboxQuotaReached({ maxSandboxes, source }: SandboxQuota): SandboxError {
  return new SandboxError(
    'exhausted',
    `This key may have ${maxSandboxes} sandboxes running (${source}). Kill or pause one first.`,
  );
}

/** Harbor looks for the words "does not exist". */
export function unknownTemplate(config: Config, name: string): SandboxError {
  const names = [...config.templates.keys()].join(', ');
  return new SandboxError(
    'not_found',
    `There is no template or snapshot ${quoteForMessage(name)}: it does not exist, or has no build that is ready. ` +
      `The templates are: ${names}, and any that this key has built.`,
  );
}

function checkAtMost(name: string, value: number, max: number, unit: string): void {
  if (value > max) throw new SandboxError('invalid', `A sandbox's ${name} may be ${max} ${unit} at most.`);
}

export function checkTimeout(config: Config, timeoutMs: number): void {
  checkAtMost('timeout', timeoutMs / 1000, config.sandboxes.maxLifetimeMs / 1000, 'seconds');
}

export function checkPausedRetention(config: Config, pausedMs: number): void {
  checkAtMost('time in a pause', pausedMs / 1000, config.sandboxes.maxPausedMs / 1000, 'seconds');
}

/** A requested size that is over a limit is refused, whereas a default size is lowered to fit the key's policy. */
export function resolveSize(
  requested: RequestedSize,
  template: Template,
  config: Config,
  policy: Policy,
  workers: readonly WorkerStatus[],
): SandboxSize {
  const host = smallestHost(workers);
  const defaults = sandboxSizeOf(template, config.sandboxes, host);
  const maxOf = (name: keyof typeof host): number => {
    const deploymentMax = Math.min(config.limits.max[name], host[name]);
    // The template's own size may be above the deployment's maximum, but nothing may be above the key's policy.
    return Math.min(Math.max(defaults[name], deploymentMax), policy.limits[name] ?? Infinity);
  };
  checkAtMost('CPU', requested.cpus ?? 0, maxOf('cpus'), 'cores');
  checkAtMost('memory', requested.memoryMb ?? 0, maxOf('memoryMb'), 'MiB');

  return capSizeToPolicy(sandboxSizeOf(template, config.sandboxes, host, requested), policy);
}

export function capSizeToPolicy(uncapped: SandboxSize, policy: Policy): SandboxSize {
  const capped = capToPolicy(uncapped, policy);
  const size = capped.memoryMb < uncapped.memoryMb ? fitFoldersToMemory(capped) : capped;
  if (sandboxSizeSchema.safeParse(size).success) return size;
  throw new SandboxError(
    'denied',
    `This key may have ${size.memoryMb} MiB of memory, which is too little for a sandbox.`,
  );
}
