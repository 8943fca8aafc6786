// What the microVM engine asks of its host, and what it keeps there.
import {
  chmodSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../../../src/core/config/config.js';
import { readSettings } from '../../../../src/server/settings.js';
import { costOf } from '../../../../src/worker/budget.js';
import { vmRamMb } from '../../../../src/worker/engines/hardening.js';
import { BootStates, MAX_STATE_AGE_MS } from '../../../../src/worker/engines/microvm/boot-states.js';
import { archiveOfRootfs } from '../../../../src/worker/engines/microvm/disk-archive.js';
import { checkKvm, parseProcessor } from '../../../../src/worker/engines/microvm/host-check.js';
import { DEVICE_TYPES, hostLimitsOf, qemuCommand } from '../../../../src/worker/engines/microvm/machine.js';
import {
  hasFreshStart,
  hasOnlyOurDevices,
  isHypervisorConfined,
  type VmObservations,
} from '../../../../src/worker/engines/proof/vm.js';
import { itemsOf } from '../../../support/tar.js';

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'fumehood-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

const cpuinfo = (flags: string, bogomips = '5192.24') =>
  `processor\t: 0\nvendor_id\t: AuthenticAMD\nmodel\t\t: 17\nmodel name\t: EPYC\nflags\t\t: ${flags}\nbogomips\t: ${bogomips}\n`;

describe('KVM', () => {
  const failWith = (code: string) => () => {
    throw Object.assign(new Error(code), { code });
  };

  it('is what runs VMs unless emulation is asked for', () => {
    expect(readSettings({ FUMEHOOD_ENGINE: 'microvm' }).FUMEHOOD_MICROVM_ACCEL).toBe('kvm');
    expect(() => readSettings({ FUMEHOOD_MICROVM_ACCEL: 'auto' })).toThrow('FUMEHOOD_MICROVM_ACCEL');
    const command = qemuCommand({ accelerator: 'kvm', processor: {} } as never, { ramMb: 228, vcpus: 1 }, 'boot');
    expect(command.join(' ')).not.toContain('tcg');
  });

  it('has a remedy for each way in which it can be missing', () => {
    expect(() => checkKvm(parseProcessor(cpuinfo('fpu svm_lock'), 'kvm'), () => {})).toThrow('nested virtualization');
    const processor = parseProcessor(cpuinfo('fpu svm'), 'kvm');
    expect(() => checkKvm(processor, failWith('ENOENT'))).toThrow('modprobe');
    expect(() => checkKvm(processor, failWith('EACCES'))).toThrow('the group kvm');
    expect(() => checkKvm(processor, () => {})).not.toThrow();
  });

  it('restores memory only on a processor with the same features', () => {
    const identityOf = (...args: Parameters<typeof cpuinfo>) => parseProcessor(cpuinfo(...args), 'kvm').identity;
    expect(identityOf('svm avx', '5192.30')).toBe(identityOf('avx svm'));
    expect(identityOf('svm')).not.toBe(identityOf('avx svm'));
    expect(parseProcessor(cpuinfo('avx svm'), 'tcg').identity).not.toBe(identityOf('avx svm'));
  });
});

describe('a VM', () => {
  const profile = { vm: { accelerator: 'kvm' as const } };

  it.each(['boot', 'clone', 'restore'] as const)(
    'has only our devices, and only a boot writes shared memory: %s',
    (mode) => {
      const command = qemuCommand({ accelerator: 'tcg', processor: {} } as never, { ramMb: 228, vcpus: 1 }, mode);
      const devices = command.filter((_, index) => command[index - 1] === '-device').map((each) => each.split(',')[0]);
      expect([...new Set(devices)]).toEqual(DEVICE_TYPES);
      expect(command).toContain('-nodefaults');
      expect(command.join().includes('share=on')).toBe(mode === 'boot');
    },
  );

  it("counts in the worker's budget for all that the host lets it use", () => {
    expect([16, 128, 129, 2048].map(vmRamMb)).toEqual([228, 228, 360, 2208]);
    const size = { memoryMb: 200, cpus: 1, pids: 8, diskMb: 1, compiles: false };
    expect(hostLimitsOf({ profile } as never, size).memoryMb).toBe(424);
    expect([costOf(size, DEFAULT_CONFIG, profile).memoryMb, costOf(size, DEFAULT_CONFIG).memoryMb]).toEqual([424, 200]);
  });
});

describe('the proof', () => {
  const NONE = '0000000000000000';
  const status = { Uid: '7\t7\t7\t7', CapPrm: NONE, CapEff: NONE, CapBnd: NONE, NoNewPrivs: 1, Seccomp_filters: 3 };
  const statusWith = (changes: object) => ({
    status: Object.entries({ ...status, ...changes })
      .map(([name, value]) => `${name}:\t${value}\n`)
      .join(''),
  });
  const FIRST = { random: 'a', bootId: 'b', clock: { from: 10_000, written: 10_001, to: 10_005 } };
  const SECOND = { ...FIRST, random: 'c', bootId: 'd' };
  const observe = (hypervisor: object = {}, changes: object = {}): VmObservations => ({
    hypervisor: {
      ...statusWith({}),
      mountinfo: '1 0 8:1 /image / ro - ext4 /dev/sda rw\n',
      sharedNamespaces: [],
      isCapped: true,
      devices: ['virtserialport'],
      writableDisks: 0,
      ...hypervisor,
    },
    inheritedFilters: 1,
    kernelCommandLine: '',
    identities: [FIRST, { ...SECOND, ...changes }],
  });
  const CHECKS = [isHypervisorConfined, hasOnlyOurDevices, hasFreshStart];

  it.each([
    ['nothing', observe(), undefined],
    ['a saved user of root', observe(statusWith({ Uid: '7\t7\t0\t7' })), isHypervisorConfined],
    ['a capability', observe(statusWith({ CapBnd: '0000000000000080' })), isHypervisorConfined],
    ['new privileges', observe(statusWith({ NoNewPrivs: 0 })), isHypervisorConfined],
    ["a filter that is the worker's", observe(statusWith({ Seccomp_filters: 2 })), isHypervisorConfined],
    ['an unreadable status', observe({ status: '' }), isHypervisorConfined],
    ["the host's network", observe({ sharedNamespaces: ['net'] }), isHypervisorConfined],
    ['a writable mount', observe({ mountinfo: '1 0 8:1 /image / rw - ext4 /dev/sda rw\n' }), isHypervisorConfined],
    ['a network device', observe({ devices: ['virtserialport', 'virtio-net-device'] }), hasOnlyOurDevices],
    ['a writable disk', observe({ writableDisks: 1 }), hasOnlyOurDevices],
    ['an old clock', observe({}, { clock: { from: 10_000, written: 5000, to: 10_005 } }), hasFreshStart],
    ['the same random numbers', observe({}, { random: 'a' }), hasFreshStart],
    ['the same boot id', observe({}, { bootId: 'b' }), hasFreshStart],
  ])('finds %s', (_name, observed, failing) => {
    expect(CHECKS.filter((check) => !check(observed))).toEqual(failing ? [failing] : []);
  });
});

describe('boot states', () => {
  const boot = async ({ memoryFile }: { memoryFile: string }) => writeFileSync(memoryFile, '');
  const age = (path: string, ms: number) => utimesSync(path, new Date(), new Date(Date.now() - ms));

  it('are made once, for callers at one time and for a later worker', async () => {
    const folder = newFolder();
    const counted = vi.fn(boot);
    const states = new BootStates(folder, 3);
    await Promise.all([states.get('key', counted), states.get('key', counted)]);
    await new BootStates(folder, 3).get('key', counted);
    expect(counted).toHaveBeenCalledOnce();
  });

  it('leave nothing of a boot that fails, or that another worker has won', async () => {
    const folder = newFolder();
    await expect(new BootStates(folder, 3).get('key', () => Promise.reject(new Error('No.')))).rejects.toThrow('No.');
    expect(readdirSync(folder)).toEqual([]);
    await Promise.all([1, 2].map(() => new BootStates(folder, 3).get('key', boot)));
    expect(readdirSync(folder)).toEqual(['key']);
  });

  it('are bounded, by removing those used longest ago, and what a dead worker left', async () => {
    const folder = newFolder();
    const states = new BootStates(folder, 3);
    for (const key of ['a', 'b', 'c']) await states.get(key, boot);
    mkdirSync(join(folder, 'partial-abandoned'));
    for (const [index, name] of ['partial-abandoned', 'a', 'b', 'c'].entries())
      age(join(folder, name), (60 - index) * 60_000);
    await states.get('a', boot);
    await states.get('d', boot);
    expect(readdirSync(folder).sort()).toEqual(['a', 'c', 'd']);
  });

  it('are made again after a day, and a failure of the old one does not discard the new', async () => {
    const folder = newFolder();
    const states = new BootStates(folder, 3);
    const counted = vi.fn(boot);
    const old = await states.get('key', counted);
    age(old.memoryFile, MAX_STATE_AGE_MS + 1000);
    const renewed = await states.get('key', async (files) => {
      await counted(files);
      age(files.memoryFile, 5000);
    });
    await old.discard();
    expect([counted.mock.calls.length, readdirSync(folder)]).toEqual([2, ['key']]);
    await renewed.discard();
    expect(readdirSync(folder)).toEqual([]);
  });
});

it('fails the archive of an image, and not the worker, when its reader goes away', async () => {
  const root = newFolder();
  for (let index = 0; index < 500; index++) writeFileSync(join(root, `empty-${index}`), '');
  const stalled = new Writable({ highWaterMark: 1, write: () => {} });
  const archive = archiveOfRootfs(root);
  const feeding = pipeline(archive, stalled);
  await expect.poll(() => archive.readableLength).toBeGreaterThanOrEqual(archive.readableHighWaterMark);
  stalled.destroy(new Error('mkfs has gone.'));
  await expect(feeding).rejects.toThrow('mkfs has gone.');
});

it("archives an image in order, with no trace of the host's user or of the time of unpacking", async () => {
  const root = newFolder();
  mkdirSync(join(root, '.fumehood-system'));
  for (const name of ['b', 'closed', '.fumehood-system/own']) writeFileSync(join(root, name), name);
  chmodSync(join(root, 'closed'), 0);
  linkSync(join(root, 'b'), join(root, 'a'));
  symlinkSync('/etc', join(root, 'link'));
  const items = await itemsOf(archiveOfRootfs(root));
  expect(items.map(({ name, type, uid, content, linkname }) => [name, type, uid, linkname ?? String(content)])).toEqual(
    [
      ['./', 'directory', 0, ''],
      ['./.fumehood-system', 'directory', 65529, ''],
      ['./.fumehood-system/own', 'file', 65529, '.fumehood-system/own'],
      ['./a', 'file', 0, 'b'],
      ['./b', 'link', 0, './a'],
      ['./closed', 'file', 0, ''],
      ['./link', 'symlink', 0, '/etc'],
    ],
  );
  expect(items.find(({ name }) => name === './closed')?.mode).toBe(0);
  expect(items.at(-1)?.mtime).toEqual(new Date(0));
});
