// Shows what a program or a caller wrote. It stays text, and each character that could deceive becomes a marked escape.
import type { ComponentChild, VNode } from 'preact';
import { toVisibleText } from '../../core/system/visible-text.js';

const UNUSUAL_RUN = /([^ -~]+)/;
const UNUSUAL_RUN_IN_LINES = /([^ -~\n\t]+)/;
/** Beyond this many, escapes are still written out but not marked, so that binary output makes few elements. */
const MAX_MARKS = 2000;

export function visibleNodes(text: string, { keepsLines }: { keepsLines: boolean }): ComponentChild[] {
  const pieces = text.split(keepsLines ? UNUSUAL_RUN_IN_LINES : UNUSUAL_RUN);
  const nodes: ComponentChild[] = [];
  let plain = '';
  for (const [index, piece] of pieces.entries()) {
    const visible = index % 2 === 1 ? toVisibleText(piece) : piece;
    if (visible === piece || nodes.length >= 2 * MAX_MARKS) {
      plain += visible;
      continue;
    }
    nodes.push(plain, <span class="escape">{visible}</span>);
    plain = '';
  }
  return [...nodes, plain];
}

interface TextProps {
  value: string;
  /** The rest is left out. */
  maxLength?: number;
  /** Without this, a line break is shown as an escape. */
  keepsLines?: boolean;
}

/** This is for a name or a message. */
export function Text({ value, maxLength = Infinity, keepsLines = false }: TextProps): VNode {
  const shown = value.length > maxLength ? `${value.slice(0, maxLength).toWellFormed()}…` : value;
  return (
    <bdi dir="ltr" class={keepsLines ? 'text lines' : 'text'}>
      {visibleNodes(shown, { keepsLines })}
    </bdi>
  );
}
