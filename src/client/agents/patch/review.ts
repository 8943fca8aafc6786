// Judges each change of a patch against the checkout that it is for: what is unsafe, and what a reader should not miss.
import { readlinkSync } from 'node:fs';
import { PatchError } from '../errors.js';
import type { ChangeWarning, FileChange } from '../types.js';
import { describeAutoRun } from './auto-run.js';
import { findGitPlaces, findIgnored, type GitPlaces, LocalFiles } from './local-files.js';
import { MODES, type ParsedChange, pathsOf } from './parse.js';
import { ancestorsOf, toText } from './quoting.js';

/** Windows drops dots and spaces at the end of a name, reads a colon as the start of a stream, and has short names. */
const GIT_FOLDER_NAME = /^(\.git|git~1)[. ]*(:|$)/;

interface Surroundings extends GitPlaces {
  /** This is undefined if the checkout is not on this machine. */
  files: LocalFiles | undefined;
  ignored: ReadonlySet<string>;
  /** The patch makes links at these paths, which are folded. */
  newLinks: ReadonlySet<string>;
  /** The patch deletes these paths, or renames them. */
  removed: ReadonlySet<string | undefined>;
}

/** Gives one spelling to all the names that some file system takes for the same. */
function fold(text: string): string {
  return text
    .normalize('NFKC')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .toLowerCase();
}

function isWithin(path: string, folder: string): boolean {
  return `${fold(toText(path))}/`.startsWith(`${fold(folder)}/`);
}

/** No honest patch has such a path, so the whole patch is refused before any path is looked up. */
function checkStaysInside(path: string): void {
  const names = toText(path).split('/');
  const isOutside = names.some((name) => name === '' || name === '.' || name.split('\\').includes('..'));
  const isInGit = fold(toText(path))
    .split(/[/\\]/)
    .some((name) => GIT_FOLDER_NAME.test(name));
  if (!isOutside && !isInGit && !path.includes('\0')) return;
  const where = isInGit ? "into git's own folder" : 'outside the checkout';
  throw new PatchError(`The patch is refused, because it could write ${where}: ${JSON.stringify(toText(path))}.`);
}

/** Returns the target of the link that the change leaves. For a plain rename, only the checkout knows that. */
function linkTargetOf({ source, target, mode, leadingText }: ParsedChange, files?: LocalFiles): string | undefined {
  if (target === undefined) return undefined;
  if (mode === MODES.link && leadingText) return toText(leadingText);
  if (source !== undefined && files?.stat(source)?.isSymbolicLink()) return readlinkSync(files.absolute(source));
  return mode === MODES.link ? '' : undefined;
}

function whyUnsafe(change: ParsedChange, around: Surroundings): string | undefined {
  const { source, target, mode } = change;
  const { files, ignored, newLinks, removed, dataFolders } = around;
  for (const path of pathsOf(change)) {
    if (dataFolders.some((folder) => isWithin(path, folder))) return "it is in git's own folder";
    const link = files?.linkAbove(path);
    if (link !== undefined && (path === source || !removed.has(link))) return `it is behind the link ${toText(link)}`;
  }
  const newLink = ancestorsOf(target ?? '').find((folder) => newLinks.has(fold(toText(folder))));
  if (newLink !== undefined) return `it is behind the new link ${toText(newLink)}`;
  const isLink = source !== undefined && files?.stat(source)?.isSymbolicLink();
  if (isLink && mode !== undefined && mode !== MODES.link) return 'it is a link, which the patch passes off as a file';
  // A rename needs no knowledge of the content, so it could move a secret to where it would be committed.
  if (source !== undefined && ignored.has(source) && files?.stat(source)) {
    return `it touches ${toText(source)}, which git ignores and the agent was never given`;
  }
  return undefined;
}

function warningsOf(change: ParsedChange, around: Surroundings): ChangeWarning[] {
  const { source, target, mode, setsMode } = change;
  const warnings: ChangeWarning[] = [];
  const unsafe = whyUnsafe(change, around);
  if (unsafe) warnings.push({ code: 'unsafe', message: unsafe });
  if (target === undefined) return warnings;

  const linkTarget = linkTargetOf(change, around.files);
  if (linkTarget !== undefined) warnings.push({ code: 'link', message: `it is a link to ${linkTarget}` });
  const movedStats = source !== undefined && source !== target ? around.files?.stat(source) : undefined;
  const isMovedExecutable = movedStats?.isFile() && (movedStats.mode & 0o100) !== 0;
  if (setsMode ? mode === MODES.executable : isMovedExecutable) {
    warnings.push({ code: 'executable', message: 'it is a new executable' });
  }
  const isTrustedByGit = around.trustedPaths.some((path) =>
    path === '' ? !target.includes('/') : isWithin(target, path),
  );
  const autoRun = isTrustedByGit ? 'git runs or obeys it' : describeAutoRun(fold(toText(target)));
  if (autoRun) warnings.push({ code: 'auto_run', message: autoRun });
  if (around.ignored.has(target)) warnings.push({ code: 'ignored', message: '"git status" will not show it' });
  return warnings;
}

function kindOf({ source, target }: ParsedChange): FileChange['kind'] {
  if (source === undefined) return 'added';
  if (target === undefined) return 'deleted';
  return source === target ? 'modified' : 'renamed';
}

/** Without the `root` of a checkout, the warnings are only those that the patch itself shows. */
export async function reviewChanges(changes: readonly ParsedChange[], root: string | undefined): Promise<FileChange[]> {
  const paths = changes.flatMap(pathsOf);
  for (const path of paths) checkStaysInside(path);
  const files = root === undefined || paths.length === 0 ? undefined : new LocalFiles(root);
  const links = changes.filter((change) => linkTargetOf(change, files) !== undefined);
  const around: Surroundings = {
    ...(files ? await findGitPlaces(files.root) : { dataFolders: [], trustedPaths: [] }),
    files,
    ignored: files ? await findIgnored(files, paths) : new Set(),
    newLinks: new Set(links.map(({ target = '' }) => fold(toText(target)))),
    removed: new Set(changes.filter(({ source, target }) => source !== target).map(({ source }) => source)),
  };
  return changes.map((change) => {
    const { source = '', target = source, isBinary, addedLines, removedLines } = change;
    const kind = kindOf(change);
    const oldPath = kind === 'renamed' ? toText(source) : null;
    return {
      kind,
      path: toText(target),
      oldPath,
      isBinary,
      addedLines,
      removedLines,
      warnings: warningsOf(change, around),
    };
  });
}
