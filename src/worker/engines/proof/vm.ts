// Observes and judges what only a container in a VM promises: a confined QEMU, no way out, and a fresh start.
import { readFileSync } from 'node:fs';
import { finished } from 'node:stream/promises';
import type { GuestClient } from '../../guest-client/guest.js';
import { type BootedContainer, bootContainer } from '../boot.js';
import { type ContainerSpec, EngineError, type HypervisorFacts, type Launcher } from '../engine.js';
import { BOOT_ID_PATH } from '../microvm/inner-container.js';
import { DEVICE_TYPES, KERNEL_MARK } from '../microvm/machine.js';
import { parseMountinfo } from './mountinfo.js';

const MAX_TEXT_BYTES = 4096;
/** Ours and QEMU's own. */
const HYPERVISOR_FILTERS = 2;
/** A file's time is in whole ticks, and a start takes a moment. */
const MAX_CLOCK_ERROR_MS = 2000;
const CLOCK_FILE = '/tmp/clock';

interface VmIdentity {
  random: string;
  bootId: string;
  /** The VM wrote a file between the host's times `from` and `to`, and gave it the time `written`. */
  clock: Record<'from' | 'written' | 'to', number>;
}

export interface VmObservations {
  hypervisor: HypervisorFacts;
  /** The worker's own filters apply to QEMU too. */
  inheritedFilters: number;
  kernelCommandLine: string;
  /** These are of the VM, of another from the same boot state, and of one from its saved memory. */
  identities: VmIdentity[];
}

async function readText(guest: GuestClient, path: string): Promise<string> {
  return (await guest.readFile(path, MAX_TEXT_BYTES)).toString().trim();
}

async function readIdentity(guest: GuestClient): Promise<VmIdentity> {
  return {
    random: await readText(guest, '/proc/sys/kernel/random/uuid'),
    bootId: await readText(guest, BOOT_ID_PATH),
    clock: await readClock(guest),
  };
}

async function readClock(guest: GuestClient): Promise<VmIdentity['clock']> {
  const from = Date.now();
  await finished(guest.createWriteStream(CLOCK_FILE).end());
  const to = Date.now();
  const { modifiedAt } = await guest.stat(CLOCK_FILE);
  await guest.remove(CLOCK_FILE);
  return { from, written: modifiedAt.getTime(), to };
}

async function readIdentityOfNew(start: Launcher['start'], spec: ContainerSpec): Promise<VmIdentity> {
  const { container, guest } = await bootContainer({ start }, spec);
  return readIdentity(guest).finally(() => container.destroy());
}

/** Call this before anything else is asked of the container, so that all the VMs have done the same. */
export async function observeVm(
  { container, guest }: BootedContainer,
  launcher: Launcher,
  spec: ContainerSpec,
): Promise<VmObservations> {
  const { vm } = container;
  const { restore } = launcher;
  if (!vm || !restore) throw new EngineError('The container is in no VM.');
  const ofRestored = await vm.saveMemory((state) =>
    readIdentityOfNew(() => restore(spec, { format: vm.memoryFormat, state }), spec),
  );
  const identities = [await readIdentity(guest), await readIdentityOfNew(launcher.start, spec), ofRestored];
  return {
    hypervisor: await vm.inspect(),
    inheritedFilters: Number(fieldOf(readFileSync('/proc/self/status', 'utf8'), 'Seccomp_filters')),
    kernelCommandLine: await readText(guest, '/proc/cmdline'),
    identities,
  };
}

function fieldOf(status: string, name: string): string | undefined {
  return new RegExp(`^${name}:\\s*(.*)$`, 'm').exec(status)?.[1];
}

export function isOnOurKernel({ kernelCommandLine }: VmObservations): boolean {
  return kernelCommandLine.split(' ').includes(KERNEL_MARK);
}

export function isHypervisorConfined({ hypervisor, inheritedFilters }: VmObservations): boolean {
  const { status, mountinfo, sharedNamespaces } = hypervisor;
  const users = fieldOf(status, 'Uid')?.split(/\s+/) ?? ['0'];
  const hasNoCapability = ['CapPrm', 'CapEff', 'CapBnd'].every((set) => /^0+$/.test(fieldOf(status, set) ?? ''));
  const mounts = parseMountinfo(mountinfo);
  return (
    !users.includes('0') &&
    hasNoCapability &&
    fieldOf(status, 'NoNewPrivs') === '1' &&
    Number(fieldOf(status, 'Seccomp_filters')) >= inheritedFilters + HYPERVISOR_FILTERS &&
    sharedNamespaces.length === 0 &&
    mounts.length > 0 &&
    !mounts.some(({ isReadWrite }) => isReadWrite)
  );
}

export function hasOnlyOurDevices({ hypervisor: { devices, writableDisks } }: VmObservations): boolean {
  return devices.length > 0 && devices.every((type) => DEVICE_TYPES.includes(type)) && writableDisks === 0;
}

export function hasFreshStart({ identities }: VmObservations): boolean {
  const isOnTime = ({ clock: { from, written, to } }: VmIdentity): boolean =>
    written >= from - MAX_CLOCK_ERROR_MS && written <= to + MAX_CLOCK_ERROR_MS;
  const ownValues = identities.flatMap(({ random, bootId }) => [random, bootId]);
  return identities.every(isOnTime) && new Set(ownValues).size === ownValues.length;
}
