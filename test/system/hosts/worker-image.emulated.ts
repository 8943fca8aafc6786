// Runs the worker image under Docker with cgroup v2 and AppArmor, which the test cluster's node may lack.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { parse } from 'yaml';
import { docker } from '../../support/docker.js';
import { inMachine, machineDocker, machineDockerHost } from '../../support/machine.js';

const SLOW_MS = 1_200_000;
const IMAGE = 'localhost/fumehood/worker:small';
/** The link to the machine is slow, and the proof needs no template. */
const EXPORT = `for name in python node bash base; do : >/images/$name/layer.tar.gz; done
tar --create --one-file-system --exclude={'*.a','*.map','*.d.ts',include,lib/node_modules,share/doc} /`;

vi.setConfig({ testTimeout: SLOW_MS, hookTimeout: SLOW_MS });

const service = parse(readFileSync('docker-compose.yml', 'utf8'), { merge: true }).services['worker-bubblewrap'];
const FLAGS = [
  '--network=none --read-only --tmpfs=/tmp --volume=/data --memory=1g --cap-drop=ALL',
  ...service.cap_add.map((name: string) => `--cap-add=${name}`),
  ...service.security_opt.map((option: string) => `--security-opt=${option.replace(':', '=')}`),
].join(' ');

beforeAll(async () => {
  const source = process.env.TEST_WORKER_IMAGE ?? '';
  const variables: string[] = JSON.parse(await docker('inspect', '--format', '{{json .Config.Env}}', source));
  const changes = variables.flatMap((variable) => ['--change', `ENV ${variable}`]);
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is Bash
  const copy = 'docker run --rm --network none --entrypoint bash "$0" -c "$1" | docker --host "$2" import "${@:3}"';
  await promisify(execFile)('bash', ['-c', copy, source, EXPORT, machineDockerHost(), ...changes, '-', IMAGE]);
});
afterAll(() => machineDocker('rm', '--force', '--volumes', 'worker'));

function outputOf(line: string) {
  return inMachine('root', `${line} 2>&1 || true`, SLOW_MS);
}

it("proves its isolation with Compose's privileges, also in a command that is started later", async () => {
  await inMachine('root', `docker run --detach --name worker ${FLAGS} ${IMAGE} sleep infinity`);
  await outputOf('docker exec worker fumehood images build bash');
  for (let turn = 0; turn < 2; turn++) {
    const report = await outputOf('docker exec worker fumehood doctor');
    expect(report).toMatch(/^ok +engine +bubblewrap .* 1024 MiB/m);
    expect(report).toMatch(/^ok +bubblewrap: allowances/m);
    expect(report).not.toMatch(/^FAIL +(engine|runtime|bubblewrap)/m);
  }
  expect(await outputOf('docker exec worker cat /proc/self/cgroup')).toBe('0::/fumehood.worker');
  expect(await outputOf('docker exec worker stat --format %u /sys/fs/cgroup/memory.max')).toBe('0');
});

it("refuses to start under Docker's AppArmor profile, and says why", async () => {
  const flags = FLAGS.replace('--security-opt=apparmor=unconfined', '');
  expect(await outputOf(`docker run --rm ${flags} ${IMAGE} fumehood worker`)).toContain(
    'Run it with no AppArmor profile',
  );
});
