// The baselines that the service is measured against: a bare interpreter, `docker run` and `docker exec`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { builtImages } from '../support/deployment.js';
import { docker } from '../support/docker.js';
import { type Timed, timed } from './figures.js';

/**
 * A template's own interpreter with no isolation: a child of a shell that is already running, with no limits and
 * no seccomp. The shell times it from fork to exit. Its container only supplies the image's files.
 */
export class BareShell {
  private readonly shell;
  private readonly lines;

  constructor(template: string) {
    const options = [
      '--rm',
      '--interactive',
      '--network=none',
      '--security-opt=seccomp=unconfined',
      '--log-driver=none',
      '--workdir=/work',
    ];
    this.shell = spawn('docker', ['run', ...options, builtImages().templates[template].digest, 'bash'], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    this.lines = createInterface({ input: this.shell.stdout })[Symbol.asyncIterator]();
  }

  async write(path: string, content: string) {
    await this.run(`base64 -d >${path} <<<${Buffer.from(content).toString('base64')}`);
  }

  async run(script: string): Promise<Timed> {
    // Output goes to a file, so that carrying it here is not part of the time.
    this.shell.stdin.write(
      `start=$EPOCHREALTIME; { ${script}; } >/dev/shm/out; echo $start $EPOCHREALTIME $(base64 -w0 /dev/shm/out)\n`,
    );
    const [start, end, output = ''] = (await this.lines.next()).value.split(' ');
    return { ms: (Number(end) - Number(start)) * 1000, output: Buffer.from(output, 'base64').toString() };
  }

  async close() {
    this.shell.stdin.end();
    await once(this.shell, 'close');
  }
}

export async function withBareShell<T>(
  template: string,
  files: Record<string, string>,
  use: (bare: BareShell) => Promise<T>,
) {
  const bare = new BareShell(template);
  try {
    for (const [path, content] of Object.entries(files)) await bare.write(path, content);
    return await use(bare);
  } finally {
    await bare.close();
  }
}

const HARDENING = `--rm --network=none --user=65534:65534 --cap-drop=ALL --security-opt=no-new-privileges --read-only
  --tmpfs=/tmp:exec,size=64m --memory=256m --memory-swap=256m --cpus=1 --pids-limit=64 --log-driver=none`.split(/\s+/);

/** The usual way to do it without a service: a hardened `docker run` for each program. */
export function dockerRunOf(template: string, ...argv: string[]) {
  return timed(async () => `${await docker('run', ...HARDENING, builtImages().templates[template].digest, ...argv)}\n`);
}

export function dockerRun(code: string) {
  return dockerRunOf('python', 'python3', '-c', code);
}

/** The usual way to keep state: one such container, and a `docker exec` for each command. */
export async function withDockerExec<T>(
  template: string,
  use: (exec: (...argv: string[]) => Promise<Timed>) => Promise<T>,
) {
  const id = await docker('run', '--detach', ...HARDENING, builtImages().templates[template].digest, 'sleep', '3600');
  try {
    return await use((...argv) => timed(async () => `${await docker('exec', id, ...argv)}\n`));
  } finally {
    await docker('rm', '--force', id);
  }
}
