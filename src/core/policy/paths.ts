// Applies a key's allow and deny rules to the paths in a sandbox's file routes. The rules guard against mistakes and
// are not a security boundary, because a command can open any file.
import type { AllowDenyPatterns } from '../config/policy.js';
import { SANDBOX_HOME } from '../contract/sandbox.js';
import { compileStarPattern, matchesWildcard, type WildcardToken } from '../system/wildcard.js';
import { findDenyingPattern } from './patterns.js';

function splitPath(path: string): string[] {
  return path.split('/').filter(Boolean);
}

/**
 * Returns the number of segments in the longest prefix of the path that the pattern matches, or undefined if there is
 * none. A pattern of one name matches at any depth, and a pattern for a folder covers everything in it.
 */
function matchDepth(pattern: string, segments: readonly string[]): number | undefined {
  const levels = splitPath(pattern).map(
    (name): WildcardToken<string> => (name === '**' ? '*' : compileStarPattern(name)),
  );
  const tokens: WildcardToken<string>[] = pattern.startsWith('/') ? levels : ['*', ...levels];
  if (!matchesWildcard([...tokens, '*'], segments)) return undefined;
  // A trailing ** must not add to the depth, which is that of the folder itself.
  while (tokens.at(-1) === '*') tokens.pop();
  return segments.findLastIndex((_, last) => matchesWildcard(tokens, segments.slice(0, last + 1))) + 1;
}

/**
 * Returns the pattern that denies `path`, or undefined if it is allowed. The path must be absolute and normalized. In a
 * sandbox with another `home` than the usual one, a rule's `~` stands for both.
 */
export function findDenyingPathPattern(
  path: string,
  { allow, deny }: AllowDenyPatterns,
  home: string = SANDBOX_HOME,
): string | undefined {
  const expandHome = (patterns: readonly string[]): string[] =>
    patterns.flatMap((pattern) => [
      ...new Set([SANDBOX_HOME, home].map((each) => pattern.replace(/^~(?=\/|$)/, each))),
    ]);
  // The root gets one empty segment, so that "*" has something to match.
  const segments = path === '/' ? [''] : splitPath(path);
  return findDenyingPattern({ allow: expandHome(allow), deny: expandHome(deny) }, (pattern) =>
    matchDepth(pattern, segments),
  );
}
