// These tests run the shipped systemd unit on cgroup v2, as a user who is not root. Only the worker runs in the
// emulated machine.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { Sandbox } from 'e2b';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { packageFile } from '../../../src/core/system/package-files.js';
import { type Client, hintCodes } from '../../support/client.js';
import { Deployment, type Service } from '../../support/deployment.js';
import { connectionTo, SMALL, stdoutOf } from '../../support/e2b.js';
import { copyToMachine, inMachine, tunnelToMachine } from '../../support/machine.js';
import { freePort } from '../../support/servers.js';
import { useS3Server } from '../../support/storage.js';

/** An emulated processor is slow. */
const timeoutMs = 120_000;
const SLOW_MS = 1_200_000;
const SLOW_POLL = { timeout: SLOW_MS, interval: 2000 };
const UNIT = 'fumehood-worker';
const CONTAINERS = `/sys/fs/cgroup/system.slice/${UNIT}.service/fumehood.containers`;
const BASES = ['FUMEHOOD_DEBIAN_IMAGE', 'FUMEHOOD_NODE_IMAGE'].map((name) => `${name}=${process.env[name] ?? ''}`);
const FUMEHOOD = `env FUMEHOOD_ENGINE=bubblewrap ${BASES.join(' ')} node /opt/fumehood/dist/cli/main.js`;
const CONFIG = `pool: { min: 1, max: 1 }\n${SMALL}`;

vi.setConfig({ testTimeout: SLOW_MS, hookTimeout: 2 * SLOW_MS });

const s3 = useS3Server();
let deployment: Deployment;
let api: Service;
let client: Client;
let closeTunnel: (() => void) | undefined;

/** Lists the files that `npm ci --omit=dev` and a build leave in a checkout. */
function installedFiles() {
  const root = dirname(packageFile('package.json'));
  const listed = execFileSync('npm', ['ls', '--omit=dev', '--all', '--parseable'], { cwd: root, encoding: 'utf8' });
  const modules = listed.trim().split('\n').slice(1);
  return ['package.json', 'dist', 'deploy', 'src/guest', ...modules.map((path) => relative(root, path))];
}

beforeAll(async () => {
  const storage = { ...s3.env, FUMEHOOD_STORAGE_URL: s3.url('emulated') };
  deployment = new Deployment({ config: CONFIG, env: { FUMEHOOD_ENGINE: 'docker', ...storage } });
  api = await deployment.start('api');
  client = deployment.client(api);
  const saved = await deployment.cli(['images', 'save', join(deployment.dir, 'images.tar'), 'bash', 'python']);
  expect(saved.code, saved.stderr).toBe(0);

  const redisSetting = (name: string) => readFileSync(join(deployment.dir, 'redis', name), 'utf8').trim();
  const redisPort = redisSetting('port');
  const password = redisSetting('password');
  const workerPort = await freePort();
  closeTunnel = tunnelToMachine({ inwards: workerPort, outwards: [Number(redisPort), s3.port] });
  const settings = [
    `REDIS_URL=redis://:${password}@127.0.0.1:${redisPort}`,
    ...Object.entries(storage).map(([name, value]) => `${name}=${value}`),
    `FUMEHOOD_WORKER_PORT=${workerPort}`,
    'FUMEHOOD_CONFIG=/etc/fumehood/fumehood.yaml',
  ];
  deployment.write('worker.env', [...settings, ...BASES, ''].join('\n'));

  await copyToMachine(packageFile(''), installedFiles(), '/opt/fumehood');
  await copyToMachine(deployment.dir, ['worker.env', 'fumehood.yaml', 'images.tar'], '/etc/fumehood');
  // These steps follow docs/bubblewrap.md.
  await inMachine(
    'root',
    `set -e
    id fumehood || useradd --system --home-dir /var/lib/fumehood fumehood
    install -d -o fumehood -g fumehood -m 700 /var/lib/fumehood
    runuser -u fumehood -- env FUMEHOOD_DATA_DIR=/var/lib/fumehood ${FUMEHOOD} images load /etc/fumehood/images.tar
    cp /opt/fumehood/deploy/systemd/${UNIT}.service /etc/systemd/system/
    systemctl daemon-reload && systemctl restart ${UNIT}`,
    SLOW_MS,
  );
  await vi.waitUntil(async () => (await client.fetch('/readyz')).ok, SLOW_POLL);
});

afterAll(async () => {
  console.warn(
    await inMachine('root', `systemctl stop ${UNIT}; journalctl -u ${UNIT} -o cat | grep -v '"level":"info"'`),
  );
  closeTunnel?.();
  await deployment?.close();
});

function bash(code: string, limits: object = {}) {
  return client.bash(code, { limits: { timeoutMs, ...limits } });
}

/** Runs a shell line in the machine, and returns its output and its exit status, whether or not it fails. */
function outputAs(user: 'root' | 'tester', line: string) {
  return inMachine(user, `${line} 2>&1; echo "exit $?"`, SLOW_MS);
}

describe('a program', () => {
  it("runs in a cgroup below the unit's, as the unit's user, and cannot write its limits", async () => {
    const code = 'id -u; cat /proc/self/cgroup; echo max >/sys/fs/cgroup/pids.max; echo 0 >/sys/fs/cgroup/cgroup.procs';
    expect(await bash(code)).toMatchObject({
      stdout: '65534\n0::/\n',
      stderr: expect.stringMatching(/^(.*Read-only file system\n){2}$/),
      isolation: { engine: 'bubblewrap', runtime: 'bubblewrap' },
    });
    const owners = `cat ${CONTAINERS}/*/cgroup.procs | xargs -I{} awk '/^Uid/ { print $2 }' /proc/{}/status | sort -u | xargs id -nu`;
    await expect.poll(() => inMachine('root', owners), SLOW_POLL).toBe('fumehood');
  });

  it('is out_of_memory over its limit, though the host has swap, and the unit lives on', async () => {
    const execution = await bash('head -c 80M /dev/zero | tail -c 80M >/dev/null', { memoryMb: 64, diskMb: 8 });
    expect(execution).toMatchObject({ status: 'out_of_memory', oomKilled: true });
    expect(await inMachine('root', `systemctl show ${UNIT} --value -p NRestarts`)).toBe('0');
  });

  it('finds the disk full with too many files', async () => {
    const code = 'for ((n = 0; ; n++)); do : >"$n" || exit; done';
    expect(hintCodes(await bash(code, { memoryMb: 16, diskMb: 2 }))).toEqual(['disk_full']);
  });

  it('is not out_of_memory for a SIGKILL of its own', async () => {
    expect(await bash('kill -9 $$')).toMatchObject({ status: 'failed', signal: 'SIGKILL', oomKilled: false });
  });

  it('gets exactly its number of processes, and a hint', async () => {
    const code = `exec perl -e '$n = 1; while (defined($pid = fork)) { sleep 600 unless $pid; last if ++$n > 99 } print $n; exit 1'`;
    const execution = await bash(code, { pids: 20 });
    expect([execution.stdout, hintCodes(execution)]).toEqual(['20', ['pids_limit']]);
  });

  it('is given a warm container that is resized, also after systemd reloads', async () => {
    await inMachine('root', 'systemctl daemon-reload && systemd-run --quiet --scope true');
    const limits = { memoryMb: 128, pids: 10, cpus: 0.25 };
    const look = () => bash('cd /sys/fs/cgroup; cat memory.max memory.swap.max pids.max cpu.max', limits);
    await expect.poll(look, SLOW_POLL).toMatchObject({ warm: true, stdout: `${128 << 20}\n0\n11\n25000 100000\n` });
  });
});

it('runs Python in forks, each in a cgroup of its own', async () => {
  const code = 'print(hash("a"), open("/proc/self/cgroup").read(), open("/sys/fs/cgroup/cgroup.procs").read().split())';
  const run = async () => (await client.python(code, { limits: { timeoutMs }, queueTimeoutMs: SLOW_MS })).stdout;
  // Only the forks of one server have the same hash seed.
  const sharedOutput = async () => {
    const outputs = await Promise.all(Array.from({ length: 6 }, run));
    return outputs.find((output, index) => outputs.indexOf(output) !== index);
  };
  await expect.poll(sharedOutput, SLOW_POLL).toMatch(/^-?\d+ 0::\/\n \['1', '3'\]\n$/);
});

it('freezes a sandbox, thaws it, and removes one that is frozen', async () => {
  const connection = { ...connectionTo(deployment, api), requestTimeoutMs: timeoutMs };
  const frozen = () => inMachine('root', `cat ${CONTAINERS}/*/cgroup.events | grep -c 'frozen 1' || true`);
  const sandbox = await Sandbox.create('bash', connection);
  await stdoutOf(sandbox, 'echo kept >file');
  await sandbox.pause();
  expect(await frozen()).toBe('1');
  await sandbox.connect();
  expect(await stdoutOf(sandbox, 'cat file')).toBe('kept\n');
  await sandbox.pause();
  await sandbox.kill();
  await expect.poll(frozen, SLOW_POLL).toBe('0');
});

it("reaps a dead worker's cgroup, with what is in it", async () => {
  const left = `${CONTAINERS}/fumehood.$(cat /var/lib/fumehood/deployment-id).wk_dead.0`;
  await inMachine('root', `runuser -u fumehood mkdir ${left}; sleep 600 &>/dev/null & echo $! >${left}/cgroup.procs`);
  await expect.poll(() => inMachine('root', `ls ${CONTAINERS}`), SLOW_POLL).not.toContain('wk_dead');
});

it('lets a running program finish when the unit stops', async () => {
  const id = await client.begin({ language: 'bash', code: 'echo up; sleep 15; echo done', limits: { timeoutMs } });
  expect(await inMachine('root', `systemctl stop ${UNIT}; systemctl show ${UNIT} --value -p Result`)).toBe('success');
  expect(await client.ended(id)).toMatchObject({ status: 'succeeded', stdout: 'up\ndone\n', attempts: 1 });
});

describe('from a login', () => {
  it('a worker refuses to start, since its cgroup is not delegated, and the remedy works', async () => {
    expect(await outputAs('tester', `${FUMEHOOD} worker`)).toMatch(
      /is not delegated to this user.*systemd-run --user --scope -p Delegate=yes.*\nexit 1$/,
    );
    expect(await outputAs('tester', `systemd-run --user --scope -p Delegate=yes ${FUMEHOOD} doctor`)).toMatch(
      /^ok +engine +bubblewrap/m,
    );
  });

  it('doctor says so when user namespaces are forbidden', async () => {
    await inMachine('root', 'echo 0 >/proc/sys/kernel/unprivileged_userns_clone');
    onTestFinished(async () => void (await inMachine('root', 'echo 1 >/proc/sys/kernel/unprivileged_userns_clone')));
    expect(await outputAs('tester', `${FUMEHOOD} doctor`)).toMatch(
      /^FAIL +engine +User namespaces are forbidden.*Remedy: Run: sysctl -w kernel.unprivileged_userns_clone=1/m,
    );
  });

  it("root's containers pass the proof too", async () => {
    // The images are copied, to save unpacking them again, because a worker trusts only a cache that its user owns.
    const copy =
      'cp -a --no-preserve=ownership /var/lib/fumehood /var/cache/ && chmod 755 /var/cache/fumehood /var/cache/fumehood/rootfs{,/v1}';
    await inMachine('root', copy, SLOW_MS);
    const report = await outputAs(
      'root',
      `FUMEHOOD_DATA_DIR=/var/cache/fumehood systemd-run --scope -p Delegate=yes ${FUMEHOOD} doctor`,
    );
    expect(report).toMatch(/^ok +template bash/m);
    expect(report).not.toMatch(/^FAIL +bubblewrap/m);
  });
});
