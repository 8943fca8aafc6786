// Applies a key's rules for paths to a sandbox's file routes.
import { posix } from 'node:path';
import type { AllowDenyPatterns } from '../../../core/config/policy.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { findDenyingPathPattern } from '../../../core/policy/paths.js';
import { GuestSyscallError } from '../../guest-client/connection.js';
import type { GuestClient } from '../../guest-client/guest.js';
import { toPathError } from '../errors.js';

/** Linux follows at most this many links in one path. */
const MAX_LINKS = 40;
const MAX_STEPS = 256;

export class PathGuard {
  constructor(
    private readonly guest: GuestClient,
    private readonly rules: () => AllowDenyPatterns,
    private readonly home?: string,
  ) {}

  /**
   * Throws unless both the path as it is written and the real path that it leads to are allowed. Returns the real path.
   * Without `followLastLink`, a link at the end of the path is judged as itself, as it must be for a move or a removal.
   */
  async check(path: string, { followLastLink = true }: { followLastLink?: boolean } = {}): Promise<string> {
    const rules = this.rules();
    if (rules.deny.length === 0) return path;
    const real = followLastLink
      ? await this.resolve(path)
      : posix.join(await this.resolve(posix.dirname(path)), posix.basename(path));
    for (const candidate of [path, real]) {
      const rule = findDenyingPathPattern(candidate, rules, this.home);
      if (rule === undefined) continue;
      const subject =
        candidate === path
          ? quoteForMessage(path)
          : `${quoteForMessage(path)} leads to ${quoteForMessage(real)}, which`;
      throw new SandboxError(
        'denied',
        `${subject} is denied by this key's rule ${quoteForMessage(rule)}. Retrying will not help.`,
      );
    }
    return real;
  }

  /** Whether a listing must leave this path out. The path must have no link in it. */
  hides(path: string): boolean {
    return findDenyingPathPattern(path, this.rules(), this.home) !== undefined;
  }

  /** Follows links one name at a time, because a write can go through a link to a file that does not exist yet. */
  private async resolve(path: string): Promise<string> {
    const names = path.split('/').reverse();
    let real = '/';
    let links = 0;
    for (let steps = 0; names.length > 0; steps++) {
      if (links > MAX_LINKS || steps > MAX_STEPS) toPathError(path)(new GuestSyscallError('ELOOP'));
      const next = posix.join(real, names.pop() ?? '');
      const info = next === real ? undefined : await this.guest.stat(next).catch(ignoreSyscallError(path));
      const target = info?.linkTarget;
      if (!target) {
        real = next;
        continue;
      }
      links++;
      if (target.startsWith('/')) real = '/';
      names.push(...target.split('/').reverse());
    }
    return real;
  }
}

/** A path whose `stat` fails is treated as no link. The file operation that follows will report what is wrong. */
function ignoreSyscallError(path: string): (error: unknown) => undefined {
  return (error) => (error instanceof GuestSyscallError ? undefined : toPathError(path)(error));
}
