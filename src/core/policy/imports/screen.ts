// Refuses a request whose source spells out a denied import, before anything runs. Whatever is in doubt here, or beyond
// the limits, is left to the check at run time.
import { Problem, quoteForMessage } from '../../contract/problems.js';
import type { InputFile } from '../../planning/input-files.js';
import type { Toolchain } from '../../planning/toolchain.js';
import type { Tree } from '../../trees/tree.js';
import type { FoundImport } from './found-import.js';
import { findJavaScriptImports } from './javascript.js';
import { findPythonImports } from './python.js';
import type { ImportRules } from './rules.js';

// An api screens on its event loop, so these bound the work for one request.
const MAX_SCREENED_BYTES = 256 * 1024;
const MAX_SCREENED_MODULES = 256;
const MAX_MODULE_LENGTH = 214;

const SOURCE_EXTENSION = /(?<!\.d)\.(py|[cm]?[jt]s|[jt]sx)$/;
const LIBRARY_FOLDER = /(?:^|\/)(?:node_modules|site-packages|dist-packages)\//;
const EXTENSION_OF_LANGUAGE = new Map([
  ['python', 'py'],
  ['javascript', 'js'],
  ['typescript', 'ts'],
]);
/** No rule with a star denies these. The guest's fumehood_imports has the same list, and the reasons. */
const PYTHON_OWN_MODULES = ['__future__', '__main__', 'builtins', '_pytest'];
const PYTHON_FILE_NAME = /\b(\w{1,100})\.py\b/g;
const NEWLINE = 0x0a;

export interface ScreenedProgram extends Toolchain {
  /** If the request has `code`, its file comes first. */
  files: readonly InputFile[];
  /** This has the saved files that the program starts with. */
  tree: Tree | undefined;
}

interface Source {
  path: string;
  isCode: boolean;
  extension: string;
  text: string;
}

/** Returns the caller's source files, as far as the limit reaches. A file is cut only at the end of a line. */
function readSources({ files, code, language }: ScreenedProgram): Source[] {
  const sources: Source[] = [];
  let bytesLeft = MAX_SCREENED_BYTES;
  for (const [index, { path, content }] of files.entries()) {
    const isCode = code !== undefined && index === 0;
    const byLanguage = isCode ? EXTENSION_OF_LANGUAGE.get(language?.name ?? '') : undefined;
    const extension = SOURCE_EXTENSION.exec(path)?.[1] ?? byLanguage;
    if (!extension || LIBRARY_FOLDER.test(path)) continue;
    const length =
      content.length <= bytesLeft ? content.length : content.subarray(0, bytesLeft).lastIndexOf(NEWLINE) + 1;
    bytesLeft -= length;
    sources.push({ path, isCode, extension, text: content.toString('utf8', 0, length) });
  }
  return sources;
}

function findImports({ extension, text }: Source): Iterable<FoundImport> {
  if (extension === 'py') return findPythonImports(text);
  return findJavaScriptImports(text, { isTypeScript: extension.includes('t'), hasJsx: extension.endsWith('x') });
}

/** Any folder may be on the search path, and a program may write a module that it names before it imports it. */
function possibleOwnModules(files: readonly InputFile[], sources: readonly Source[]): Set<string> {
  const names = files.flatMap(({ path }) => (LIBRARY_FOLDER.test(path) ? [] : path.split('/')));
  const mentioned = sources.flatMap(({ text }) => Array.from(text.matchAll(PYTHON_FILE_NAME), ([name]) => name));
  return new Set([...PYTHON_OWN_MODULES, ...[...names, ...mentioned].map((name) => name.split('.', 1)[0] ?? '')]);
}

/** A snapshot or a template may bring modules of the caller's, and only the container can tell which. */
function hasUnseenFiles({ tree, template }: ScreenedProgram): boolean {
  return tree !== undefined || template.tree !== undefined || template.files.length > 0;
}

function describePlace({ path, isCode, text }: Source, offset: number): string {
  const line = text.slice(0, offset).split(/\r\n?|\n/).length;
  return isCode ? `code: line ${line}` : `files: line ${line} of ${quoteForMessage(path)}`;
}

/** Throws a `Problem` that names the first denied import. */
export function screenImports(program: ScreenedProgram, rules: ImportRules): void {
  const sources = readSources(program);
  const seen = new Set<string>();
  let ownModules: Set<string> | undefined;
  const mayBeOwn = (module: string): boolean => {
    ownModules ??= possibleOwnModules(program.files, sources);
    return hasUnseenFiles(program) || ownModules.has(module);
  };
  for (const source of sources) {
    for (const { module, offset } of findImports(source)) {
      if (seen.has(module) || module.length > MAX_MODULE_LENGTH) continue;
      if (seen.size === MAX_SCREENED_MODULES) return;
      seen.add(module);
      const pattern = rules.findDenial(module);
      if (pattern === undefined || (pattern.includes('*') && mayBeOwn(module))) continue;
      throw new Problem('policy_denied', `${describePlace(source, offset)} ${rules.describeDenial(module, pattern)}`);
    }
  }
}
