// Resolves a template's `files`, which are copied into the home folder of each of its containers.

import { readFileSync, statSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { MB } from '../contract/disk.js';
import { BUILD_DIR, WORK_DIR } from '../languages/language.js';
import { messageOf } from '../system/errors.js';
import { MAX_NAME_BYTES } from '../system/path-limits.js';
import type { ConfigIssues, ConfigPath } from './config-issues.js';
import type { TemplateEntry } from './file-schema.js';
import type { HomeFile } from './template.js';

/** These files are written into every container before its program starts, so anything larger belongs in the image. */
const MAX_TOTAL_BYTES = 4 * MB;
const MAX_FILES = 100;
/** An execution's home folder is /tmp, which also holds its working and build folders. */
const RESERVED_NAMES = [WORK_DIR, BUILD_DIR].map((folder) => posix.basename(folder));

function readSource(file: string, path: ConfigPath, issues: ConfigIssues): Buffer {
  try {
    const info = statSync(file);
    if (!info.isFile() || info.size > MAX_TOTAL_BYTES) {
      throw new Error(`it must be a file of ${MAX_TOTAL_BYTES} bytes at most.`);
    }
    return readFileSync(file);
  } catch (error) {
    issues.add([...path, 'source'], `cannot be read: ${messageOf(error)}`);
    return Buffer.alloc(0);
  }
}

function whyPathInvalid(path: string, existingPaths: readonly string[]): string | undefined {
  const names = path.split('/');
  if (names.some((name) => /^\.{0,2}$|\0/.test(name) || Buffer.byteLength(name) > MAX_NAME_BYTES)) {
    return 'must be the path of a file, relative to the home folder.';
  }
  if (RESERVED_NAMES.includes(names[0] ?? '')) return `must not be in ${names[0]}, which executions use.`;
  const conflict = existingPaths.find((other) => other.startsWith(`${path}/`) || path.startsWith(`${other}/`));
  return conflict ? `and ${conflict} can't both be files.` : undefined;
}

/** Returns the inherited files together with the entry's own, which replace any inherited file of the same path. */
export function resolveHomeFiles(
  template: string,
  entries: TemplateEntry['files'],
  inherited: readonly HomeFile[],
  configDir: string,
  issues: ConfigIssues,
): HomeFile[] {
  const files = new Map(inherited.map((file) => [file.path, file]));
  for (const [writtenPath, entry] of Object.entries(entries ?? {})) {
    const { content, source, executable } = entry;
    const configPath = ['templates', template, 'files', writtenPath];
    const path = posix.normalize(writtenPath.replace(/^~\//, ''));
    const pathError = whyPathInvalid(path, [...files.keys()]);
    if (pathError) issues.add(configPath, pathError);
    if ((content == null) === (source == null)) issues.add(configPath, 'needs one of content and source.');
    const bytes = source ? readSource(resolve(configDir, source), configPath, issues) : Buffer.from(content ?? '');
    if (!pathError) files.set(path, { path, content: bytes, mode: executable ? 0o755 : 0o644 });
    const totalBytes = [...files.values()].reduce((sum, file) => sum + file.content.length, 0);
    if (files.size > MAX_FILES || totalBytes > MAX_TOTAL_BYTES) {
      issues.add(configPath, `is past the ${MAX_FILES} files or ${MAX_TOTAL_BYTES} bytes that a template may carry.`);
      // Returning no files keeps the templates that build on this one from reporting the same issue again.
      return [];
    }
  }
  return [...files.values()];
}
