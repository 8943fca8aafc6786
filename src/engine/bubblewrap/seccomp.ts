// Turns refused-calls.ts into the classic BPF program that bubblewrap hands to the kernel.
import {
  ABSENT,
  type Architecture,
  type Call,
  CLONE,
  FORBIDDEN,
  KNOWN_CALLS,
  PERSONALITY,
  SOCKETS,
} from './refused-calls.js';

/** A jump gives how many instructions to skip if its test is true, and how many if not. */
type Instruction = readonly [code: number, ifTrue: number, ifFalse: number, operand: number];

const AUDIT_ARCH: Record<Architecture, number> = { x64: 0xc000_003e, arm64: 0xc000_00b7 };
/** In `struct seccomp_data`. Of the argument, the low half, which is all that these calls read. */
const OFFSET = { number: 0, architecture: 4, firstArgument: 16 };
const [LOAD, RETURN, IF_EQUAL, IF_ABOVE, IF_AT_LEAST, IF_ANY_BIT] = [0x20, 0x06, 0x15, 0x25, 0x35, 0x45];
const [EPERM, ENOSYS, EAFNOSUPPORT] = [1, 38, 97];

const ALLOW: Instruction = [RETURN, 0, 0, 0x7fff_0000];
const refuse = (errno: number): Instruction => [RETURN, 0, 0, 0x0005_0000 + errno];
const load = (offset: number): Instruction => [LOAD, 0, 0, offset];

/** Goes on past `verdict` unless the loaded value is one of these. */
function ifOneOf(values: readonly number[], verdict: Instruction): Instruction[] {
  const last = values.length - 1;
  return [
    ...values.map((value, index): Instruction => [IF_EQUAL, last - index, Number(index === last), value]),
    verdict,
  ];
}

/** `verdicts` must end in a return on every path, since the call's number is no longer loaded. */
function byArgument(call: number, verdicts: readonly Instruction[]): Instruction[] {
  return [[IF_EQUAL, 0, verdicts.length + 1, call], load(OFFSET.firstArgument), ...verdicts];
}

export function seccompFilter(architecture: Architecture): Buffer {
  const numbers = (calls: Readonly<Record<string, Call>>): number[] =>
    Object.values(calls).flatMap((call) => call[architecture] ?? []);
  const program: Instruction[] = [
    // Another ABI numbers its calls differently. x32 shares this architecture, with numbers that are not known.
    load(OFFSET.architecture),
    [IF_EQUAL, 1, 0, AUDIT_ARCH[architecture]],
    refuse(ENOSYS),
    load(OFFSET.number),
    ...ifOneOf(numbers(FORBIDDEN), refuse(EPERM)),
    ...ifOneOf(numbers(ABSENT), refuse(ENOSYS)),
    ...byArgument(CLONE.call[architecture], [[IF_ANY_BIT, 0, 1, CLONE.flags], refuse(EPERM), ALLOW]),
    ...byArgument(PERSONALITY.call[architecture], [...ifOneOf(PERSONALITY.values, ALLOW), refuse(EPERM)]),
    ...SOCKETS.calls.flatMap((call) =>
      byArgument(call[architecture], [...ifOneOf(SOCKETS.families, ALLOW), refuse(EAFNOSUPPORT)]),
    ),
    ...KNOWN_CALLS[architecture].flatMap(([first, last]): Instruction[] => [
      [IF_AT_LEAST, 0, 2, first],
      [IF_ABOVE, 1, 0, last],
      ALLOW,
    ]),
    refuse(ENOSYS),
  ];
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [code, ifTrue, ifFalse, operand]] of program.entries()) {
    bytes.writeUInt16LE(code, index * 8);
    bytes.writeUInt8(ifTrue, index * 8 + 2);
    bytes.writeUInt8(ifFalse, index * 8 + 3);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  }
  return bytes;
}
