// Parses the config file's text into plain data, and maps a path in that data back to its line. It also explains the
// common mistakes for which the parser's own message would mislead.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  Scalar,
  visit,
  type YAMLError,
} from 'yaml';
import { quoteForMessage } from '../contract/problems.js';
import { messageOf } from '../system/errors.js';
import type { ConfigPath } from './config-issues.js';

/** The library's default of 100 aliases would not let hundreds of keys share one policy. */
const MAX_ALIAS_COUNT = 10_000;

const MARKDOWN_FENCE = /^\uFEFF?(?:```|~~~)[\w `~-]*$/;

export interface LineIssue {
  line: number;
  message: string;
}

/** Splits on a lone CR too. The parser reads that as a letter, so a comment would swallow the rest of the file. */
export function splitLines(text: string): string[] {
  return text.split(/\r\n?|\n/);
}

/** Blanks a Markdown fence around the whole file, so that every line keeps its number. */
function linesWithoutFence(text: string): string[] {
  const lines = splitLines(text);
  const ends = [lines.findIndex((line) => line.trim()), lines.findLastIndex((line) => line.trim())];
  const isFenced = ends.every((index) => MARKDOWN_FENCE.test(lines[index] ?? ''));
  return isFenced ? lines.map((line, index) => (ends.includes(index) ? '' : line)) : lines;
}

function hasContent({ contents, errors }: Document): boolean {
  return errors.length > 0 || (contents !== null && !(isScalar(contents) && contents.value === null));
}

export class YamlFile {
  readonly issues: LineIssue[] = [];
  readonly document: Document | undefined;
  /** This is undefined if the errors leave the file's structure in doubt. */
  readonly data: unknown;
  private readonly lineCounter = new LineCounter();

  constructor(text: string) {
    if (text.includes('\0')) {
      const message = "the file has NUL bytes, as UTF-16 does, which PowerShell's > writes. Save it as UTF-8.";
      this.issues.push({ line: 1, message });
      return;
    }
    const lines = linesWithoutFence(text);
    const fence = lines.findIndex((line) => MARKDOWN_FENCE.test(line));
    if (fence >= 0) {
      const message = 'this is a Markdown fence. Remove it, its partner, and all that is outside them.';
      this.issues.push({ line: fence + 1, message });
      return;
    }

    const options = { lineCounter: this.lineCounter, prettyErrors: false, merge: true, stringKeys: true };
    const [document, second] = parseAllDocuments(this.quoteWildcardKey(lines), options).filter(hasContent);
    if (second) {
      const message = 'a second YAML document starts here, and the file must be one. Join them, and remove the ---.';
      this.issues.push({ line: this.lineAt(second.range[0]), message });
    }
    this.document = document;
    this.data = document ? this.toData(document) : {};
  }

  /** Returns the line of the value at `path` or, if that is absent, of the nearest value that contains it. */
  lineOf(path: ConfigPath): number {
    return this.lineAt(this.nodesAlong(path).at(-1)?.range?.[0] ?? 0);
  }

  /** Returns a number or a boolean as it was written, such as 1.10 or True. */
  sourceTextAt(path: ConfigPath): string | undefined {
    const node = this.resolve(this.nodesAlong(path)[path.length - 1]);
    return isScalar(node) ? node.source : undefined;
  }

  /** Reports and quotes a bare `*:` under `keys`, which would derail the parser and hide later mistakes. */
  private quoteWildcardKey(lines: readonly string[]): string {
    const isInKeys = (index: number): boolean => {
      const sectionHeading = lines.findLast((line, earlier) => earlier < index && /^[^ #]/.test(line));
      return sectionHeading?.trim().startsWith('keys:') ?? false;
    };
    const first = lines.findIndex((line, index) => /^ +\* *:(?:\s|$)/.test(line) && isInKeys(index));
    if (first >= 0) this.issues.push({ line: first + 1, message: describeUndefinedAlias('') });
    return lines.map((line, index) => (index === first ? line.replace('*', '"*"') : line)).join('\n');
  }

  private toData(document: Document): unknown {
    try {
      const aliasLines = this.replaceUndefinedAliases(document);
      const errors = document.errors.filter(({ pos }) => !aliasLines.has(this.lineAt(pos[0])));
      // The parser often reports one mistake several times, so only the first error of each line is kept. If a tab was
      // used for indentation, the other errors only mislead.
      const tabErrors = errors.filter(({ code }) => code === 'TAB_AS_INDENT');
      const relevant = tabErrors.length > 0 ? tabErrors : errors;
      const firstByLine = new Map(
        relevant.toReversed().map((error) => [this.lineAt(error.pos[0]), describeError(error)]),
      );
      for (const [line, message] of firstByLine) this.issues.push({ line, message });
      const isStructureIntact = document.errors.every(({ code }) => code === 'DUPLICATE_KEY' || code === 'BAD_ALIAS');
      return isStructureIntact ? (document.toJS({ maxAliasCount: MAX_ALIAS_COUNT }) ?? {}) : undefined;
    } catch (error) {
      // The library throws on too many aliases, on merging something that is not a mapping, and on very deep nesting.
      this.issues.push({ line: 1, message: messageOf(error) });
      return undefined;
    }
  }

  /**
   * Reports each alias that has no anchor, and replaces it with the text that was probably meant, as for an unquoted
   * *.example.com. Returns the lines of those aliases.
   */
  private replaceUndefinedAliases(document: Document): Set<number> {
    const anchors = new Set<string>();
    const lines = new Set<number>();
    visit(document, {
      Node: (_key, node) => {
        if (node.anchor) anchors.add(node.anchor);
        if (!isAlias(node) || anchors.has(node.source)) return undefined;
        const line = this.lineAt(node.range?.[0] ?? 0);
        lines.add(line);
        this.issues.push({ line, message: describeUndefinedAlias(node.source.replace(/:$/, '')) });
        // A name such as *defaults really was meant as an alias. Its value is unknown, so it becomes null.
        const intended = isAnchorName(node.source) ? null : `*${node.source}`;
        return Object.assign(new Scalar(intended), { range: node.range });
      },
    });
    return lines;
  }

  private lineAt(offset: number): number {
    return Math.max(1, this.lineCounter.linePos(offset).line);
  }

  private resolve(node: unknown): unknown {
    return isAlias(node) && this.document ? node.resolve(this.document) : node;
  }

  /** Returns the node at each step of the path, and stops at the first step that doesn't exist. */
  private nodesAlong(path: ConfigPath): Node[] {
    const nodes: Node[] = [];
    let node: unknown = this.document?.contents;
    for (const step of path) {
      node = this.childOf(node, step);
      if (!isNode(node)) break;
      nodes.push(node);
    }
    return nodes;
  }

  /** In a mapping, this also looks in the mappings that `<<` merges into it. */
  private childOf(node: unknown, step: PropertyKey): unknown {
    const parent = this.resolve(node);
    if (isSeq(parent)) return parent.items[Number(step)];
    if (!isMap(parent)) return undefined;
    const valueAt = (name: PropertyKey): unknown =>
      parent.items.findLast(({ key }) => isScalar(key) && key.source === name)?.value;
    const merged = this.resolve(valueAt('<<'));
    const sources = isSeq(merged) ? merged.items : [merged];
    return valueAt(step) ?? sources.map((source) => this.childOf(source, step)).find(isNode);
  }
}

function isAnchorName(name: string): boolean {
  return /^\w[\w-]*$/.test(name);
}

function describeError({ code, message }: YAMLError): string {
  if (code !== 'NON_STRING_KEY') return message;
  return "a field's name must be plain text. Put a placeholder in quotes, as in '{{main}}', or YAML reads it as a map.";
}

function describeUndefinedAlias(name: string): string {
  const cause = isAnchorName(name)
    ? `no anchor &${name.slice(0, 80)} stands above this alias`
    : 'YAML reads a leading star as an alias';
  return `${cause}. To mean the text, put it in quotes: ${quoteForMessage(`*${name}`)}`;
}
