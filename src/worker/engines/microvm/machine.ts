// Describes a microVM to QEMU. This is all the hardware that a VM has.
import type { ContainerSize } from '../engine.js';
import { VM_MEMORY, vmOverheadMb, vmRamMb } from '../hardening.js';
import type { MicroVmHost } from './host-check.js';
import { FILES_FOLDER, FIRST_FURTHER_FD, type JailLimits } from './jail.js';

/** QEMU has these descriptors. The first five are sockets, and the last is only there with KVM. */
export const QEMU_FDS = {
  stream: FIRST_FURTHER_FD,
  control: FIRST_FURTHER_FD + 1,
  console: FIRST_FURTHER_FD + 2,
  monitor: FIRST_FURTHER_FD + 3,
  incomingState: FIRST_FURTHER_FD + 4,
  outgoingState: FIRST_FURTHER_FD + 5,
  kvm: FIRST_FURTHER_FD + 6,
};

/** A VM has devices of no other type. */
export const DEVICE_TYPES: readonly string[] = ['virtio-blk-device', 'virtio-serial-device', 'virtserialport'];
/** The proof of isolation finds this word on the command line of a VM's kernel. */
export const KERNEL_MARK = 'fumehood.microvm';

/** QEMU's own threads may use this much of a core, beyond the container's limit. */
const QEMU_CPUS = 0.25;
const DISK_THREADS = 8;
/** This is for bwrap and for QEMU's threads, apart from those of the VM's processors. */
const QEMU_TASKS = DISK_THREADS + 24;
/**
 * Libraries such as numpy need x86-64-v2, and emulating more instructions only slows a VM. Without `arat`, an idle kernel
 * would not stop its timer's ticks.
 */
const EMULATED_CPU = 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand,+arat';

export interface MachineShape {
  ramMb: number;
  vcpus: number;
}

/**
 * With 'boot', the VM boots, and its memory is a file that it writes. With 'clone', its memory is a private copy of such a
 * file, whose pages it shares with other VMs until it changes them. With 'restore', all of its memory comes in a stream.
 */
export type StartMode = 'boot' | 'clone' | 'restore';

export function shapeOf({ memoryMb, cpus }: ContainerSize): MachineShape {
  return { ramMb: vmRamMb(memoryMb), vcpus: Math.ceil(cpus) };
}

/** The host enforces these on QEMU, whatever the VM's kernel does. */
export function hostLimitsOf({ profile }: MicroVmHost, { memoryMb, cpus }: ContainerSize): JailLimits {
  return {
    memoryMb: memoryMb + vmOverheadMb(profile, memoryMb),
    cpus: cpus + QEMU_CPUS,
    pids: Math.ceil(cpus) + QEMU_TASKS,
  };
}

function kernelOptions({ accelerator, processor }: MicroVmHost): string[] {
  const options = [
    ['console=ttyS0', 'loglevel=1', KERNEL_MARK],
    ['oops=panic', 'panic=-1', 'reboot=t'], // A kernel that is unsound ends at once, and QEMU with it.
    ['transparent_hugepage=never'], // A small write would make a VM copy 2 MiB of the memory that it shares.
    ['tsc=reliable', 'nowatchdog', 'rcupdate.rcu_cpu_stall_suppress=1'], // A VM can be stopped for any time.
    ['pci=off', 'swiotlb=noforce', 'no_timer_check', 'cryptomgr.notests', 'audit=0'],
  ].flat();
  // With no KVM to ask, the kernel would time its counter against an emulated timer, which a busy host upsets.
  return accelerator === 'tcg' && processor.clockKhz ? [...options, `tsc_early_khz=${processor.clockKhz}`] : options;
}

function acceleratorArguments({ accelerator }: MicroVmHost): string[] {
  if (accelerator === 'tcg') return ['-accel', `tcg,tb-size=${VM_MEMORY.translationMb}`, '-cpu', EMULATED_CPU];
  // QEMU's user can't open the device. Nested virtualization is a large part of KVM, and is left out.
  return ['-add-fd', `fd=${QEMU_FDS.kvm},set=1`, '-accel', 'kvm,device=/dev/fdset/1', '-cpu', 'host,-vmx,-svm'];
}

function memoryBackend({ ramMb }: MachineShape, mode: StartMode): string {
  const common = `id=ram,size=${ramMb}M,merge=off,reserve=off`;
  if (mode === 'restore') return `memory-backend-ram,${common}`;
  const sharing = mode === 'boot' ? 'share=on' : 'share=off,readonly=on,rom=off';
  return `memory-backend-file,${common},mem-path=${FILES_FOLDER}/memory,${sharing}`;
}

export function qemuCommand(host: MicroVmHost, shape: MachineShape, mode: StartMode): string[] {
  const socket = (id: keyof typeof QEMU_FDS): string[] => ['-chardev', `socket,id=${id},fd=${QEMU_FDS[id]}`];
  return [
    ['/usr/bin/qemu-system-x86_64', '-nodefaults', '-no-user-config', '-display', 'none', '-no-reboot'],
    ['-sandbox', 'on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny'],
    ['-machine', 'microvm,memory-backend=ram,rtc=on,usb=off,pcie=off', '-L', '/vm/firmware'],
    acceleratorArguments(host),
    ['-smp', String(shape.vcpus), '-m', `${shape.ramMb}M`, '-object', memoryBackend(shape, mode)],
    ['-object', `main-loop,id=loop,thread-pool-max=${DISK_THREADS}`],
    ['-kernel', '/vm/kernel', '-initrd', '/vm/initramfs', '-append', kernelOptions(host).join(' ')],
    ['-drive', `id=image,file=${FILES_FOLDER}/disk,format=raw,if=none,readonly=on,file.locking=off`],
    ['-device', 'virtio-blk-device,drive=image'],
    ['-device', 'virtio-serial-device,max_ports=3'],
    [...socket('stream'), '-device', 'virtserialport,chardev=stream,nr=1'],
    [...socket('control'), '-device', 'virtserialport,chardev=control,nr=2'],
    [...socket('console'), '-serial', 'chardev:console'],
    [...socket('monitor'), '-mon', 'chardev=monitor,mode=control'],
    mode === 'boot' ? [] : ['-S', '-incoming', 'defer'],
  ].flat();
}
