// Applies a key's allow and deny rules to the name of a module. The rules guard against mistakes and are not a security
// boundary, because a program can undo the checks in its own process.
import type { AllowDenyPatterns } from '../../config/policy.js';
import { quoteForMessage } from '../../contract/problems.js';

const MAX_NAMES_SHOWN = 40;

interface Rule {
  pattern: string;
  isDenial: boolean;
  matches(module: string): boolean;
}

/** A batch plans many requests under one policy, so each policy's rules are put in order only once. */
const rulesByPatterns = new WeakMap<AllowDenyPatterns, ImportRules>();

/** A request can have every rule tried on hundreds of long names, which would take `compileStarPattern` seconds. */
function compilePattern(pattern: string): (module: string) => boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return (module) => module === pattern;
  return (module) => {
    if (!module.startsWith(first) || !module.endsWith(last)) return false;
    let position = first.length;
    for (const part of middle) {
      const found = module.indexOf(part, position);
      if (found < 0) return false;
      position = found + part.length;
    }
    return position + last.length <= module.length;
  };
}

function toRule(pattern: string, isDenial: boolean): Rule {
  return { pattern, isDenial, matches: compilePattern(pattern) };
}

function specificityOf({ pattern }: Rule): number {
  return pattern.replaceAll('*', '').length;
}

export class ImportRules {
  /** This is how the checks in a container get the rules: in order, each after a + or a -, with spaces between. */
  readonly encoded: string;
  /** The first rule that matches decides, so the checks in a container need know nothing of precedence. */
  private readonly ordered: readonly Rule[];

  private constructor({ allow, deny }: AllowDenyPatterns) {
    const rules = [...deny.map((pattern) => toRule(pattern, true)), ...allow.map((pattern) => toRule(pattern, false))];
    // The sort is stable, so a denial wins a tie.
    this.ordered = rules.sort((a, b) => specificityOf(b) - specificityOf(a));
    this.encoded = this.ordered.map(({ pattern, isDenial }) => (isDenial ? '-' : '+') + pattern).join(' ');
  }

  /** Returns undefined if the patterns deny nothing. */
  static of(patterns: AllowDenyPatterns): ImportRules | undefined {
    if (patterns.deny.length === 0) return undefined;
    const rules = rulesByPatterns.get(patterns) ?? new ImportRules(patterns);
    rulesByPatterns.set(patterns, rules);
    return rules;
  }

  /** Returns the pattern that denies the top-level module, or undefined if it is allowed. */
  findDenial(module: string): string | undefined {
    const rule = this.ordered.find(({ matches }) => matches(module));
    return rule?.isDenial ? rule.pattern : undefined;
  }

  /** Returns the words that follow those for the code, such as "line 3". The checks in a container say the same. */
  describeDenial(module: string, pattern: string): string {
    const cause = `imports ${quoteForMessage(module)}, which is denied by this key's rule ${quoteForMessage(pattern)}.`;
    return `${cause} Retrying will not help. ${pattern === '*' ? this.describeAllowed() : 'Do without it.'}`;
  }

  private describeAllowed(): string {
    const names = this.ordered.flatMap(({ pattern, isDenial }) => (isDenial ? [] : pattern)).sort();
    const shown = ['your own files', ...names.slice(0, MAX_NAMES_SHOWN)].join(', ');
    return `Import only: ${shown}${names.length > MAX_NAMES_SHOWN ? ' and more' : ''}.`;
  }
}
