// Real kernels for the tests, in one hardened container for each test file.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll } from 'vitest';
import type { StartKernel } from '../../../src/sandbox/contexts/kernel-process.js';
import { docker } from '../../support/docker.js';

const HARDENING = `--read-only --user=65534:65534 --cap-drop=ALL --security-opt=no-new-privileges --network=none
  --memory=512m --memory-swap=512m --pids-limit=256 --log-driver=none --tmpfs=/tmp:exec,size=64m,mode=1777
  --tmpfs=/home/user:exec,size=64m,uid=65534,gid=65534 --env=HOME=/home/user --env=LANG=C.UTF-8`.split(/\s+/);

/** One answer for each question, in order. It is PID 1, so it also reaps orphans. */
const CONTROL = `while read -r verb name; do
  if [ "$verb" = oom ]; then cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control | sed -n 's/^oom_kill //p'
  else read -r pid <"/tmp/.pid-$name"; kill -s "$verb" -- "-$pid"; echo; fi
done 2>/dev/null`;

/** The inner shell leads the session. The outer one turns a death by signal into a status, as Docker would. */
const LEADER = `exec 3>&2 2>/dev/null; setsid sh -c 'echo $$ >"/tmp/.pid-$0"; exec "$@" 2>&3 3>&-' "$@"; exit $?`;

export function useKernels(): StartKernel {
  const container = `fumehood-kernels-${crypto.randomUUID()}`;
  let ask: (question: string) => Promise<string>;
  let started = 0;

  beforeAll(async () => {
    const image = process.env.FUMEHOOD_TEST_KERNEL_IMAGE;
    if (!image) throw new Error('Set FUMEHOOD_TEST_KERNEL_IMAGE to a build of deploy/images/code-interpreter-v1.');
    const drivers = `--volume=${resolve('src/guest/drivers')}:/.fumehood/drivers:ro`;
    const control = spawn('docker', [
      'run',
      '-i',
      `--name=${container}`,
      ...HARDENING,
      drivers,
      image,
      'bash',
      '-c',
      CONTROL,
    ]);
    control.stdin.on('error', () => {});
    const answers = createInterface(control.stdout)[Symbol.asyncIterator]();
    ask = async (question) => {
      control.stdin.write(`${question}\n`);
      return (await answers.next()).value;
    };
    if ((await ask('oom')) === undefined) throw new Error(`No container: ${control.stderr.read()}`);
  });
  afterAll(() => docker('rm', '--force', container));

  return async ({ argv, env, cwd }) => {
    const name = String(++started);
    const oomKillsBefore = Number(await ask('oom'));
    const options = [`--workdir=${cwd}`, ...Object.entries(env).map(([key, value]) => `--env=${key}=${value}`)];
    const client = spawn('docker', ['exec', '-i', ...options, container, 'bash', '-c', LEADER, 'bash', name, ...argv]);
    return {
      stdin: client.stdin,
      stdout: client.stdout,
      stderr: client.stderr,
      signal: (signal) => void ask(`${signal} ${name}`),
      exited: once(client, 'exit').then(async ([status]) => {
        const signal = Object.entries(constants.signals).find(([, number]) => number === status - 128)?.[0] ?? null;
        const oomKills = Number(await ask('oom')) - oomKillsBefore;
        return { exitCode: signal ? null : status, signal, oomKills, startError: null };
      }),
    };
  };
}
