// `fumehood agent` as a user runs it: a process of its own, in a checkout, on pipes or on a terminal.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { type ApiDeployment, CLI, NODE_FLAGS, until } from './deployment.js';
import { GIT_ENV } from './repository.js';
import { kill } from './servers.js';

export const ON_A_TERMINAL = [
  'python3',
  '-c',
  'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))',
];

export interface AgentTarget {
  deployment: ApiDeployment;
  url: string;
  cwd: string;
  /** This program is given the command line to run. */
  wrapper?: string[];
  env?: Record<string, string>;
}

export class AgentProcess {
  readonly child: ChildProcessWithoutNullStreams;
  stdout = '';
  stderr = '';
  private readonly closed: Promise<unknown[]>;

  constructor({ deployment, url, cwd, wrapper = [], env }: AgentTarget, args: string[]) {
    const [program, ...rest] = [...wrapper, process.execPath, ...NODE_FLAGS, CLI, 'agent', ...args];
    this.child = spawn(program, rest, { cwd, env: { ...deployment.env, ...GIT_ENV, FUMEHOOD_URL: url, ...env } });
    this.closed = once(this.child, 'close');
    this.child.stdin.on('error', () => {});
    for (const name of ['stdout', 'stderr'] as const) {
      this.child[name].setEncoding('utf8').on('data', (text) => {
        this[name] += text;
      });
    }
    onTestFinished(() => kill(this.child));
  }

  /** Waits until either stream has matched, and returns the match. */
  printed(pattern: RegExp, timeoutMs?: number) {
    return until(
      String(pattern),
      () => {
        const match = pattern.exec(this.stdout) ?? pattern.exec(this.stderr);
        if (!match && this.child.stderr.readableEnded && this.child.stdout.readableEnded) {
          throw new Error(`It ended before it printed ${pattern}: ${this.stdout}${this.stderr}`);
        }
        return match;
      },
      () => this.stdout + this.stderr,
      timeoutMs,
    );
  }

  async ended() {
    const [code] = await this.closed;
    const patchFile = /(?:agent apply|as) (\/\S+\.patch)/.exec(this.stderr + this.stdout)?.[1];
    return { code, stdout: this.stdout, stderr: this.stderr, patchFile };
  }

  /** Ends its input, and waits for its end. */
  finish(input = '') {
    this.child.stdin.end(input);
    return this.ended();
  }
}
