// Splits Python source into words and marks, and drops its strings and comments. It makes a single pass over any input,
// including input that Python would refuse.

/** Python itself refuses f-strings that are nested much deeper than this. */
const MAX_DEPTH = 150;
const WORD = /[\w\u0080-\ufefe\uff00-\uffff]+/y;
const IGNORED = /[ \t\f\ufeff]+|\\(?:\r\n?|\n)|#[^\r\n]*/y;
const QUOTE = /'''|"""|'|"/y;
const LINE_END = /\r\n?|\n/y;
/** A string with one of these prefixes has fields in braces, which hold code. */
const TEMPLATE_PREFIX = /^(?:r?[ft]|[ft]r)$/i;

export interface PythonToken {
  /** This is a word or one character. Any string is given as one double quote. */
  text: string;
  offset: number;
}

class PythonReader {
  private position = 0;

  constructor(private readonly source: string) {}

  /** `depth` counts the f-strings' fields that the token is in. Returns undefined at the end of the source. */
  readToken(depth: number): PythonToken | undefined {
    while (this.consume(IGNORED));
    const offset = this.position;
    if (offset >= this.source.length) return undefined;
    const word = this.consume(WORD);
    const hasFields = word !== undefined && TEMPLATE_PREFIX.test(word);
    const quote = word === undefined || hasFields ? this.consume(QUOTE) : undefined;
    if (quote === undefined) return { text: word ?? this.source.charAt(this.position++), offset };
    this.skipString(quote, hasFields, depth);
    return { text: '"', offset };
  }

  /** Moves past a match of the sticky pattern if one comes next, and returns it. */
  private consume(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const text = pattern.exec(this.source)?.[0];
    this.position += text?.length ?? 0;
    return text;
  }

  private skipString(quote: string, hasFields: boolean, depth: number): void {
    const { source } = this;
    while (this.position < source.length && !source.startsWith(quote, this.position)) {
      const character = source[this.position];
      if (quote.length === 1 && (character === '\n' || character === '\r')) return;
      this.position++;
      const isBeforeBrace = hasFields && source[this.position] === '{';
      if (character === '\\') {
        // A backslash protects a quote even in a raw string, but it never protects a field's brace.
        if (!isBeforeBrace && !this.consume(LINE_END)) this.position++;
      } else if (character === '{' && hasFields) {
        if (isBeforeBrace) this.position++;
        else this.skipField(depth + 1);
      }
    }
    this.position += quote.length;
  }

  /** From Python 3.12, a field may hold strings in the same quotes as its own, so it has to be read as code. */
  private skipField(depth: number): void {
    if (depth > MAX_DEPTH) this.position = this.source.length;
    let openBrackets = 0;
    for (let token = this.readToken(depth); token; token = this.readToken(depth)) {
      if (openBrackets === 0 && token.text === '}') return;
      if (openBrackets === 0 && token.text === ':') {
        this.skipFormat(depth);
        return;
      }
      if ('([{'.includes(token.text)) openBrackets++;
      if (')]}'.includes(token.text)) openBrackets--;
    }
  }

  /** After a field's colon, quotes and # are plain text. */
  private skipFormat(depth: number): void {
    while (this.position < this.source.length) {
      const character = this.source[this.position++];
      if (character === '}') return;
      if (character === '{') this.skipField(depth + 1);
    }
  }
}

export function* pythonTokens(source: string): Generator<PythonToken> {
  const reader = new PythonReader(source);
  for (let token = reader.readToken(0); token; token = reader.readToken(0)) yield token;
}
