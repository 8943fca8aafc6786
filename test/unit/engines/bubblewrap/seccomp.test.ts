// A machine can run the filter of only its own architecture, so these tests interpret both filters as the kernel would.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isContainerUid } from '../../../../src/worker/engines/allowances.js';
import { forkServerFilter, seccompFilter } from '../../../../src/worker/engines/bubblewrap/seccomp.js';
import {
  ABSENT_SYSCALLS,
  CLONE_RULE,
  FORBIDDEN_SYSCALLS,
  FORK_SERVER_RULE,
  PERSONALITY_RULE,
  SOCKET_RULE,
} from '../../../../src/worker/engines/syscall-policy.js';
import { SEEDED } from '../../../support/property.js';

describe.each([
  ['x64', 0xc000_003e, 0x4000_0003],
  ['arm64', 0xc000_00b7, 0x4000_0028],
] as const)('the filter for %s', (architecture, native, foreign) => {
  const filter = seccompFilter(architecture);
  const verdict = (number: number, argument = 0, abi: number = native) => interpret(filter, number, [argument], abi);

  /** Interprets the BPF program for one system call, and returns "allowed" or the name of the errno. */
  function interpret(program: Buffer, number: number, args: number[], abi: number = native) {
    let value = 0;
    for (let at = 0; ; at += 8) {
      const code = program.readUInt16LE(at);
      const operand = program.readUInt32LE(at + 4);
      if (code === 0x06)
        return { 2147418112: 'allowed', 327681: 'EPERM', 327702: 'EINVAL', 327718: 'ENOSYS', 327777: 'EAFNOSUPPORT' }[
          operand
        ];
      if (code === 0x20) value = { 0: number, 4: abi, 16: args[0], 24: args[1], 32: args[2] }[operand];
      else {
        const holds = { 21: value === operand, 53: value >= operand, 69: value & operand }[code];
        at += 8 * program[at + (holds ? 2 : 3)];
      }
    }
  }
  const word = fc.oneof(
    fc.nat(64),
    fc.nat(31).map((bit) => 2 ** bit),
    fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  );

  it('answers each listed call as its list says, and allows ordinary ones', () => {
    for (const [calls, errno] of [
      [FORBIDDEN_SYSCALLS, 'EPERM'],
      [ABSENT_SYSCALLS, 'ENOSYS'],
    ] as const)
      for (const [name, call] of Object.entries(calls))
        if (architecture in call) expect(verdict(call[architecture]), name).toBe(errno);
    for (const number of [0, 1, 63, 221, 293, 424, 449]) expect(verdict(number)).toBe('allowed');
  });

  it('knows no other ABI, and no call that came later', () => {
    for (const number of [335, 423, 450, 0x4000_0001, 2 ** 32 - 1]) expect(verdict(number)).toBe('ENOSYS');
    fc.assert(
      fc.property(word, (number) => verdict(number, 0, foreign) === 'ENOSYS'),
      SEEDED,
    );
  });

  it("lets a fork server join namespaces, and become no user but a container's, and is otherwise the same", () => {
    const server = forkServerFilter(architecture);
    const { allowed, changesOfUser } = FORK_SERVER_RULE;
    const special = [allowed, ...changesOfUser].map((call) => call[architecture]);
    for (let number = 0; number < 500; number++) {
      if (!special.includes(number)) expect(interpret(server, number, [0, 0, 0]), String(number)).toBe(verdict(number));
    }
    expect(interpret(server, allowed[architecture], [3, 0])).toBe('allowed');

    const user = fc.constantFrom(
      0,
      1000,
      65_533,
      65_534,
      0x6fff_ffff,
      0x7000_0000,
      0x77ff_ffff,
      0x7800_0000,
      2 ** 32 - 2,
      2 ** 32 - 1,
    );
    fc.assert(
      fc.property(fc.constantFrom(...changesOfUser), fc.tuple(user, user, user), (call, users) => {
        const isAllowed = users
          .slice(0, call.users)
          .every((id) => id === 65_534 || id === 2 ** 32 - 1 || isContainerUid(id));
        expect(interpret(server, call[architecture], users)).toBe(isAllowed ? 'allowed' : 'EINVAL');
      }),
      SEEDED,
    );
  });

  it('judges clone, personality and sockets by their first argument', () => {
    fc.assert(
      fc.property(word, (argument) => {
        expect(verdict(CLONE_RULE.call[architecture], argument)).toBe(
          argument & CLONE_RULE.flags ? 'EPERM' : 'allowed',
        );
        expect(verdict(PERSONALITY_RULE.call[architecture], argument)).toBe(
          PERSONALITY_RULE.values.includes(argument) ? 'allowed' : 'EPERM',
        );
        for (const call of SOCKET_RULE.calls)
          expect(verdict(call[architecture], argument)).toBe(
            SOCKET_RULE.families.includes(argument) ? 'allowed' : 'EAFNOSUPPORT',
          );
      }),
      SEEDED,
    );
  });
});
