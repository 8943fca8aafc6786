// Checks that the host can run microVMs. It must be able to run bubblewrap, which confines QEMU.
import { closeSync, openSync, readFileSync } from 'node:fs';
import { codeOf, messageOf } from '../../../core/system/errors.js';
import { sha256 } from '../../../core/system/sha256.js';
import { includesOwnUser } from '../allowances.js';
import { type BubblewrapHost, checkBubblewrapHost } from '../bubblewrap/host-check.js';
import { type EngineProfile, UnsupportedHostError } from '../engine.js';

/** This is the name of the engine, and of its only runtime. */
export const MICROVM = 'microvm';
export const KVM_DEVICE = '/dev/kvm';

const OTHER_ENGINE_REMEDY = 'Or use another engine: see docs/isolation.md.';

export type Accelerator = NonNullable<EngineProfile['vm']>['accelerator'];

export interface Processor {
  /** Two hosts with the same identity give a VM the same processor. */
  identity: string;
  /** A VM's kernel chooses its defences against the processor's flaws as it boots, and this can change them. */
  microcode: string;
  /** This is the rate of the time-stamp counter. It is undefined if the kernel does not give it. */
  clockKhz: number | undefined;
  hasVirtualization: boolean;
}

export interface MicroVmHost extends Pick<BubblewrapHost, 'program' | 'filter' | 'cgroups'> {
  profile: EngineProfile;
  accelerator: Accelerator;
  processor: Processor;
  /** Each QEMU can be a user of its own on the host. */
  hasUserForEach: boolean;
}

export async function checkMicroVmHost(searchPath: string, accelerator: Accelerator): Promise<MicroVmHost> {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    throw new UnsupportedHostError('The microVM engine needs Linux on x86-64.', 'Set FUMEHOOD_ENGINE=docker.');
  }
  const processor = parseProcessor(readFileSync('/proc/cpuinfo', 'utf8'), accelerator);
  if (accelerator === 'kvm') checkKvm(processor, () => closeSync(openSync(KVM_DEVICE, 'r+')));
  const { program, filter, cgroups, profile: hostProfile } = await checkBubblewrapHost(searchPath);
  // A container has its VM's allowances to itself, and a VM can't give back memory that it has used.
  const { allowances, ...common } = hostProfile;
  const profile = {
    ...common,
    engine: MICROVM,
    runtime: MICROVM,
    ownKernel: true,
    canResize: false,
    vm: { accelerator },
  };
  return { program, filter, cgroups, profile, accelerator, processor, hasUserForEach: includesOwnUser(allowances) };
}

export function parseProcessor(cpuinfo: string, accelerator: Accelerator): Processor {
  const field = (name: string): string => new RegExp(`^${name}\\s*: (.*)$`, 'm').exec(cpuinfo)?.[1] ?? '';
  const flags = field('flags').split(' ');
  // On x86-64, Linux works this figure out as twice the counter's rate in MHz.
  const clockKhz = Math.round(Number(field('bogomips')) * 500) || undefined;
  // An emulated processor is the same everywhere, but for its counter, which is the host's.
  const traits =
    accelerator === 'kvm'
      ? [field('vendor_id'), field('cpu family'), field('model'), ...flags.toSorted()]
      : [Math.round((clockKhz ?? 0) / 10_000)];
  return {
    identity: sha256([accelerator, ...traits].join(' ')),
    microcode: field('microcode'),
    clockKhz,
    hasVirtualization: flags.includes('vmx') || flags.includes('svm'),
  };
}

/** Emulation is never a fallback, because QEMU does not promise that it isolates. */
export function checkKvm({ hasVirtualization }: Pick<Processor, 'hasVirtualization'>, openDevice: () => void): void {
  if (!hasVirtualization) {
    throw new UnsupportedHostError(
      'KVM is not available: this processor shows neither vmx nor svm.',
      `Turn virtualization on in the firmware. In a cloud, choose a machine with nested virtualization, or bare metal. ${OTHER_ENGINE_REMEDY}`,
    );
  }
  try {
    openDevice();
  } catch (error) {
    const remedy =
      codeOf(error) === 'ENOENT'
        ? 'Run: modprobe kvm_intel, or modprobe kvm_amd.'
        : "Add the worker's user to the group kvm, and allow the device in its unit.";
    throw new UnsupportedHostError(`KVM is not available: ${messageOf(error)}.`, `${remedy} ${OTHER_ENGINE_REMEDY}`);
  }
}
