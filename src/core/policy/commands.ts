// Applies a key's rules to commands. The rules guard against mistakes and are not a security boundary,
// because a script or an interpreter can start anything.
import { posix } from 'node:path';
import type { AllowDenyPatterns, CommandRules } from '../config/policy.js';
import { quoteForMessage } from '../contract/problems.js';
import { compileStarPattern, matchesWildcard, type WildcardToken } from '../system/wildcard.js';
import { findDenyingPattern } from './patterns.js';
import { ShellTooComplexError } from './shell.js';
import { startedPrograms } from './started-programs.js';

/** A pattern matches the first words of a command. A star that is a word by itself stands for any number of words. */
function compilePattern(pattern: string): WildcardToken<string>[] {
  const [program = '', ...args] = pattern.split(/\s+/);
  return [posix.basename(program), ...args, '*'].map((word) => (word === '*' ? '*' : compileStarPattern(word)));
}

function compilePatterns(patterns: readonly string[]): (pattern: string, words: string[]) => boolean {
  const compiled = new Map(patterns.map((pattern) => [pattern, compilePattern(pattern)]));
  return (pattern, words) => matchesWildcard(compiled.get(pattern) ?? [], words);
}

/**
 * Returns the ask rules that one of the commands matches. A match holds whatever `allow` says, except that a lone star
 * stands for all that `allow` does not name. Commands that are too large to check match every rule.
 */
export function findAskRules(commands: readonly (readonly string[])[], { allow, ask }: CommandRules): string[] {
  if (ask.length === 0) return [];
  const matches = compilePatterns([...allow, ...ask]);
  const matched = new Set<string>();
  try {
    for (const { words, isWrapper } of startedPrograms(commands)) {
      const isNamed = (): boolean => isWrapper || allow.some((pattern) => matches(pattern, words));
      for (const rule of ask) {
        if (rule === '*' ? !isNamed() : matches(rule, words)) matched.add(rule);
      }
    }
    return [...matched];
  } catch (error) {
    if (error instanceof ShellTooComplexError) return [...ask];
    throw error;
  }
}

/**
 * Returns why one of the argv arrays in `commands` is denied, in words that follow "command: ", or undefined if all are
 * allowed. Commands that together are too large to check are denied.
 */
export function whyCommandDenied(
  commands: readonly (readonly string[])[],
  patterns: AllowDenyPatterns,
): string | undefined {
  if (patterns.deny.length === 0) return undefined;
  const matches = compilePatterns([...patterns.allow, ...patterns.deny]);
  try {
    for (const { words, isWrapper } of startedPrograms(commands)) {
      // Depth matters only for paths, so every match of a command has the same one.
      const matchDepth = (pattern: string): number | undefined => (matches(pattern, words) ? 0 : undefined);
      const rule = findDenyingPattern(patterns, matchDepth);
      if (rule === undefined) continue;
      // A wrapper is exempt from "*". Otherwise every list of allowed commands would have to name env and timeout.
      if (isWrapper && rule === '*') continue;
      return `${quoteForMessage(words.join(' '))} is denied by this key's rule ${quoteForMessage(rule)}. Retrying will not help.`;
    }
    return undefined;
  } catch (error) {
    if (error instanceof ShellTooComplexError) {
      return "it is too long or too deeply nested to check against this key's rules.";
    }
    throw error;
  }
}
