// Compiles syscall-policy.ts into the classic BPF program that the spawner hands to the kernel.
import { HOST_UIDS } from '../allowances.js';
import { UID } from '../hardening.js';
import {
  ABSENT_SYSCALLS,
  type Architecture,
  CLONE_RULE,
  FORBIDDEN_SYSCALLS,
  FORK_SERVER_RULE,
  KNOWN_SYSCALL_RANGES,
  PERSONALITY_RULE,
  SOCKET_RULE,
  type SyscallNumbers,
} from '../syscall-policy.js';

/** A jump gives how many instructions to skip if its test is true, and how many if it is false. */
type Instruction = readonly [opcode: number, ifTrue: number, ifFalse: number, operand: number];

/** A verdict is a list of instructions that ends in a return on every path. */
type Verdict = readonly Instruction[];

/** A range holds the calls from `first` up to the start of the next range. They all get the same verdict. */
interface VerdictRange {
  first: number;
  verdict: Verdict;
}

const INSTRUCTION_BYTES = 8;
const ARGUMENT_BYTES = 8;
/** As a user, this leaves the present one as it is. */
const SAME_USER = 0xffff_ffff;
const AUDIT_ARCH: Record<Architecture, number> = { x64: 0xc000_003e, arm64: 0xc000_00b7 };
/** These are offsets in `struct seccomp_data`. We load the argument's low half, which is all that these calls use. */
const OFFSET = { number: 0, architecture: 4, firstArgument: 16 };
const OPCODE = { load: 0x20, return: 0x06, jumpIfEqual: 0x15, jumpIfAtLeast: 0x35, jumpIfAnyBit: 0x45 };
const SECCOMP_RET_ALLOW = 0x7fff_0000;
const SECCOMP_RET_ERRNO = 0x0005_0000;
const EPERM = 1;
const EINVAL = 22;
const ENOSYS = 38;
const EAFNOSUPPORT = 97;

const ALLOW: Instruction = [OPCODE.return, 0, 0, SECCOMP_RET_ALLOW];
const refuse = (errno: number): Instruction => [OPCODE.return, 0, 0, SECCOMP_RET_ERRNO + errno];
const load = (offset: number): Instruction => [OPCODE.load, 0, 0, offset];

// Neighbouring calls are merged into one range when they have the very same verdict object.
const ALLOWED: Verdict = [ALLOW];
const FORBIDDEN: Verdict = [refuse(EPERM)];
const ABSENT: Verdict = [refuse(ENOSYS)];

export function seccompFilter(architecture: Architecture): Buffer {
  return compile(architecture, verdictsByNumber(architecture));
}

export function forkServerFilter(architecture: Architecture): Buffer {
  const verdicts = verdictsByNumber(architecture);
  verdicts.set(FORK_SERVER_RULE.allowed[architecture], ALLOWED);
  for (const call of FORK_SERVER_RULE.changesOfUser)
    verdicts.set(call[architecture], allowOnlyContainerUsers(call.users));
  return compile(architecture, verdicts);
}

function compile(architecture: Architecture, verdicts: ReadonlyMap<number, Verdict>): Buffer {
  return encode([
    // Another ABI numbers its calls differently, so it is refused. x32 passes this test, but its numbers lie outside
    // the known ranges.
    load(OFFSET.architecture),
    [OPCODE.jumpIfEqual, 1, 0, AUDIT_ARCH[architecture]],
    refuse(ENOSYS),
    load(OFFSET.number),
    ...compileBinarySearch(toRanges(verdicts)),
  ]);
}

function verdictsByNumber(architecture: Architecture): Map<number, Verdict> {
  const verdicts = new Map<number, Verdict>();
  const assign = (calls: readonly SyscallNumbers[], verdict: Verdict): void => {
    for (const call of calls) {
      const number = call[architecture];
      if (number !== undefined) verdicts.set(number, verdict);
    }
  };
  for (const [first, last] of KNOWN_SYSCALL_RANGES[architecture]) {
    for (let number = first; number <= last; number++) verdicts.set(number, ALLOWED);
  }
  assign(Object.values(FORBIDDEN_SYSCALLS), FORBIDDEN);
  assign(Object.values(ABSENT_SYSCALLS), ABSENT);
  assign([CLONE_RULE.call], refuseFlags(CLONE_RULE.flags, EPERM));
  assign([PERSONALITY_RULE.call], allowOnlyValues(PERSONALITY_RULE.values, EPERM));
  assign(SOCKET_RULE.calls, allowOnlyValues(SOCKET_RULE.families, EAFNOSUPPORT));
  return verdicts;
}

/** Refuses a call whose first argument has any of these flags. */
function refuseFlags(flags: number, errno: number): Verdict {
  return [load(OFFSET.firstArgument), [OPCODE.jumpIfAnyBit, 0, 1, flags], refuse(errno), ALLOW];
}

/** Refuses a call whose first argument is none of these values. */
function allowOnlyValues(values: readonly number[], errno: number): Verdict {
  const jumpsToAllow = values.map((value, index): Instruction => [OPCODE.jumpIfEqual, values.length - index, 0, value]);
  return [load(OFFSET.firstArgument), ...jumpsToAllow, refuse(errno), ALLOW];
}

/** Refuses a call unless each of its first arguments is a user that a container may have on the host. */
function allowOnlyContainerUsers(argumentCount: number): Verdict {
  const checkArgument = (index: number): Instruction[] => [
    load(OFFSET.firstArgument + index * ARGUMENT_BYTES),
    [OPCODE.jumpIfEqual, 4, 0, SAME_USER],
    [OPCODE.jumpIfEqual, 3, 0, UID],
    [OPCODE.jumpIfAtLeast, 1, 0, HOST_UIDS.first + HOST_UIDS.count],
    [OPCODE.jumpIfAtLeast, 1, 0, HOST_UIDS.first],
    // Forks inherit the filter, and this is also the kernel's answer for a user that their container lacks.
    refuse(EINVAL),
  ];
  return [...Array.from({ length: argumentCount }, (_, index) => checkArgument(index)).flat(), ALLOW];
}

/** A number with no verdict counts as absent. The last range has no end, and so refuses every newer call. */
function toRanges(verdicts: ReadonlyMap<number, Verdict>): VerdictRange[] {
  const firstUnknown = Math.max(...verdicts.keys()) + 1;
  const ranges: VerdictRange[] = [];
  for (let number = 0; number <= firstUnknown; number++) {
    const verdict = verdicts.get(number) ?? ABSENT;
    if (verdict !== ranges.at(-1)?.verdict) ranges.push({ first: number, verdict });
  }
  return ranges;
}

/** The search must be fast: the kernel runs a filter for every call number as it loads it, once for each container. */
function compileBinarySearch(ranges: readonly VerdictRange[]): Verdict {
  const middle = Math.ceil(ranges.length / 2);
  const pivot = ranges[middle];
  if (!pivot) return ranges.flatMap(({ verdict }) => verdict);
  const below = compileBinarySearch(ranges.slice(0, middle));
  const above = compileBinarySearch(ranges.slice(middle));
  return [[OPCODE.jumpIfAtLeast, below.length, 0, pivot.first], ...below, ...above];
}

/** Lays out each instruction as a `struct sock_filter`. Throws if a jump is too long for its byte. */
function encode(program: readonly Instruction[]): Buffer {
  const bytes = Buffer.alloc(program.length * INSTRUCTION_BYTES);
  let offset = 0;
  for (const [opcode, ifTrue, ifFalse, operand] of program) {
    offset = bytes.writeUInt16LE(opcode, offset);
    offset = bytes.writeUInt8(ifTrue, offset);
    offset = bytes.writeUInt8(ifFalse, offset);
    offset = bytes.writeUInt32LE(operand, offset);
  }
  return bytes;
}
