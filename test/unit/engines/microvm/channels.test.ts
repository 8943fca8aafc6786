// QEMU and a VM's kernel may both be hostile, so the worker must bound and check what comes on each of their channels.
import { Duplex, PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { VmConsole } from '../../../../src/worker/engines/microvm/console.js';
import { diagnose } from '../../../../src/worker/engines/microvm/container.js';
import { INIT_REQUESTS, InitClient } from '../../../../src/worker/engines/microvm/init-client.js';
import { QmpClient } from '../../../../src/worker/engines/microvm/qmp.js';
import { awaitTransfer } from '../../../../src/worker/engines/microvm/transfer.js';
import { read } from '../../../support/doc-pages.js';
import { bytes, cut, cutSizes, SEEDED } from '../../../support/property.js';

afterEach(() => void vi.useRealTimers());

function socketWith<T>(open: (socket: Duplex, onViolation: () => void) => T) {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const onViolation = vi.fn();
  return { socket, onViolation, client: open(socket, onViolation) };
}

describe('the QMP client', () => {
  const connect = () => socketWith((socket, onViolation) => new QmpClient(socket, onViolation));
  const line = (message: object) => `${JSON.stringify(message)}\r\n`;

  it('matches replies to commands, among events, however they are cut', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(fc.string({ unit: 'grapheme' })), cutSizes, async (values, sizes) => {
        const { socket, client, onViolation } = connect();
        const replies = Promise.all(values.map(() => client.execute('query')));
        const lines = values.flatMap((value) => [line({ event: 'STOP' }), line({ return: value })]);
        const text = [line({ QMP: {} }), line({ return: {} }), ...lines].join('');
        for (const piece of cut(Buffer.from(text), sizes)) socket.push(piece);
        expect(await replies).toEqual(values);
        expect(onViolation).not.toHaveBeenCalled();
      }),
      SEEDED,
    );
  });

  it("gives QEMU's reason for a refusal", async () => {
    const { socket, client } = connect();
    const reply = client.execute('migrate');
    socket.push(line({ return: {} }) + line({ error: { class: 'GenericError', desc: 'No.' } }));
    await expect(reply).rejects.toThrow('QEMU refused migrate: No.');
  });

  it.each([
    ['a line with no end', 'x'.repeat(100_000)],
    ['a flood of events', line({ event: 'RTC_CHANGE' }).repeat(20_000)],
    ['text that is not JSON', 'hello\n'],
    ['a reply to no command', line({ return: {} }).repeat(3)],
  ])('gives up on a QEMU that sends %s', async (_name, text) => {
    const { socket, client, onViolation } = connect();
    client.execute('stop').catch(() => {});
    socket.push(text);
    await nextTurn();
    expect(onViolation).toHaveBeenCalledOnce();
    await expect(client.execute('cont')).rejects.toThrow('QEMU has ended');
  });
});

describe("the client of a VM's init", () => {
  const connect = () => socketWith((socket, onViolation) => new InitClient(socket, onViolation));

  it('takes one byte for each request, and no more', async () => {
    const { socket, client, onViolation } = connect();
    const both = Promise.all([client.setClock(), client.setIdentity()]);
    socket.push(Buffer.alloc(2));
    await both;
    expect(onViolation).not.toHaveBeenCalled();
    const third = client.setClock();
    socket.push(Buffer.alloc(2));
    await expect(third).rejects.toThrow('The VM has ended');
    expect(onViolation).toHaveBeenCalledOnce();
    await expect(client.setClock()).rejects.toThrow('The VM has ended');
  });

  it('numbers its requests as init does', () => {
    const inC = [...read('src/guest/native/vm/init.c').matchAll(/^ {2}INIT_(\w+) = (\d+),/gm)];
    const toCamelCase = (name: string) => name.toLowerCase().replace(/_(\w)/g, (_, letter) => letter.toUpperCase());
    expect(Object.fromEntries(inC.map(([, name, number]) => [toCamelCase(name), Number(number)]))).toEqual(
      INIT_REQUESTS,
    );
  });
});

describe("a VM's console", () => {
  it('gives only a short and printable summary, whatever the VM wrote', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(bytes()), async (pieces) => {
        const { socket, client } = socketWith((each, onFlood) => new VmConsole(each, onFlood));
        for (const piece of pieces) socket.push(Buffer.concat([Buffer.from('Kernel panic'), piece]));
        await nextTurn();
        expect(client.summary).toMatch(pieces.length > 0 ? /^Kernel panic[ -~]{0,988}$/ : /^$/);
      }),
      SEEDED,
    );
  });

  it('ends a VM that floods it', async () => {
    const { socket, onViolation } = socketWith((each, onFlood) => new VmConsole(each, onFlood));
    socket.push(Buffer.alloc(2 << 20));
    await nextTurn();
    expect([onViolation.mock.calls.length, socket.destroyed]).toEqual([1, true]);
  });
});

describe('the diagnosis of a VM whose stream has ended', () => {
  async function diagnosisOf({ output = '', hasExited = true, hostOomKills = 0, isKilledFromOutside = false }) {
    const socket = new PassThrough();
    const console = new VmConsole(socket, () => {});
    socket.write(output);
    if (hasExited) socket.end();
    await nextTurn();
    const jail = {
      log: '',
      exited: hasExited ? Promise.resolve(0) : new Promise(() => {}),
      cgroup: { readOomKills: () => hostOomKills },
      wasKilledFromOutside: isKilledFromOutside,
    };
    vi.useFakeTimers();
    const diagnosis = diagnose({ jail, console, stream: new PassThrough().destroy() } as never);
    await vi.runAllTimersAsync();
    const { oomKilled, vmFailure, engineFault } = await diagnosis;
    return { oomKilled, vmFailure, engineFault };
  }

  it.each([
    ['its container ended', { output: 'container 70 0 1 guest: no\r\n' }, { oomKilled: false }],
    ['its guest ran out of memory', { output: 'container 137 1 1 \r\n' }, { oomKilled: true }],
    ['the host killed QEMU for memory', { hostOomKills: 1 }, { oomKilled: true }],
    ['its kernel panicked', { output: 'Kernel panic\r\n' }, { oomKilled: false, vmFailure: 'crashed' }],
    ['it does not power off', { hasExited: false }, { oomKilled: false, vmFailure: 'hung' }],
    ['an operator killed it', { isKilledFromOutside: true }, { oomKilled: false, engineFault: expect.any(String) }],
  ])('is right when %s', async (_name, facts, expected) => {
    expect(await diagnosisOf(facts)).toEqual(expected);
  });
});

describe('a transfer of a state', () => {
  function qemuWith(transfer: string, runStates: string[]) {
    return { execute: async (name: string) => ({ status: name === 'query-migrate' ? transfer : runStates.shift() }) };
  }

  it.each([
    ['completed', undefined],
    ['failed', 'QEMU did not complete the transfer.'],
  ])('that has %s is waited for until QEMU can run the VM again', async (transfer, error) => {
    const runStates = ['finish-migrate', 'finish-migrate', 'paused'];
    expect(await awaitTransfer(qemuWith(transfer, runStates), 60_000).catch(({ message }) => message)).toBe(error);
    expect(runStates).toEqual([]);
  });

  it('is not waited for without end', async () => {
    await expect(awaitTransfer(qemuWith('active', []), 10)).rejects.toThrow('did not complete');
  });
});
