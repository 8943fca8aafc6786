// Rules for the paths in a sandbox's file routes. They guard against mistakes: a command can open any file.
import type { Patterns } from '../config/policy.js';
import { HOME } from '../contract/sandbox.js';
import { matchesAll, starPattern, type Token } from '../system/wildcard.js';
import { denyingPattern } from './patterns.js';

function namesIn(path: string): string[] {
  return path.split('/').filter(Boolean);
}

/** A pattern of one name matches at any depth. What matches a folder matches all that is in it. */
function matches(pattern: string, names: readonly string[]): boolean {
  const levels = namesIn(pattern).map((name): Token<string> => (name === '**' ? '*' : starPattern(name)));
  return matchesAll<string>([...(pattern.startsWith('/') ? [] : ['*' as const]), ...levels, '*'], names);
}

/** The pattern that denies an absolute path with no "." or ".." in it, if any does. */
export function pathDeniedBy(path: string, { allow, deny }: Patterns): string | undefined {
  const inFull = (patterns: readonly string[]): string[] => patterns.map((each) => each.replace(/^~(?=\/|$)/, HOME));
  // The root has no name for "*" to match.
  const names = path === '/' ? [''] : namesIn(path);
  return denyingPattern({ allow: inFull(allow), deny: inFull(deny) }, (pattern) => matches(pattern, names));
}
