// Fenced code blocks, as models write them: CommonMark's, at any indentation, and sometimes left open.

export interface Block {
  /** The first word after the opening fence, or ''. */
  tag: string;
  code: string;
}

const OPENING = /^([ \t]*)(`{3,}|~{3,})(.*)$/s;

function* linesOf(text: string): Generator<{ line: string; start: number; next: number }> {
  for (let start = 0; start < text.length; ) {
    const newline = text.indexOf('\n', start);
    const end = newline < 0 ? text.length : newline;
    yield { line: text.slice(start, end), start, next: end + 1 };
    start = end + 1;
  }
}

function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}

function dedent(code: string, indent: number): string {
  return indent === 0 ? code : code.replace(new RegExp(`(^|\n)[ \t]{1,${indent}}`, 'g'), '$1');
}

/** `text` has LF line ends. One pass, so the time is linear in its length. */
export function* fencedBlocks(text: string): Generator<Block> {
  let open: { fence: string; indent: number; tag: string; from: number } | undefined;
  for (const { line, start, next } of linesOf(text)) {
    if (!line.includes('```') && !line.includes('~~~')) continue;
    const [, indent = '', fence = '', info = ''] = OPENING.exec(line) ?? [];
    if (!open) {
      // With more backticks on its line, it is inline code.
      if (!fence || (fence[0] === '`' && info.includes('`'))) continue;
      open = { fence, indent: indent.length, tag: /[\w+#]+/.exec(info)?.[0] ?? '', from: next };
    } else if (fence.startsWith(open.fence) && info.trim() === '' && indentOf(line) < open.indent + 4) {
      yield { tag: open.tag, code: dedent(text.slice(open.from, start), open.indent) };
      open = undefined;
    }
  }
  if (!open) return;
  // The closing fence is missing, or stuck to the last line of code.
  const rest = text.slice(open.from);
  const code = rest.trimEnd().endsWith(open.fence) ? `${rest.trimEnd().slice(0, -open.fence.length)}\n` : rest;
  yield { tag: open.tag, code: dedent(code, open.indent) };
}
