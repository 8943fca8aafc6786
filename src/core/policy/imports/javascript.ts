// Finds the modules that JavaScript or TypeScript names in `import`, `export … from`, `import()` and `require()`.
// js-tokens suits a caller's source, because it makes one pass and has no notion of a syntax error.
import jsTokens from 'js-tokens';
import type { FoundImport } from './found-import.js';

const IGNORED_TYPES = new Set(['WhiteSpace', 'LineTerminatorSequence', 'SingleLineComment', 'MultiLineComment']);
const LITERAL_TYPES = new Set(['StringLiteral', 'NoSubstitutionTemplate']);
/** This captures the top-level name. It matches no path, URL or #alias. node-imports/rules.cjs has it too. */
const PACKAGE_SPECIFIER = /^(?:node:)?(@[\w.-]+\/[\w.-]+|\w[\w.-]*)(?:\/|$)/;
/** These marks and a list of names are all that can stand between `import` or `export` and `from`. */
const CLAUSE_MARKS = new Set(['{', '}', ',', '*']);

export interface Dialect {
  isTypeScript: boolean;
  hasJsx: boolean;
}

interface Token {
  kind: 'name' | 'mark' | 'literal' | 'other';
  text: string;
  offset: number;
}

function kindOf(type: string): Token['kind'] {
  if (type === 'IdentifierName') return 'name';
  if (type === 'Punctuator') return 'mark';
  return LITERAL_TYPES.has(type) ? 'literal' : 'other';
}

function tokenize(source: string, hasJsx: boolean): Token[] {
  const tokens: Token[] = [];
  let offset = 0;
  for (const { type, value } of hasJsx ? jsTokens(source, { jsx: true }) : jsTokens(source)) {
    const kind = kindOf(type);
    // The text of JSX or of a regular expression is dropped, so that it can't be taken for a keyword.
    if (!IGNORED_TYPES.has(type)) tokens.push({ kind, text: kind === 'other' ? '' : value, offset });
    offset += value.length;
  }
  return tokens;
}

/** Takes the words between `import` and `from`. TypeScript drops an import that has nothing but types. */
function hasOnlyTypes(clause: readonly Token[]): boolean {
  const text = clause.map((token) => token.text).join(' ');
  if (/^type [^,]/.test(text)) return true;
  if (!text.startsWith('{ type ')) return false;
  return text
    .slice('{'.length, -'}'.length)
    .split(',')
    .every((entry) => entry === ' ' || /^ type \S/.test(entry));
}

/** Says whether the literal at `index` is the whole first argument of `require` or `import`. */
function isCallArgument(tokens: readonly Token[], index: number, { isTypeScript }: Dialect): boolean {
  const textAt = (distance: number): string => tokens[index + distance]?.text ?? '';
  const isMethod = textAt(-3) === '.' || textAt(-3) === '?.';
  if (textAt(-1) !== '(' || (textAt(1) !== ')' && textAt(1) !== ',') || isMethod) return false;
  if (textAt(-2) === 'require') return !(textAt(-6) === 'import' && textAt(-5) === 'type');
  // In TypeScript, import("fs").Stats may be a type.
  return textAt(-2) === 'import' && (!isTypeScript || textAt(-3) === 'await');
}

export function* findJavaScriptImports(source: string, dialect: Dialect): Generator<FoundImport> {
  const tokens = tokenize(source, dialect.hasJsx);
  /** This is the index after `import` or `export`, for as long as what follows can lead up to `from`. */
  let clauseStart: number | undefined;
  for (const [index, { kind, text, offset }] of tokens.entries()) {
    const previous = tokens[index - 1]?.text;
    if (kind === 'literal') {
      const isBare = clauseStart === index && previous === 'import';
      const clause = clauseStart !== undefined && previous === 'from' ? tokens.slice(clauseStart, index - 1) : [];
      const isDeclared = isBare || (clause.length > 0 && !hasOnlyTypes(clause));
      const isImported = (isDeclared && !text.startsWith('`')) || isCallArgument(tokens, index, dialect);
      const module = isImported && PACKAGE_SPECIFIER.exec(text.slice(1, -1))?.[1];
      if (module) yield { module, offset };
      clauseStart = undefined;
    } else if ((text === 'import' || text === 'export') && previous !== '.' && previous !== '?.') {
      clauseStart = index + 1;
    } else if (kind !== 'name' && !CLAUSE_MARKS.has(text)) {
      clauseStart = undefined;
    }
  }
}
