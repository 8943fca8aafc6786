import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { bootContainer } from '../../../../src/worker/engines/boot.js';
import { confinementArguments, type ViewSources } from '../../../../src/worker/engines/bubblewrap/arguments.js';
import { sharedHostUser } from '../../../../src/worker/engines/bubblewrap/host-user.js';
import { builtImages } from '../../../support/deployment.js';
import { cgroupsOf, ENGINES, processesOf } from '../../../support/engines.js';
import { outputOf, SMALL } from '../containers.js';

async function openEngine() {
  const deployment = randomBytes(8).toString('hex');
  const engine = ENGINES.bubblewrap.open(deployment);
  onTestFinished(() => engine.close());
  const [launcher] = await engine.prepare(builtImages().guest.digest);
  const spec = { image: builtImages().templates.bash.digest, ...SMALL };
  const start = async (size: object = {}) => {
    const booted = await bootContainer(launcher, { ...spec, ...size });
    onTestFinished(() => booted.container.destroy());
    const [guestPid] = processesOf(booted.container.id);
    const monitorPid = parentOf(guestPid);
    return { ...booted, guestPid, monitorPid, spawnerPid: parentOf(monitorPid) };
  };
  return { deployment, engine, start, request: () => launcher.start(spec) };
}

function parentOf(pid: string) {
  return /^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? '';
}

it("makes an image's containers from one process, and leaves a guest no way into the host's files", async () => {
  const { start } = await openEngine();
  const [one, other] = await Promise.all([start(), start({ folders: ['/workspace'] })]);
  expect(one.spawnerPid).toBe(other.spawnerPid);
  for (const { guestPid } of [one, other]) {
    const targets = readdirSync(`/proc/${guestPid}/fd`).map((fd) => readlinkSync(`/proc/${guestPid}/fd/${fd}`));
    expect(targets.map((target) => target.replace(/:\[\d+\]/, ''))).toEqual([
      'socket',
      'socket',
      'pipe',
      'anon_inode:[signalfd]',
    ]);
    expect(readdirSync(`/proc/${guestPid}/cwd/..`)).toContain('.fumehood');
    const cgroupMounts = readFileSync(`/proc/${guestPid}/mountinfo`, 'utf8').match(/^.* - cgroup2? .*$/gm);
    expect(cgroupMounts?.filter((line) => !/ \/sys\/fs\/cgroup\S* ro,/.test(line))).toEqual([]);
  }
});

it('ends its containers when it is killed, says so, and is replaced', async () => {
  const { deployment, start } = await openEngine();
  const doomed = await start();
  process.kill(Number(doomed.spawnerPid), 'SIGKILL');
  await doomed.guest.whenLost;
  expect(await doomed.container.diagnose()).toMatchObject({ oomKilled: false, engineFault: expect.any(String) });
  await doomed.container.destroy();
  expect(cgroupsOf(deployment)).toEqual([]);
  expect(await outputOf((await start()).guest, 'echo', 'again')).toBe('again\n');
});

it('is replaced when it is killed while a container is frozen', async () => {
  const { deployment, start, request } = await openEngine();
  const frozen = await start();
  await frozen.container.freeze(true);
  // A stopped spawner accepts nothing, so this request is reset at the very moment that the spawner's socket closes.
  process.kill(Number(frozen.spawnerPid), 'SIGSTOP');
  await expect.poll(() => readFileSync(`/proc/${frozen.spawnerPid}/status`, 'utf8')).toMatch(/^State:\s+T/m);
  const unaccepted = await request();
  const reset = once(unaccepted.stream.resume(), 'error');
  process.kill(Number(frozen.spawnerPid), 'SIGKILL');
  await reset;

  const next = await start();
  expect(await outputOf(next.guest, 'echo', 'again')).toBe('again\n');
  await Promise.all([frozen.container.destroy(), unaccepted.destroy(), next.container.destroy()]);
  expect(cgroupsOf(deployment)).toEqual([]);
});

it('removes a container whose monitor was killed', async () => {
  const { deployment, start } = await openEngine();
  const { container, monitorPid } = await start();
  await container.freeze(true);
  process.kill(Number(monitorPid), 'SIGKILL');
  await container.destroy();
  expect(cgroupsOf(deployment)).toEqual([]);
});

it('names the cause when a container cannot be made, and leaves nothing of it', async () => {
  const { deployment, start } = await openEngine();
  await expect(start({ cpus: 0.000_01 })).rejects.toThrow('could not make a cgroup: Invalid argument');
  expect(cgroupsOf(deployment)).toEqual([]);
});

it('exits once it has been idle for a while', async () => {
  const { start } = await openEngine();
  const { container, spawnerPid } = await start();
  await container.destroy();
  await expect.poll(() => existsSync(`/proc/${spawnerPid}`)).toBe(false);
});

/** Runs a shell script as an unprivileged worker runs a spawner, with all that the first bwrap shows as its view. */
function runUnprivileged(sources: Partial<ViewSources>, script: string, argument: string) {
  const program = realpathSync(execFileSync('sh', ['-c', 'command -v bwrap'], { encoding: 'utf8' }).trim());
  const args = [
    confinementArguments(program, false, { imageFolders: [], cgroupFolders: [], ...sources }),
    ['--ro-bind', '/', '/', '--proc', '/proc'],
    ['sh', '-c', script, argument],
  ].flat();
  return spawnSync(program, args, { ...sharedHostUser(), env: { PATH: process.env.PATH }, encoding: 'utf8' });
}

function openFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'fumehood-image-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  chmodSync(folder, 0o777);
  return folder;
}

it("keeps an unprivileged spawner's capabilities from making an image writable", () => {
  const image = openFolder();
  const remountAndWrite = 'mount -o remount,bind,rw,nosuid,nodev "$0"; touch "$0/new"';
  expect(runUnprivileged({ imageFolders: [image] }, remountAndWrite, image).stderr).toContain('Read-only file system');
  expect(readdirSync(image)).toEqual([]);
  // A folder that is not named as an image shows that the remount would work.
  expect(runUnprivileged({ cgroupFolders: [image] }, remountAndWrite, image).stderr).toBe('');
  expect(readdirSync(image)).toEqual(['new']);
});

it("binds none of the host's other folders, in which a mount that goes meanwhile would fail the start", () => {
  const named = openFolder();
  const other = openFolder();
  const isThere = (path: string) =>
    runUnprivileged({ imageFolders: [named] }, 'test -e "$0" && echo yes || echo no', path).stdout.trim();
  expect([named, other, '/var/lib', '/run'].map(isThere)).toEqual(['yes', 'no', 'no', 'no']);
});
