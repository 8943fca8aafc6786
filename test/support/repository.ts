// Real git repositories in temporary folders.
import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { temporaryFolder } from './servers.js';

/** The developer's own settings must not change what a test sees. */
export const GIT_ENV = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_COUNT: '1',
  GIT_CONFIG_KEY_0: 'core.excludesFile',
  GIT_CONFIG_VALUE_0: '/dev/null',
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.invalid',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.invalid',
};

// The client under test runs git with this process's environment.
Object.assign(process.env, GIT_ENV);

export class Repository {
  constructor(readonly root = realpathSync(temporaryFolder())) {}

  /** Makes one with these files in its first commit. With none, it has no commit. */
  static with(files: Record<string, string | Buffer> = {}, ...initFlags: string[]) {
    const repository = new Repository();
    repository.git('init', '--quiet', '--initial-branch=main', ...initFlags);
    return Object.keys(files).length > 0 ? repository.write(files).commit() : repository;
  }

  path(name: string) {
    return join(this.root, name);
  }

  git(...args: string[]) {
    return this.run('git', ...args).toString();
  }

  sh(script: string) {
    return this.run('sh', '-ec', script).toString();
  }

  run(program: string, ...args: string[]) {
    return execFileSync(program, args, { cwd: this.root, stdio: 'pipe', maxBuffer: 2 ** 28 });
  }

  write(files: Record<string, string | Buffer>) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), content);
    }
    return this;
  }

  read(name: string) {
    return readFileSync(this.path(name), 'utf8');
  }

  commit(message = 'a commit') {
    this.git('add', '--all');
    this.git('commit', '--quiet', '--allow-empty', '--message', message);
    return this;
  }

  /** Returns the patch of what the script changes, and undoes the script. */
  patchOf(script: string) {
    this.sh(`${script}\ngit add --all`);
    const patch = this.run('git', 'diff-index', '--cached', '--find-renames', '--binary', '--full-index', 'HEAD');
    this.git('reset', '--quiet', '--hard');
    return patch;
  }

  /** Describes every file, link and folder, by its name in Latin-1. */
  contents({ withGitFolder = false } = {}) {
    const found: Record<string, string> = {};
    const visit = (folder: string) => {
      const absolute = (path: string) => Buffer.concat([Buffer.from(`${this.root}/`), Buffer.from(path, 'latin1')]);
      for (const name of readdirSync(absolute(folder), 'latin1')) {
        if (name === '.git' && !withGitFolder) continue;
        const path = folder + name;
        const stats = lstatSync(absolute(path));
        if (stats.isSymbolicLink()) found[path] = `link to ${readlinkSync(absolute(path), 'latin1')}`;
        else if (stats.isFile())
          found[path] = `${stats.mode & 0o100 ? 'x' : '-'} ${readFileSync(absolute(path), 'latin1')}`;
        else found[path] = 'folder';
        if (stats.isDirectory()) visit(`${path}/`);
      }
    };
    visit('');
    return found;
  }
}
