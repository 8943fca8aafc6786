// Finds the files of a COPY step in the build's folder, and packs them as they are to lie in its target.
import { createHash } from 'node:crypto';
import { createReadStream, type Stats } from 'node:fs';
import { lstat, readdir, readFile, readlink, realpath } from 'node:fs/promises';
import { join, posix, relative, sep } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import dockerignore from '@balena/dockerignore';
import picomatch from 'picomatch';
import { pack } from 'tar-stream';
import { exactTarMode } from '../../../core/archives/tar-mode.js';
import type { BuildStep } from '../../../core/contract/builds.js';
import { MB } from '../../../core/contract/disk.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { OperatorError } from '../../../core/system/errors.js';
import { readIfPresent } from '../../../core/system/shared-files.js';
import type { CopyStep } from './definition.js';

const MAX_ENTRIES = 100_000;
/** The archive is made in memory. */
const MAX_BYTES = 1024 * MB;
/** The server would take a name with one of these for a glob. */
const GLOB_CHARACTER = /[*?[{]/;

interface LocalEntry {
  /** This is relative to the build's folder. */
  path: string;
  info: Stats;
}

interface Match extends LocalEntry {
  /** If the source named a link, this is the link's name, while `path` is where it leads. */
  name: string;
}

export interface Upload {
  step: BuildStep & { filesHash: string };
  pack(): Promise<Buffer>;
}

export class BuildFolder {
  private constructor(
    private readonly root: string,
    private readonly isIgnored: (path: string) => boolean,
    private readonly hasExceptions: boolean,
  ) {}

  static async open(root: string): Promise<BuildFolder> {
    const rules = ((await readIfPresent(join(root, '.dockerignore'))) ?? '').replace(/^\uFEFF/, '');
    const matcher = dockerignore.default({ ignorecase: false }).add(rules);
    return new BuildFolder(root, (path) => path !== '.' && matcher.ignores(path), /^\s*!/m.test(rules));
  }

  async prepare({ sources, target, mode }: CopyStep): Promise<Upload> {
    const matches: Match[] = [];
    for (const source of sources) matches.push(...(await this.match(source)));
    // The key is an entry's name in the archive.
    const entries = new Map<string, LocalEntry>();
    for (const match of matches) {
      if (!match.info.isDirectory()) entries.set(match.name, match);
      else
        for await (const entry of this.walk(match.path))
          this.add(entries, posix.relative(match.path, entry.path), entry);
    }
    const bytes = [...entries.values()].reduce((sum, { info }) => sum + (info.isFile() ? info.size : 0), 0);
    if (bytes > MAX_BYTES) throw tooLarge();
    const [name = ''] = entries.keys();
    const isLoneFile = matches.length === 1 && !matches[0]?.info.isDirectory() && !GLOB_CHARACTER.test(name);
    return {
      step: { type: 'COPY', args: [isLoneFile ? name : '.', target, '', mode], filesHash: await this.hashOf(entries) },
      pack: () => this.pack(entries),
    };
  }

  private add(entries: Map<string, LocalEntry>, name: string, entry: LocalEntry): void {
    if (entries.set(name, entry).size > MAX_ENTRIES) throw tooLarge();
  }

  /** As in a Dockerfile, each part of the path is matched on its own, and a leading slash stands for the folder. */
  private async match(source: string): Promise<Match[]> {
    const parts = posix
      .normalize(source)
      .split('/')
      .filter((part) => part !== '' && part !== '.');
    if (parts.includes('..')) throw new OperatorError(`${quoteForMessage(source)} is outside the build's folder.`);
    let found: Match[] = [{ name: '.', path: '.', info: await lstat(join(this.root, '/')) }];
    for (const part of parts) {
      const matches = picomatch(part, { dot: true, noext: true, nobrace: true, nonegate: true });
      const inside = await Promise.all(
        found.filter(({ info }) => info.isDirectory()).map(({ path }) => this.list(path)),
      );
      const named = inside.flat().filter(({ path }) => matches(posix.basename(path)));
      found = await Promise.all(named.map((entry) => this.followLink(entry)));
    }
    found = found.filter(({ path, info }) => !this.isIgnored(path) || (info.isDirectory() && this.hasExceptions));
    if (found.length > 0) return found;
    throw new OperatorError(`${quoteForMessage(source)} is not in ${this.root}, or .dockerignore leaves it out.`);
  }

  /**
   * Docker follows a link that a source names, though not those that it finds in a folder. One that leads to nothing, or
   * out of the build's folder, stays a link.
   */
  private async followLink(entry: LocalEntry): Promise<Match> {
    const unchanged = { ...entry, name: posix.basename(entry.path) };
    if (!entry.info.isSymbolicLink() || this.isIgnored(entry.path)) return unchanged;
    const target = await realpath(join(this.root, entry.path)).catch(() => undefined);
    if (!target) return unchanged;
    const parts = relative(await realpath(this.root), target).split(sep);
    return parts[0] === '..' ? unchanged : { ...unchanged, path: parts.join('/') || '.', info: await lstat(target) };
  }

  private async list(folder: string): Promise<LocalEntry[]> {
    const paths = (await readdir(join(this.root, folder))).sort().map((name) => posix.join(folder, name));
    return Promise.all(paths.map(async (path) => ({ path, info: await lstat(join(this.root, path)) })));
  }

  /** An ignored folder is still entered if a rule might bring back something in it. Sockets and pipes are left out. */
  private async *walk(folder: string): AsyncGenerator<LocalEntry> {
    for (const entry of await this.list(folder)) {
      const { path, info } = entry;
      const isIgnored = this.isIgnored(path);
      if (!isIgnored && (info.isFile() || info.isDirectory() || info.isSymbolicLink())) yield entry;
      if (info.isDirectory() && (!isIgnored || this.hasExceptions)) yield* this.walk(path);
    }
  }

  /** Times are left out, so that a fresh checkout finds its steps in the cache. */
  private async hashOf(entries: ReadonlyMap<string, LocalEntry>): Promise<string> {
    const hash = createHash('sha256');
    for (const [name, { path, info }] of entries) {
      const target = info.isSymbolicLink() ? await readlink(join(this.root, path)) : '';
      hash.update(JSON.stringify([name, info.mode, info.isFile() ? info.size : 0, target]));
      if (info.isFile()) for await (const chunk of createReadStream(join(this.root, path))) hash.update(chunk);
    }
    return hash.digest('hex');
  }

  private async pack(entries: ReadonlyMap<string, LocalEntry>): Promise<Buffer> {
    const archive = pack();
    for (const [name, { path, info }] of entries) {
      const header = { name, mode: exactTarMode(info.mode & 0o777), mtime: info.mtime };
      if (info.isFile()) archive.entry(header, await readFile(join(this.root, path)));
      else if (info.isDirectory()) archive.entry({ ...header, type: 'directory' });
      else archive.entry({ ...header, type: 'symlink', linkname: await readlink(join(this.root, path)) });
    }
    archive.finalize();
    return buffer(Readable.from(archive).pipe(createGzip()));
  }
}

function tooLarge(): OperatorError {
  return new OperatorError(
    `A COPY may take ${MAX_ENTRIES} files and ${MAX_BYTES / MB} MiB at most. Leave some out in .dockerignore.`,
  );
}
