// Recognises each language's error for a module, a header or a command that is not installed.
import type { MissingDependency } from './package-names.js';

/** The pattern's first group captures the name of what is missing. */
type MissingPattern = readonly [kind: MissingDependency['kind'], pattern: RegExp];

const MISSING_PATTERNS: readonly MissingPattern[] = [
  ['python module', /: No module named '?([\w.]{1,100})/],
  ['python module', /Missing optional dependency ['`]([\w.-]{1,100})/],
  ['other', /there is no package called [‘']([\w.]{1,100})/],
  ['node module', /Cannot find (?:module|package) '((?![./])[\w@/.-]{1,100})'/],
  ['header', /fatal error: ([\w.+-]{1,50}\/[\w./+-]{1,100}): No such file or directory/],
  // A header with no folder in its name belongs to a library only if it is included in angle brackets.
  ['header', /fatal error: ([\w.+-]{1,100}): No such file or directory\n[ \d]{1,12}\| #include ?</],
  ['other', /(?:no required module provides|module providing) package ([\w./-]{0,100}\w)/],
  ['other', /no matching package named `([\w-]{1,100})` found/],
  [
    'other',
    /(?:undeclared crate or module|unresolved module or unlinked crate|can't find crate for|missing crate) `(\w{1,100})`/,
  ],
  // The line must be an import, because elsewhere javac says the same of a misspelt name.
  ['other', /error: package ([a-z][\w.]{0,100}) does not exist\nimport /],
];
/** A shell script goes on after this error, so it counts even if the script then exits with 0. */
const COMMAND_NOT_FOUND: MissingPattern = [
  'command',
  /(?:line \d+|^sudo|sh: \d+): ([\w.+-]{1,100}): (?:command )?not found/m,
];

/** `ownPattern` is the one that the program's language gives, if any. */
export function findMissingDependency(
  output: string,
  hasFailed: boolean,
  ownPattern?: RegExp,
): MissingDependency | undefined {
  const ownName = hasFailed && ownPattern?.exec(output)?.slice(1).find(Boolean);
  if (ownName) return { kind: 'other', name: ownName };
  const patterns = hasFailed ? [COMMAND_NOT_FOUND, ...MISSING_PATTERNS] : [COMMAND_NOT_FOUND];
  for (const [kind, pattern] of patterns) {
    const name = pattern.exec(output)?.[1];
    if (name) return { kind, name };
  }
  return undefined;
}
