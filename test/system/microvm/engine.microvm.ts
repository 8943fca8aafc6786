// The microVM engine with no worker: its boot states, its disks, its proof and a kernel's panic.
import { randomBytes } from 'node:crypto';
import { chmodSync, mkdtempSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { bootContainer } from '../../../src/worker/engines/boot.js';
import { RootfsCache } from '../../../src/worker/engines/bubblewrap/rootfs/cache.js';
import type { ContainerSpec } from '../../../src/worker/engines/engine.js';
import { BootStates } from '../../../src/worker/engines/microvm/boot-states.js';
import { diagnose } from '../../../src/worker/engines/microvm/container.js';
import { Disks } from '../../../src/worker/engines/microvm/disks.js';
import { VmLauncher, type VmLauncherOptions } from '../../../src/worker/engines/microvm/launcher.js';
import type { VirtualMachine } from '../../../src/worker/engines/microvm/vm.js';
import { proveIsolation } from '../../../src/worker/engines/proof/proof.js';
import { outputOf, SMALL } from '../../e2e/engines/containers.js';
import { builtImages } from '../../support/deployment.js';
import { cgroupsOf, openMicroVmEngine } from '../../support/engines.js';
import { type TarItem, tarOf } from '../../support/tar.js';

const deployment = randomBytes(8).toString('hex');
const folder = mkdtempSync(join(tmpdir(), 'fumehood-test-'));
const statesFolder = join(folder, 'states');
let options: VmLauncherOptions;
const bashSpec = (size: Partial<ContainerSpec> = {}) => ({
  image: builtImages().templates.bash.digest,
  ...SMALL,
  ...size,
});

beforeAll(async () => {
  const shared = await openMicroVmEngine(deployment).launcherOptionsFor(builtImages().microvm.digest);
  options = { ...shared, bootStates: statesIn(statesFolder) };
});
afterAll(() => {
  expect(cgroupsOf(deployment)).toEqual([]);
  rmSync(folder, { recursive: true });
});

function statesIn(path: string) {
  const states = new BootStates(path, 8);
  return { common: states, withCallerFolders: states };
}

async function start(size?: Partial<ContainerSpec>) {
  const { container, guest } = await bootContainer(new VmLauncher(options).asLauncher(), bashSpec(size));
  onTestFinished(() => container.destroy());
  return { container, guest, bash: (script: string) => outputOf(guest, 'bash', '-c', script) };
}

async function boot() {
  const launcher = new VmLauncher(options);
  const vm = await launcher.boot(await launcher.planFor(bashSpec()), join(mkdtempSync(join(folder, 'vm-')), 'memory'));
  onTestFinished(() => vm.destroy());
  return vm;
}

/** Has the VM's first process write a file, which no program in the container could. */
function writeInVm({ init }: VirtualMachine, path: string, text: string) {
  return init.setLimits({ processesFile: './cgroup/container/cgroup.procs', cgroupWrites: [path, text], mounts: [] });
}

it('boots once for many sizes, and gives each VM its own limits and nothing of the others', async () => {
  const first = await start();
  await first.bash('echo private >/tmp/file');
  const [state] = readdirSync(statesFolder);
  const { mtimeMs } = statSync(join(statesFolder, state, 'memory'));
  const second = await start({ memoryMb: 100, cpus: 0.5, pids: 20, diskMb: 3 });
  expect(
    await second.bash('cd /sys/fs/cgroup; cat memory.max cpu.max pids.max; df -k --output=size /tmp | xargs; ls /tmp'),
  ).toBe(`${100 << 20}\n50000 100000\n21\n1K-blocks 3072\n`);
  expect(readdirSync(statesFolder)).toEqual([state]);
  expect(statSync(join(statesFolder, state, 'memory')).mtimeMs).toBe(mtimeMs);
});

it('boots again if its saved state is damaged', async () => {
  await start();
  const [state] = readdirSync(statesFolder);
  truncateSync(join(statesFolder, state, 'devices'), 1000);
  expect(await (await start()).bash('echo well')).toBe('well\n');
});

it("gives a guest's last log line, and reports no failure of the VM for it", async () => {
  const { container, guest } = await start();
  container.stream.write(Buffer.alloc(9, 0xff));
  await guest.whenLost;
  expect(await container.diagnose()).toEqual({ oomKilled: false, guestLog: 'guest: a frame is too long' });
});

it('wakes the guest for every request, whenever it comes and on whichever core', async () => {
  const { guest } = await start({ cpus: 2 });
  // If a second process in the VM polled the guest's port, about one in 30 of these rounds would get no answer.
  for (let round = 0; round < 500; round++) {
    const earlier = guest.releaseProcesses();
    await sleep(round % 3);
    await Promise.all([earlier, guest.holdProcesses()]);
  }
  expect(guest.lost).toBe(false);
});

it('ends a container whose guest is stuck when the worker closes the stream, and reports on it', async () => {
  const vm = await boot();
  await writeInVm(vm, './cgroup/container/cgroup.freeze', '1');
  vm.stream.destroy();
  expect(await diagnose(vm)).toEqual({ oomKilled: false, guestLog: '' });
});

it("notices its kernel's panic, and has what the kernel said", async () => {
  const vm = await boot();
  await expect(writeInVm(vm, './proc/sysrq-trigger', 'c')).rejects.toThrow('The VM has ended');
  vm.stream.destroy();
  expect(await diagnose(vm)).toEqual({
    oomKilled: false,
    vmFailure: 'crashed',
    guestLog: expect.stringContaining('Kernel panic - not syncing: sysrq triggered crash'),
  });
});

it('makes the same disk of an image each time that it is unpacked', async () => {
  const items: TarItem[] = [
    { name: 'bin/', type: 'directory' },
    { name: 'bin/tool', content: 'x'.repeat(10_000), mode: 0o755 },
    { name: 'bin/same', type: 'link', linkname: 'bin/tool' },
    { name: 'bin/link', type: 'symlink', linkname: 'tool' },
    { name: `bin/${'é'.repeat(100)}`, content: 'long' },
    { name: 'secret', content: 'hidden', mode: 0o600 },
  ];
  const digest = `sha256:${'1'.repeat(64)}`;
  const archive = await tarOf(items);
  const hashes: string[] = [];
  for (const host of ['one', 'other']) {
    const cache = new RootfsCache(join(folder, host));
    await cache.addFiles(digest, Readable.from([archive]), new AbortController().signal);
    hashes.push((await new Disks(cache).get(options, digest)).sha256);
    // Times on a disk are in whole seconds.
    await sleep(1100);
  }
  expect(hashes[1]).toBe(hashes[0]);
});

it.each([
  ['QEMU is not confined', 's/^--unshare-net$/--unshare-ipc/', ''],
  ['QEMU is not confined', '', 's/^on,obsolete=deny.*/off/'],
  [
    'a VM has a device or a writable disk that was not asked for',
    '',
    's/^-nodefaults$/-nodefaults\\x00-device\\x00virtio-rng-device/',
  ],
])('fails its proof, as "%s", under a bwrap that changes %s %s', async (failure, jailEdit, commandEdit) => {
  const program = join(folder, `bwrap-${randomBytes(4).toString('hex')}`);
  writeFileSync(
    program,
    `#!/bin/bash
mapfile -d '' command < <(printf '%s\\0' "\${@:3}" | sed -z '${commandEdit}')
mapfile -d '' jail < <(sed -z '${jailEdit}' <&3)
exec ${options.host.program} "\${jail[@]}" "\${command[@]}"\n`,
  );
  chmodSync(program, 0o755);
  const bootStates = statesIn(`${program}-states`);
  const launcher = new VmLauncher({ ...options, bootStates, host: { ...options.host, program } }).asLauncher();
  await expect(proveIsolation(launcher, builtImages().microvm.digest)).rejects.toThrow(
    `Isolation could not be proved: ${failure}.`,
  );
});
