// A key's rules for imports, as src/core/policy/imports/rules.ts encodes them. The first rule that matches decides.
'use strict';

const MAX_NAMES_SHOWN = 40;
/** This captures the top-level name. It matches no path, URL or #alias. */
const PACKAGE_SPECIFIER = /^(?:node:)?(@[\w.-]+\/[\w.-]+|\w[\w.-]*)(?:\/|$)/;

/** Only the star is special. */
function matches(pattern, module) {
  const [first, ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return module === pattern;
  if (!module.startsWith(first)) return false;
  let rest = module.slice(first.length);
  for (const part of middle) {
    if (!rest.includes(part)) return false;
    rest = rest.slice(rest.indexOf(part) + part.length);
  }
  return rest.endsWith(last);
}

class Rules {
  #rules;

  constructor(encoded) {
    const words = encoded.split(' ').filter((word) => word !== '');
    this.#rules = words.map((word) => ({ isDenial: word[0] === '-', pattern: word.slice(1) }));
  }

  /** Returns the specifier's top-level module and the pattern that denies it, or undefined if it is allowed. */
  findDenial(specifier) {
    const module = PACKAGE_SPECIFIER.exec(specifier)?.[1];
    const rule = module && this.#rules.find(({ pattern }) => matches(pattern, module));
    return rule?.isDenial ? { module, pattern: rule.pattern } : undefined;
  }

  describeDenial({ module, pattern }) {
    const advice = pattern === '*' ? this.#describeAllowed() : 'Do without it.';
    return `imports "${module}", which is denied by this key's rule "${pattern}". Retrying will not help. ${advice}`;
  }

  #describeAllowed() {
    const names = this.#rules.flatMap(({ isDenial, pattern }) => (isDenial ? [] : pattern)).sort();
    const shown = ['your own files', ...names.slice(0, MAX_NAMES_SHOWN)].join(', ');
    return `Import only: ${shown}${names.length > MAX_NAMES_SHOWN ? ' and more' : ''}.`;
  }
}

module.exports = { Rules };
