// Extracts the source to run from a request's `code`, which may be bare, fenced, or a model's whole Markdown reply.
import { Problem, quoteForMessage } from '../contract/problems.js';
import { findLanguage } from '../languages/index.js';
import type { Language } from '../languages/language.js';
import { type FencedBlock, fencedBlocks } from './markdown.js';

const MAX_BLOCKS = 1000;
const MAX_TAGS_SHOWN = 5;

/**
 * `candidates` are the languages that the source may be in. A BOM is removed and CRLF becomes LF, because Bash fails on
 * both, and the other languages mean the same either way.
 */
export function extractSource(
  code: string,
  format: 'source' | 'markdown' | 'plain',
  candidates: readonly Language[],
): FencedBlock {
  const text = code.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  if (format === 'plain') return { tag: '', code: text };
  const block = format === 'markdown' ? pickBlockFromMarkdown(text, candidates) : stripFence(text);
  // A misread block is refused, because running what is left of it could succeed and pass for a right answer.
  if (block.hasTextAfterTag) {
    throw new Problem(
      'invalid_request',
      'code: there is more than a tag after its opening fence. Start the code on the next line.',
    );
  }
  if (block.code !== text && !block.code.trim()) {
    throw new Problem(
      'invalid_request',
      'code: its fenced block is empty. Put each fence on a line of its own, with the code between them.',
    );
  }
  return block;
}

function stripFence(text: string): FencedBlock {
  const startsWithFence = /^\s*(?:```|~~~\w*[ \t]*\n)/.test(text);
  if (!startsWithFence) return { tag: '', code: text };
  const [first, second] = fencedBlocks(text);
  const closesOnSameLine = /^`+[^`\n]*`/.test(text.trimStart().replace(/^`+/, '`'));
  if (!first || closesOnSameLine) {
    throw new Problem(
      'invalid_request',
      'code: it opens with a fence and closes it on the same line. Put each fence on a line of its own.',
    );
  }
  if (second) {
    throw new Problem(
      'invalid_request',
      'code: it holds more than one fenced block. Send one (in a longer fence, if it has fences inside), ' +
        'or set "format": "markdown" to run the first.',
    );
  }
  return first;
}

/** Picks the first block in a candidate language, or else the first untagged one. Text with no block is used whole. */
function pickBlockFromMarkdown(text: string, candidates: readonly Language[]): FencedBlock {
  const tags = new Set<string>();
  let untagged: FencedBlock | undefined;
  let count = 0;
  for (const block of fencedBlocks(text)) {
    if (findLanguage(block.tag, candidates)) return block;
    if (block.tag) tags.add(block.tag);
    else untagged ??= block;
    count++;
    if (count === MAX_BLOCKS) break;
  }
  if (untagged) return untagged;
  if (count === 0) return { tag: '', code: text };
  throw new Problem(
    'invalid_request',
    `code: it has no fenced block in ${candidates.map(({ name }) => name).join(' or ')}, ` +
      `only in ${[...tags].slice(0, MAX_TAGS_SHOWN).map(quoteForMessage).join(', ')}. Tag the block to run, or change language.`,
  );
}
