// The flags with which a program runs on the JVM, whatever its language.
import type { Limits } from '../contract/limits.js';

/**
 * The maximum heap is above the memory limit, so that only the kernel enforces that limit. The heap starts small and
 * grows only when a collection leaves it nearly full, so garbage alone never takes it to the limit.
 */
function heapFlags({ memoryMb }: Limits): string[] {
  const youngMb = Math.ceil(memoryMb / 8);
  return [`-Xmx${memoryMb * 2}m`, `-Xms${youngMb * 3}m`, `-Xmn${youngMb}m`, '-XX:MinHeapFreeRatio=15'];
}

export function jvmFlags(limits: Limits): string[] {
  return [
    '-XX:+UseSerialGC',
    '-XX:-UsePerfData',
    `-XX:ActiveProcessorCount=${Math.ceil(limits.cpus)}`,
    ...heapFlags(limits),
    `-Xss${limits.stackMb}m`,
    // With a reserve, the JVM searches every frame at an overflow, and that takes more memory than the stack itself.
    '-XX:StackReservedPages=0',
    // This enables assertions. Without it, code that checks itself with `assert` would pass whatever it computed.
    '-ea',
  ];
}
