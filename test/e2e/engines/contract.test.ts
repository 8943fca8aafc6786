// These tests state what the rest of the code may rely on from every engine.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { packageFile } from '../../../src/core/system/package-files.js';
import { bootContainer } from '../../../src/worker/engines/boot.js';
import { type ContainerSpec, type Engine, EngineError, type Launcher } from '../../../src/worker/engines/engine.js';
import { findProvedLauncher } from '../../../src/worker/engines/proof/proof.js';
import { builtImages } from '../../support/deployment.js';
import { ENGINES } from '../../support/engines.js';
import { outputOf, SMALL } from './containers.js';

const NO_IMAGE = `sha256:${'0'.repeat(64)}`;

describe.each(Object.values(ENGINES))('the $name engine', (view) => {
  const deployment = randomBytes(8).toString('hex');
  let engine: Engine;
  let launcher: Launcher;

  beforeAll(async () => {
    engine = view.open(deployment, 'first');
    launcher = await findProvedLauncher(engine, builtImages().guest.digest);
  });
  afterAll(() => engine.close());

  async function start(spec: Partial<ContainerSpec> = {}) {
    const booted = await bootContainer(launcher, { image: builtImages().templates.bash.digest, ...SMALL, ...spec });
    onTestFinished(() => booted.container.destroy());
    const bash = (script: string) => outputOf(booted.guest, 'bash', '-c', script);
    return { ...booted, bash };
  }

  it('is proved, and says what it is', async () => {
    expect(launcher.profile).toMatchObject({
      engine: view.name,
      ownKernel: false,
      canResize: true,
      survivesOom: true,
      appliesSeccomp: true,
      shieldsGuest: true,
      keepsCounters: true,
      measuresCpu: true,
    });
    expect(await engine.describe()).toMatchObject({ runtime: launcher.profile.runtime });
    await engine.ping();
  });

  it('runs only images that it has, by digest, and no runtime that it lacks', async () => {
    expect(await engine.canRun(builtImages().templates.bash.digest)).toBe(true);
    expect(await engine.canRun(NO_IMAGE)).toBe(false);
    for (const name of ['bash:latest', `sha256:../${'0'.repeat(61)}`])
      await expect(engine.canRun(name)).rejects.toThrow('not a digest');
    await expect(launcher.start({ image: NO_IMAGE, ...SMALL })).rejects.toThrow(EngineError);
    await expect(findProvedLauncher(engine, builtImages().guest.digest, 'no-such-runtime')).rejects.toThrow(
      'no-such-runtime',
    );
  });

  it("gives a container the image's files and variables, and namespaces of its own", async () => {
    const [one, other] = await Promise.all([start(), start()]);
    expect(await one.bash('echo $PPID $(</proc/1/comm) $HOSTNAME $PATH; ls /proc/self/fd | wc -l')).toBe(
      '1 guest fumehood /.fumehood/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n4\n',
    );
    expect(await one.bash('cat /etc/shadow; ls /root; env | cut -d= -f1 | grep -vx HOME | sort | xargs')).toMatch(
      /^cat: .*Permission denied\nls: .*Permission denied\nBASH_ENV HOSTNAME PATH PWD SHLVL _\n$/,
    );
    const spaces = (each: typeof one) => each.bash('readlink /proc/self/ns/{mnt,pid,net,ipc,uts,cgroup}');
    const links = `${await spaces(one)}${await spaces(other)}`.trim().split('\n');
    expect(new Set(links).size).toBe(12);
  });

  it("lets a program change none of the kernel's settings, and list none of its keys", async () => {
    const { bash } = await start();
    expect(
      await bash('find /proc/sys -type f -writable 2>/dev/null; cat /proc/keys 2>/dev/null; touch /dev/x'),
    ).toMatch(/^touch: .*(Read-only file system|Permission denied)\n$/);
  });

  it('carries a large stream both ways, unchanged', async () => {
    const { guest } = await start();
    const bytes = randomBytes(3 << 20);
    await guest.writeFile('/tmp/large', bytes);
    expect((await guest.readFile('/tmp/large', bytes.length)).equals(bytes)).toBe(true);
  });

  it('resizes up and down, and counts an OOM and the CPU', async () => {
    const { container, bash } = await start();
    const useMemory = 'head -c 80M /dev/zero | tail -c 80M >/dev/null; echo $?';
    await container.resize({ ...SMALL, memoryMb: 200 });
    expect([await bash(useMemory), await container.hadOom(false)]).toEqual(['0\n', false]);
    await container.resize({ ...SMALL, memoryMb: 32, pids: 10 });
    expect(await bash(useMemory)).toMatch(/137\n$/);
    await expect.poll(() => container.hadOom(true)).toBe(true);
    const stats = await container.readStats();
    expect(stats).toMatchObject({ metMemoryLimit: true, maxTasks: 11 });
    expect(stats.cpuMs).toBeGreaterThan(0);
  });

  it('freezes and thaws, and destroys one that is frozen', async () => {
    const { container, bash } = await start();
    await container.freeze(true);
    expect(await view.frozenOf(deployment)).toHaveLength(1);
    const answer = bash('echo thawed');
    expect(await Promise.race([answer, sleep(200)])).toBeUndefined();
    await container.freeze(false);
    expect(await answer).toBe('thawed\n');

    await container.freeze(true);
    await container.destroy();
    await container.destroy();
    await expect.poll(() => view.containersOf(deployment)).toEqual([]);
  });

  it('tells a kill from outside from what a program does', async () => {
    const { container, guest } = await start();
    expect(await container.diagnose()).toEqual({ oomKilled: false, engineFault: undefined, guestLog: '' });
    await view.kill((await view.containersOf(deployment))[0]);
    await guest.whenLost;
    expect(await container.diagnose()).toMatchObject({ oomKilled: false, engineFault: expect.any(String) });
  });

  it("gives a guest's last log line, and reports no engine fault for it", async () => {
    const { container, guest } = await start();
    container.stream.write(Buffer.alloc(9, 0xff));
    await guest.whenLost;
    expect(await container.diagnose()).toEqual({
      oomKilled: false,
      engineFault: undefined,
      guestLog: 'guest: a frame is too long',
    });
  });

  it('ends the programs of a worker that dies, and lets another remove what is left', async () => {
    const [, doomed] = await Promise.all([start(), startDoomedWorker()]);
    const image = builtImages().templates.bash.digest;
    expect(await view.runningOf(deployment, image)).toHaveLength(3);
    doomed.kill('SIGKILL');
    // What may still run is this test's own container and the dead worker's frozen one.
    await expect.poll(async () => (await view.runningOf(deployment, image)).length).toBeLessThan(3);

    expect(await view.open(`${deployment}0`).listUnheldContainers()).toEqual([]);
    const left = await engine.listUnheldContainers();
    expect(new Set(left.map(({ worker }) => worker))).toEqual(new Set(['doomed']));
    // Each container is removed twice at once, as it might be by two workers' reapers.
    await Promise.all([...left, ...left].map(({ id }) => engine.remove(id)));
    await expect.poll(() => view.containersOf(deployment, 'doomed')).toEqual([]);
    expect(await view.runningOf(deployment, image)).toHaveLength(1);
  });

  async function startDoomedWorker() {
    const child = spawn(
      process.execPath,
      ['--import=tsx', packageFile('test/e2e/engines/doomed-worker.ts'), view.name, deployment],
      {
        stdio: ['pipe', 'pipe', 'inherit'],
      },
    );
    onTestFinished(() => void child.kill('SIGKILL'));
    await once(createInterface({ input: child.stdout }), 'line');
    return child;
  }
});
