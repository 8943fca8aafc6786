// How a worker quiesces a guest, and takes over one that another worker had. The test plays the guest.
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { GuestClient } from '../../../src/worker/guest-client/guest.js';
import {
  encodeFields,
  encodeFrame,
  type Frame,
  FrameParser,
  FrameType,
  PROTOCOL_VERSION,
  WINDOW_BYTES,
} from '../../../src/worker/guest-client/protocol.js';

const i64s = (...values: number[]) => Buffer.from(BigInt64Array.from(values, BigInt).buffer).swap64();

async function connect() {
  const sent: Frame[] = [];
  const parser = new FrameParser();
  const stream = new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      sent.push(...parser.push(chunk));
      done();
    },
  });
  const frame = (type: number, id: number, payload: Buffer = Buffer.alloc(0)) => encodeFrame({ type, id, payload });
  stream.push(frame(FrameType.hello, 0, encodeFields(PROTOCOL_VERSION)));
  return { guest: await GuestClient.connect(stream), sent, stream, frame };
}

it('sends nothing while the guest is quiesced, and then all that was asked, in order, even after a failure', async () => {
  const { guest, sent, stream, frame } = await connect();
  const types = () => sent.map(({ type }) => type);
  const saving = guest.whileQuiesced(async ({ nextId }) => {
    guest.stat('/b').catch(() => {});
    await nextTurn();
    expect([nextId, types()]).toEqual([2, [FrameType.quiesce]]);
    throw new Error('No storage.');
  });
  guest.remove('/a').catch(() => {});
  stream.push(frame(FrameType.done, 1));
  await expect(saving).rejects.toThrow('No storage.');
  await nextTurn();
  expect(types()).toEqual([FrameType.quiesce, FrameType.continue, FrameType.remove, FrameType.stat]);
  guest.close();
});

it('takes the frames that follow the reply at once, and credit for what the earlier worker had sent', async () => {
  const { guest, stream, frame } = await connect();
  const reattaching = guest.reattach(100, [{ id: 10, pid: 2 }]);
  const frames = [
    frame(FrameType.info, 100, i64s(1, 5, 1, 0)),
    frame(FrameType.data, 12, Buffer.from('hi')),
    frame(FrameType.credit, 11, encodeFields(5)),
  ];
  stream.push(Buffer.concat(frames));
  const process = (await reattaching).get(10);
  expect([String(process?.stdout.read()), await process?.stderr.toArray(), guest.lost]).toEqual(['hi', [], false]);
  guest.close();
});

it.each([
  ['too few fields', i64s(1)],
  ['a process that is gone with no exit', i64s(0, -1, 0, 0)],
  ['more input waiting than can have been sent', i64s(1, WINDOW_BYTES + 1, 1, 1)],
])('gives up on a guest that answers with %s', async (_name, payload) => {
  const { guest, stream, frame } = await connect();
  const reattaching = guest.reattach(100, [{ id: 10, pid: 2 }]);
  stream.push(frame(FrameType.info, 100, payload));
  await expect(reattaching).rejects.toThrow('broke the protocol');
});
