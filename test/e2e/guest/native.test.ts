// These tests run the C guest, built with sanitizers, in a real container. Any finding kills it and fails the test.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { bootContainer } from '../../../src/worker/engines/boot.js';
import { DockerEngine } from '../../../src/worker/engines/docker/docker-engine.js';
import type { Launcher } from '../../../src/worker/engines/engine.js';
import { parseExit } from '../../../src/worker/guest-client/exit.js';
import type { GuestClient } from '../../../src/worker/guest-client/guest.js';
import { parseInotifyEvents } from '../../../src/worker/guest-client/inotify.js';
import type { SpawnRequest } from '../../../src/worker/guest-client/process.js';
import { encodeFields, encodeFrame, FrameParser, FrameType } from '../../../src/worker/guest-client/protocol.js';
import { builtImages } from '../../support/deployment.js';
import { docker } from '../../support/docker.js';
import { DOCKER } from '../../support/docker-proxy.js';
import { bytes, SEEDED } from '../../support/property.js';

let launcher: Launcher;

beforeAll(async () => {
  const base = process.env.FUMEHOOD_DEBIAN_IMAGE ?? 'debian:13-slim';
  const image = await docker(
    'build',
    '--quiet',
    '--network=host',
    `--build-arg=DEBIAN_IMAGE=${base}`,
    '--tag=fumehood-test/sanitized-guest',
    '--file=test/e2e/guest/sanitized.Dockerfile',
    'src/guest',
  );
  const engine = new DockerEngine({
    docker: DOCKER,
    runtime: undefined,
    deployment: randomBytes(8).toString('hex'),
    worker: 'test',
  });
  [launcher] = await engine.prepare(image);
}, 900_000);

const spec = () => ({ image: builtImages().templates.python.digest, memoryMb: 1024, cpus: 1, pids: 256, diskMb: 64 });

async function start() {
  const { container, guest } = await bootContainer(launcher, spec());
  onTestFinished(async () => {
    const log = guest.lost ? (await container.diagnose()).guestLog : '';
    await container.destroy();
    expect(log).toBe('');
  });
  return guest;
}

function launch(guest: GuestClient, script: string, more: Partial<SpawnRequest> = {}) {
  const chunks = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const process = guest.spawn({
    argv: ['bash', '-c', script],
    env: {},
    cwd: '/tmp',
    stdin: Buffer.alloc(0),
    timeoutMs: 120_000,
    exclusive: true,
    headBytes: 8 << 20,
    tailBytes: 0,
    onOutput: (stream, chunk) => chunks[stream].push(chunk),
    ...more,
  });
  const ended = Promise.all([process.exited, process.drained]).then(([exit, ends]) => ({
    ...exit,
    ends,
    stdout: Buffer.concat(chunks.stdout),
    text: Buffer.concat(chunks.stdout).toString(),
  }));
  return Object.assign(ended, { kill: process.kill });
}

describe('processes', () => {
  it('carries many streams at once, each far past its window', async () => {
    const guest = await start();
    const inputs = Array.from({ length: 12 }, () => randomBytes(1_500_000));
    const results = await Promise.all(inputs.map((stdin) => launch(guest, 'cat', { stdin, exclusive: false })));
    expect(results.map(({ stdout }, index) => stdout.equals(inputs[index]))).toEqual(inputs.map(() => true));
  });

  it('is not held up by a process that reads nothing', async () => {
    const guest = await start();
    const stuck = launch(guest, 'sleep 100', { stdin: Buffer.alloc(4 << 20), exclusive: false });
    expect((await launch(guest, 'echo free', { exclusive: false })).text).toBe('free\n');
    stuck.kill();
    expect(await stuck).toMatchObject({ signal: 'SIGKILL', timedOut: false });
  });

  it('holds a process again that a signal has continued', async () => {
    const guest = await start();
    const run = async (script: string) => (await launch(guest, script, { exclusive: false })).text.trim();
    const pid = await run('setsid sleep 100 &>/dev/null & echo $!');
    const state = () => run(`cut -d ' ' -f 3 /proc/${pid}/stat`);
    await guest.holdProcesses();
    await run(`kill -CONT ${pid}`);
    await expect.poll(state).toBe('S');
    await guest.holdProcesses();
    expect(await state()).toBe('T');
    await guest.releaseProcesses();
    await expect.poll(state).toBe('S');
  });

  it('keeps exactly the head and the tail, for any sizes', async () => {
    const guest = await start();
    const size = fc.oneof(fc.nat(20), fc.nat(200_000));
    await fc.assert(
      fc.asyncProperty(size, size, size, async (length, headBytes, tailBytes) => {
        const stdin = randomBytes(length);
        const { stdout, ends } = await launch(guest, '', { argv: ['cat'], stdin, headBytes, tailBytes });
        expect(stdout.equals(stdin.subarray(0, headBytes))).toBe(true);
        expect(ends.stdout.tail.equals(stdin.subarray(Math.max(headBytes, length - tailBytes)))).toBe(true);
        expect(ends.stdout.totalBytes).toBe(length);
      }),
      { ...SEEDED, numRuns: 100 },
    );
  });

  it('says why a program could not start', async () => {
    const guest = await start();
    expect(await launch(guest, '', { argv: ['no-such-program'] })).toMatchObject({
      exitCode: 127,
      startError: 'ENOENT',
    });
    expect(await launch(guest, '', { argv: ['/etc/passwd'] })).toMatchObject({ exitCode: 126, startError: 'EACCES' });
    expect(await launch(guest, 'exit 127')).toMatchObject({ exitCode: 127, startError: null });
  });

  it('gives a child three descriptors, default signals, and first place for the OOM killer', async () => {
    const guest = await start();
    expect((await launch(guest, 'ls /proc/$$/fd; cat /proc/$$/oom_score_adj; true')).text).toBe('0\n1\n2\n1000\n');
    expect((await launch(guest, '', { argv: ['grep', '-E', '^Sig(Blk|Ign)', '/proc/self/status'] })).text).toMatch(
      /^SigBlk:\t0+\nSigIgn:\t0+\n$/,
    );
  });

  it('leaves nothing of an exclusive process running, and counts its orphans', async () => {
    const guest = await start();
    const orphan = 'import time; data = b"x" * (60 << 20); open("ready", "w"); time.sleep(100)';
    const first = await launch(guest, `(setsid python3 -c '${orphan}' &); until [ -e ready ]; do sleep 0.05; done`);
    expect(first.peakMemoryBytes).toBeGreaterThan(60 << 20);
    expect((await launch(guest, 'cd /proc; set -- [0-9]*; echo $#')).text).toBe('2\n');
  });

  it('is not fooled by a program that asks to be traced', async () => {
    const code =
      'import ctypes, os, signal; signal.signal(10, lambda *_: print("got it")); ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.kill(os.getpid(), 10)';
    expect(await launch(await start(), '', { argv: ['python3', '-c', code] })).toMatchObject({
      exitCode: 0,
      text: 'got it\n',
    });
  });

  it('refuses more processes than it has room for, and lives on', async () => {
    const guest = await start();
    const many = Array.from({ length: 100 }, () => launch(guest, '', { argv: ['sleep', '100'], exclusive: false }));
    await expect(Promise.all(many)).rejects.toThrow('EMFILE');
    for (const each of many) each.kill();
    await Promise.allSettled(many);
    expect((await launch(guest, 'echo alive')).text).toBe('alive\n');
  });
});

describe('files', () => {
  it('writes, lists, reads and removes', async () => {
    const guest = await start();
    const content = randomBytes(3_000_000);
    await guest.writeFile('/tmp/a/b/é.bin', content, 0o755);
    await guest.writeFile('/tmp/a/empty', Buffer.alloc(0));
    expect((await guest.list('/tmp/a/b', 10)).entries).toMatchObject([
      { name: Buffer.from('é.bin'), kind: 'file', mode: 0o755, sizeBytes: 3_000_000 },
    ]);
    expect(await guest.list('/tmp/a', 1)).toMatchObject({ complete: false, entries: [{}] });
    expect((await guest.readFile('/tmp/a/b/é.bin', 4_000_000)).equals(content)).toBe(true);
    expect(await guest.readFile('/tmp/a/b/é.bin', 5)).toEqual(content.subarray(0, 5));
    await guest.remove('/tmp/a');
    await guest.remove('/tmp/a');
    expect(await guest.list('/tmp', 10)).toEqual({ entries: [], complete: true });
  });

  it('names each failure, and never waits on a FIFO', async () => {
    const guest = await start();
    await launch(guest, 'mkfifo fifo');
    await expect(guest.readFile('/tmp/fifo', 1)).rejects.toThrow('EINVAL');
    await expect(guest.readFile('/dev/zero', 1)).rejects.toThrow('EINVAL');
    await expect(guest.readFile('/tmp', 1)).rejects.toThrow('EISDIR');
    await expect(guest.readFile('/tmp/none', 1)).rejects.toThrow('ENOENT');
    await expect(guest.writeFile('/usr/new', Buffer.from('x'))).rejects.toThrow('EROFS');
    await expect(guest.writeFile('/tmp/big', Buffer.alloc(70 << 20))).rejects.toThrow('ENOSPC');
  });

  it('removes a tree that is 5,000 deep and locked, without following its links', async () => {
    const guest = await start();
    await guest.writeFile('/tmp/keep/me', Buffer.from('kept'));
    const code =
      'import os\nfor _ in range(5000): os.mkdir("d"); os.chdir("d")\nos.symlink("/tmp/keep", "link"); os.chmod(".", 0); os.chmod("/tmp/d", 0)';
    expect((await launch(guest, '', { argv: ['python3', '-c', code] })).exitCode).toBe(0);
    await guest.remove('/tmp/d');
    expect((await launch(guest, 'find /tmp')).text).toBe('/tmp\n/tmp/keep\n/tmp/keep/me\n');
  });
});

it('serves a terminal, a tunnel, a watch and the kill of a family, and closes every descriptor after them', async () => {
  const guest = await start();
  const descriptors = async () => (await guest.list('/proc/self/fd', 1000)).entries.length;
  const before = await descriptors();
  const script = `stty size; setsid sleep 100 & exec python3 -c "
import socket; s = socket.create_server(('127.0.0.1', 9000)); print('up')
c = s.accept()[0]; c.sendall(c.makefile('rb').read()); c.close(); input()"`;
  const process = await guest.startLiveProcess({
    argv: ['bash', '-c', script],
    env: {},
    cwd: '/tmp',
    terminal: { columns: 90, rows: 20 },
  });
  process.stderr.resume();
  let screen = '';
  process.stdout.on('data', (chunk) => {
    screen += chunk;
  });
  await expect.poll(() => screen).toBe('20 90\r\nup\r\n');
  await expect(guest.tunnel(9001)).rejects.toThrow('ECONNREFUSED');
  const sent = randomBytes(2_000_000);
  expect((await buffer((await guest.tunnel(9000)).end(sent))).equals(sent)).toBe(true);

  const inotify = guest.inotify();
  await inotify.add('/tmp');
  await guest.writeFile('/tmp/a', sent);
  await guest.rename('/tmp/a', '/tmp/b/c');
  for await (const event of parseInotifyEvents(inotify.events)) if (event.name === 'b') break;
  await once(guest.createReadStream('/tmp/b/c').destroy(), 'close');
  expect(await guest.stat('/tmp/b/c')).toMatchObject({ kind: 'file', sizeBytes: 2_000_000, uid: 65534 });

  process.signal(9);
  expect(await process.exited).toMatchObject({ signal: 'SIGKILL' });
  const processes = async () =>
    (await guest.list('/proc', 1000)).entries.map(({ name }) => Number(name)).filter(Boolean);
  await expect.poll(processes).toEqual([1]);
  await expect.poll(descriptors).toBe(before);
});

it('lets a signal that comes with the start act on the program, and not on the guest that it is forked from', async () => {
  const container = await launcher.start(spec());
  onTestFinished(() => container.destroy());
  const SIGFPE = 8;
  const ids = Array.from({ length: 20 }, (_, index) => 8 * (index + 1));
  const frames = ids.flatMap((id) => [
    encodeFrame({
      type: FrameType.spawn,
      id,
      payload: encodeFields(0, 60_000, 0, 0, 0, 0, '/tmp', ['sleep', '50'], []),
    }),
    encodeFrame({ type: FrameType.signal, id, payload: encodeFields(SIGFPE) }),
  ]);
  const signals = [];
  const parser = new FrameParser();
  container.stream.on('data', (chunk) => {
    for (const frame of parser.push(chunk)) if (frame.type === FrameType.exited) signals.push(parseExit(frame).signal);
  });
  container.stream.write(Buffer.concat(frames));
  await expect.poll(() => signals.length).toBe(ids.length);
  expect(signals).toEqual(ids.map(() => 'SIGFPE'));
});

it('meets malformed frames with a plain error message, and never with undefined behaviour', async () => {
  const path = fc.constantFrom(
    '',
    '/',
    '/tmp/a',
    '/tmp/a/b/',
    '/tmp/../tmp/.',
    '/proc/self/status',
    `/tmp/${'x'.repeat(5000)}`,
  );
  const count = fc.oneof(fc.nat(5), fc.constantFrom(65_536, 2 ** 31, 2 ** 32 - 1));
  const texts = fc.array(fc.constantFrom('true', 'cat', '', '=', 'A=b'), { maxLength: 3 });
  const frame = (type: number, ...fields: fc.Arbitrary<number | string | string[]>[]) =>
    fc
      .tuple(fc.nat(8), ...fields)
      .map(([id, ...values]) => encodeFrame({ type, id, payload: encodeFields(...values) }));
  const sound = fc.oneof(
    frame(FrameType.spawn, fc.nat(7), count, count, fc.nat(100), count, count, path, texts, texts),
    frame(
      FrameType.spawn,
      fc.constantFrom(8, 9, 12),
      count,
      count,
      fc.nat(100),
      count,
      count,
      path,
      texts,
      texts,
      count,
      count,
    ),
    ...[FrameType.resize, FrameType.signalFamily].map((type) => frame(type, fc.oneof(fc.nat(12), count), fc.nat(10))),
    frame(FrameType.rename, path, path),
    frame(FrameType.watchAdd, fc.nat(8), path),
    frame(FrameType.resume, fc.nat(8), count, count, fc.nat(100)),
    ...[FrameType.write, FrameType.read, FrameType.list, FrameType.mkdir].map((type) => frame(type, count, path)),
    ...[FrameType.remove, FrameType.data, FrameType.stat, FrameType.space].map((type) => frame(type, path)),
    ...[FrameType.credit, FrameType.signal, FrameType.tunnel].map((type) => frame(type, count)),
    ...[FrameType.end, FrameType.close, FrameType.watch, FrameType.listen, FrameType.accept].map((type) => frame(type)),
  );
  const damaged = fc.tuple(sound, fc.nat(), bytes({ minLength: 1, maxLength: 4 })).map(([whole, at, noise]) => {
    noise.copy(whole, 4 + (at % Math.min(40, whole.length - 4)));
    return whole;
  });
  const tooLong = Buffer.alloc(9, 0xff);
  const sessions = fc.sample(
    fc.tuple(fc.array(sound, { minLength: 60, maxLength: 120 }), fc.array(damaged, { minLength: 10 })),
    { ...SEEDED, numRuns: 24 },
  );
  const guestLogs = await Promise.all(
    sessions.map(async (frames) => {
      const container = await launcher.start(spec());
      onTestFinished(() => container.destroy());
      container.stream.write(Buffer.concat([...frames.flat(), tooLong]));
      await once(container.stream.resume(), 'end');
      return (await container.diagnose()).guestLog;
    }),
  );
  for (const log of guestLogs) expect(log).toMatch(/^guest: [\w ]+$/);
  expect(new Set(guestLogs).size).toBeGreaterThan(2);
});

it('refuses to run as anything but PID 1', async () => {
  expect(await launch(await start(), '/.fumehood/guest 2>&1')).toMatchObject({
    exitCode: 70,
    text: 'guest: must be PID 1 of a container\n',
  });
});
