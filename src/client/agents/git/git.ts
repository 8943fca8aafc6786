// Runs the user's own git. Paths pass as bytes, because a file's name need not be UTF-8.
import { spawn } from 'node:child_process';
import { codeOf } from '../../../core/system/errors.js';
import { FumehoodError } from '../../errors.js';

const MAX_OUTPUT_BYTES = 512 * 1024 * 1024;
const MAX_STDERR_CHARACTERS = 2000;
/** A hook that runs us has these set, and they would point git at another repository than the folder's. */
const REPOSITORY_VARIABLE = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX|\w+_PATHSPECS)$/;
const NUL = Buffer.from([0]);

export class GitError extends FumehoodError {
  override name = 'GitError';

  constructor(
    subcommand: string | undefined,
    readonly exitCode: number | null,
    readonly stderr: string,
  ) {
    super(`git ${subcommand} failed: ${stderr || 'it gave no reason.'}`);
  }
}

export interface GitOptions {
  env?: Record<string, string>;
  /** These settings override the user's, as `NAME=VALUE`. */
  config?: readonly string[];
  signal?: AbortSignal | undefined;
}

export class Git {
  constructor(
    readonly folder: string,
    private readonly options: GitOptions = {},
  ) {}

  /** Yields stdout as it comes, and throws a `GitError` at its end if git failed. */
  async *stream(args: readonly string[], input: Uint8Array | string = ''): AsyncGenerator<Buffer> {
    const { env, config = [], signal } = this.options;
    signal?.throwIfAborted();
    const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLE.test(name));
    const child = spawn('git', ['-C', this.folder, ...config.flatMap((setting) => ['-c', setting]), ...args], {
      env: {
        ...Object.fromEntries(inherited),
        GIT_OPTIONAL_LOCKS: '0',
        GIT_TERMINAL_PROMPT: '0',
        LANGUAGE: 'en',
        ...env,
      },
      signal,
      detached: true, // Without this, a Ctrl-C would end git halfway through applying a patch.
    });
    let startError: unknown;
    let stderr = '';
    const closed = new Promise<number | null>((resolve) => child.once('close', resolve));
    child.on('error', (error) => {
      startError = error;
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-MAX_STDERR_CHARACTERS);
    });
    // If git stops reading, its exit code tells why.
    child.stdin.on('error', () => {}).end(input);
    try {
      yield* child.stdout;
      const exitCode = await closed;
      signal?.throwIfAborted();
      if (codeOf(startError) === 'ENOENT') throw new FumehoodError('There is no git on the PATH. Install it.');
      if (exitCode !== 0) throw new GitError(args[0], exitCode, stderr.trim().replaceAll('\n', ' '));
    } finally {
      child.kill();
    }
  }

  async bytes(args: readonly string[], input?: Uint8Array | string): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of this.stream(args, input)) {
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) throw new FumehoodError(`git ${args[0]} printed over ${MAX_OUTPUT_BYTES} bytes.`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  /** Returns stdout without its last line break. */
  async text(args: readonly string[]): Promise<string> {
    return (await this.bytes(args)).toString().replace(/\n$/, '');
  }

  /** For a query that answers "there is none" by exiting with 1. */
  optionalText(args: readonly string[]): Promise<string | undefined> {
    return this.text(args).catch(ignoreExitCodeOne);
  }

  /** For a command with `-z`. It is sent `inputs` in that same form. */
  async records(args: readonly string[], inputs: readonly Buffer[] = []): Promise<Buffer[]> {
    const output = await this.bytes(args, Buffer.concat(inputs.flatMap((input) => [input, NUL])));
    const records: Buffer[] = [];
    for (let start = 0, end = output.indexOf(0); end >= 0; start = end + 1, end = output.indexOf(0, start)) {
      records.push(output.subarray(start, end));
    }
    return records;
  }
}

export function ignoreExitCodeOne(error: unknown): undefined {
  if (error instanceof GitError && error.exitCode === 1) return undefined;
  throw error;
}
