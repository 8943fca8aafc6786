// Reads a patch that untrusted code may have written. `git apply` skips what it doesn't understand and takes several
// dialects, so a lenient reader could be shown one change while git makes another. This one therefore accepts only
// what `git diff --binary --full-index` writes, with every name spelt the same way in each place.
import { PatchError } from '../errors.js';
import type { FileChange } from '../types.js';
import { readBinaryHunk } from './binary-hunk.js';
import { LineReader } from './line-reader.js';
import { quotePath, unquotePath } from './quoting.js';

export const MAX_PATCH_BYTES = 256 * 2 ** 20;
const MAX_CHANGES = 100_000;
export const MAX_BINARY_BYTES = 2 * 2 ** 30;
const MAX_PATH_BYTES = 4095;
/** These bound the work and the memory of checking the folders above each path. */
const MAX_DEPTH = 100;
const MAX_ANCESTOR_BYTES = 100 * 2 ** 20;

export const MODES = { file: '100644', executable: '100755', link: '120000' } as const;
const MODE = `(${Object.values(MODES).join('|')})`;
const OLD_MODE = /^old mode (100644|100755)$/;
const NEW_MODE = /^new mode (100644|100755)$/;
const NEW_FILE = new RegExp(`^new file mode ${MODE}$`);
const DELETED_FILE = new RegExp(`^deleted file mode ${MODE}$`);
const OBJECT_ID = '(?:[0-9a-f]{40}|[0-9a-f]{64})';
const INDEX = new RegExp(`^index ${OBJECT_ID}\\.\\.(${OBJECT_ID})$`);
const INDEX_WITH_MODE = new RegExp(`^index ${OBJECT_ID}\\.\\.(${OBJECT_ID}) ${MODE}$`);
const HUNK_HEADER = /^@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@(?: |$)/;
const NO_NEWLINE = /^\\ No newline at end of file$/;

interface Content extends Pick<FileChange, 'isBinary' | 'addedLines' | 'removedLines'> {
  binaryBytes: number;
  /** This is the start of the new content, which for a link is its target. */
  leadingText: string;
}

/** Its paths have one character for each byte. */
export interface ParsedChange extends Content {
  /** This is undefined for a new file. */
  source: string | undefined;
  /** This is undefined for a deletion. */
  target: string | undefined;
  /** The patch gives no mode for a file that is only renamed. */
  mode: string | undefined;
  /** The change sets `mode`, and does not merely expect it. */
  setsMode: boolean;
  /** The patch claims that this is the id of the new content. */
  newId: string | undefined;
}

const NO_CONTENT: Content = { isBinary: false, addedLines: 0, removedLines: 0, binaryBytes: 0, leadingText: '' };

function readTextHunks(lines: LineReader): Content {
  const content = { ...NO_CONTENT };
  do {
    const [oldCount = '1', newCount = '1'] = lines.expect(HUNK_HEADER, 'the header of a hunk');
    let oldLeft = Number(oldCount);
    let newLeft = Number(newCount);
    while (oldLeft > 0 || newLeft > 0) {
      const [sign, text] = lines.expect(/^([ +-])(.*)$/s, 'a line of the hunk');
      if (sign !== '+') oldLeft--;
      if (sign !== '-') newLeft--;
      if (oldLeft < 0 || newLeft < 0) lines.fail('comes after more lines than the hunk has');
      if (sign === '+') content.addedLines++;
      if (sign === '-') content.removedLines++;
      const ending = lines.take(NO_NEWLINE) ? '' : '\n';
      if (sign !== '-' && content.leadingText.length < MAX_PATH_BYTES) content.leadingText += text + ending;
    }
  } while (lines.line?.startsWith('@@'));
  return content;
}

function readContent(lines: LineReader, source: string | undefined, target: string | undefined): Content {
  if (lines.take(/^GIT binary patch$/)) {
    const binaryBytes = readBinaryHunk(lines);
    // The second hunk undoes the first. Git unpacks its data too.
    return { ...NO_CONTENT, isBinary: true, binaryBytes: Math.max(binaryBytes, readBinaryHunk(lines)) };
  }
  if (!lines.line?.startsWith('--- ')) return NO_CONTENT;
  const label = (prefix: string, path: string | undefined): string =>
    path === undefined ? '/dev/null' : quotePath(prefix + path) + (path.includes(' ') ? '\t' : '');
  lines.expectExactly(`--- ${label('a/', source)}`, "the file's old name");
  lines.expectExactly(`+++ ${label('b/', target)}`, "the file's new name");
  return readTextHunks(lines);
}

function readRename(lines: LineReader): [string, string] | undefined {
  if (!lines.take(/^similarity index \d{1,3}%$/)) return undefined;
  const readName = (prefix: string): string => {
    const path = unquotePath(lines.line?.slice(prefix.length) ?? '');
    lines.expectExactly(prefix + quotePath(path), `"${prefix}" and a name`);
    return path;
  };
  return [readName('rename from '), readName('rename to ')];
}

function depthOf(path: string): number {
  return path.split('/').length - 1;
}

function readChange(lines: LineReader): ParsedChange {
  const [names = ''] = lines.expect(/^diff --git (.+)$/, 'the start of a change, "diff --git"');
  const [createdMode] = lines.take(NEW_FILE) ?? [];
  const [deletedMode] = (!createdMode && lines.take(DELETED_FILE)) || [];
  const isKept = !createdMode && !deletedMode;
  const [changedMode] = isKept && lines.take(OLD_MODE) ? lines.expect(NEW_MODE, 'the new mode') : [];
  const rename = isKept ? readRename(lines) : undefined;
  // Without a rename, the header has the same name twice.
  const sameName = unquotePath(names.slice(0, (names.length - 1) / 2)).slice('a/'.length);
  const [oldName, newName] = rename ?? [sameName, sameName];
  if (names !== `${quotePath(`a/${oldName}`)} ${quotePath(`b/${newName}`)}`) {
    lines.fail('is in a change whose header names other files');
  }
  if ([oldName, newName].some((name) => name.length > MAX_PATH_BYTES || depthOf(name) > MAX_DEPTH)) {
    lines.fail(`is in a change whose path has over ${MAX_PATH_BYTES} bytes or ${MAX_DEPTH} folders`);
  }

  const statedMode = createdMode ?? deletedMode ?? changedMode;
  const index = lines.take(statedMode ? INDEX : INDEX_WITH_MODE);
  if (!index && !rename && !changedMode) lines.fail('should be "index", for a file or a link');
  const source = createdMode ? undefined : oldName;
  const target = deletedMode ? undefined : newName;
  const mode = statedMode ?? index?.[1];
  const content = index ? readContent(lines, source, target) : NO_CONTENT;
  if (mode === MODES.link && content.isBinary) lines.fail('follows a link whose target is hidden in binary data');
  return {
    ...content,
    leadingText: mode === MODES.link ? content.leadingText : '',
    source,
    target,
    mode,
    setsMode: (createdMode ?? changedMode) !== undefined,
    newId: index?.[0],
  };
}

export function pathsOf({ source, target }: ParsedChange): string[] {
  return [...new Set([source, target])].filter((path) => path !== undefined);
}

export function patchTooLarge(): PatchError {
  return new PatchError(`The patch is over ${MAX_PATCH_BYTES / 2 ** 20} MiB. Remove the large files, or ignore them.`);
}

/** Throws a `PatchError` for anything else than such a patch. It does not judge the paths: see review.ts. */
export function parsePatch(patch: Uint8Array): ParsedChange[] {
  if (patch.length > MAX_PATCH_BYTES) throw patchTooLarge();
  const lines = new LineReader(Buffer.from(patch.buffer, patch.byteOffset, patch.length));
  if (/^\xEF\xBB\xBF|^\xFF\xFE|\r$/.test(lines.line ?? '')) {
    lines.fail('has a BOM or ends in CRLF, so an editor or a shell has rewritten the file. Use it as it was saved');
  }
  const changes: ParsedChange[] = [];
  const sources = new Set<string | undefined>();
  const targets = new Set<string | undefined>();
  let binaryBytes = 0;
  let ancestorBytes = 0;
  while (lines.line !== undefined) {
    const change = readChange(lines);
    const { source, target } = change;
    // A second change would work on the result of the first, which the summary could not show.
    const isRename = source !== undefined && target !== undefined && source !== target;
    const isRepeated =
      (source !== undefined && (sources.has(source) || (!isRename && targets.has(source)))) ||
      (target !== undefined && targets.has(target));
    if (isRepeated) lines.fail('follows a second change of one file');
    sources.add(source);
    targets.add(target);
    binaryBytes += change.binaryBytes;
    for (const path of pathsOf(change)) ancestorBytes += (depthOf(path) * path.length) / 2;
    if (changes.push(change) > MAX_CHANGES || ancestorBytes > MAX_ANCESTOR_BYTES || binaryBytes > MAX_BINARY_BYTES) {
      throw new PatchError(
        `The patch changes over ${MAX_CHANGES} files, is too deeply nested, or makes over ` +
          `${MAX_BINARY_BYTES / 2 ** 30} GiB of binary files. Remove what was generated, or ignore it.`,
      );
    }
  }
  return changes;
}
