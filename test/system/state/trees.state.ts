// What a save keeps, what it stores, and what happens when storage fails or is damaged.
import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Sandbox } from 'e2b';
import { describe, expect, it } from 'vitest';
import { MB } from '../../../src/core/contract/disk.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { fleetConfig, startFleet } from '../../support/fleet.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

const IS_GVISOR = process.env.FUMEHOOD_RUNTIME === 'runsc';
const SCRIPT = readFileSync(new URL('odd-tree.py', import.meta.url), 'utf8');
const oddTree = async (sandbox: Sandbox, action: string) =>
  (await sandbox.commands.run(`python -c "$SCRIPT" ${action}`, { envs: { SCRIPT, IS_GVISOR: String(IS_GVISOR) } }))
    .stdout;

describe.each(useBothKindsOfStorage())('on %s', (_kind, open) => {
  it('keeps modes, times, links, empty folders, odd names, holes, xattrs and metadata, from worker to worker', async () => {
    const fleet = await startFleet({ storage: await open(), templates: ['base'] });
    const sandbox = await fleet.create();
    await oddTree(sandbox, 'make');
    await sandbox.files.write('tagged', 'text', { metadata: { author: 'Ada' } });
    await sandbox.commands.run('mv tagged renamed');
    const before = await oddTree(sandbox, 'describe');
    // gVisor counts holes among a file's blocks. There, the file comes back only if they stay holes, as it can't fit otherwise.
    expect(before).toMatch(new RegExp(`sparse' 0o100644 \\d+ \\d+ 4294967303 1 ${IS_GVISOR ? 4096 : 0} MiB`));

    const [fork] = await sandbox.fork();
    await sandbox.pause();
    await (await fleet.holderOf(sandbox)).stop();
    await sandbox.connect();
    for (const each of [sandbox, fork as Sandbox]) {
      expect(await oddTree(each, 'describe')).toBe(before);
      expect((await each.files.getInfo('renamed')).metadata).toEqual({ author: 'Ada' });
    }
    await fleet.dropSavedMemory(sandbox, fork as Sandbox);
    expect(await fleet.storedBytes()).toBeLessThan(10 * MB);

    // A change through mmap moves no time, and must be saved all the same.
    const change = 'import mmap; f = open("large", "r+b"); m = mmap.mmap(f.fileno(), 0); m[0]; m[:3] = b"new"';
    await sandbox.commands.run(`python -c '${change}'`);
    await sandbox.pause({ keepMemory: false });
    await sandbox.connect();
    expect(await stdoutOf(sandbox, 'head -c 3 "large too"')).toBe('new');
  });

  it('stores no content twice, and gives all of it back when it is deleted', async () => {
    const fleet = await startFleet({ storage: await open(), workerCount: 1 });
    const sandbox = await fleet.create();
    const sentBytes = () => fleet.workers[0].metric('fumehood_sandbox_saved_bytes_total');
    const cycle = async (command: string) => {
      await sandbox.commands.run(command);
      const before = await sentBytes();
      await sandbox.pause({ keepMemory: false });
      await sandbox.connect();
      return (await sentBytes()) - before;
    };
    expect(await cycle('head -c 12M /dev/urandom >a; cp a /workspace/copy')).toBe(12 * MB);
    const packs = await fleet.packsAfterCleanUp();
    expect(await cycle('true')).toBe(0);
    expect(await fleet.packsAfterCleanUp()).toEqual(packs);
    expect(await cycle('mv a b; cp b /tmp/c; touch b; echo -n more >>b')).toBe(4);
    expect(await cycle('echo -n x | dd of=b bs=1 seek=1000000 conv=notrunc')).toBe(64 * 1024);

    // What is left of a pack that is mostly unused moves to a new one at the next save.
    const sum = await stdoutOf(sandbox, 'rm /tmp/c /workspace/copy; truncate -s 1M b; sha256sum b');
    await cycle('true');
    await cycle('true');
    expect(await fleet.storedBytes()).toBeLessThan(1.1 * MB);
    await fleet.packsAfterCleanUp();
    await cycle('true');
    expect(await stdoutOf(sandbox, 'sha256sum b')).toBe(sum);

    await sandbox.kill();
    expect(await fleet.packsAfterCleanUp()).toEqual([]);
    expect(await fleet.redis.keys('fumehood:[tpdu]*')).toEqual([]);
  });

  it('leaves the sandbox running, and the last good save whole, when a save fails', async () => {
    const fleet = await startFleet({ storage: await open(), workerCount: 1 });
    const sandbox = await fleet.create();
    await sandbox.commands.run(
      'echo first >file; (while :; do echo >>/dev/shm/ticks; sleep 0.02; done) >/dev/null 2>&1 &',
    );
    const { snapshotId } = await sandbox.createSnapshot();
    await sandbox.files.write('file', 'second\n');

    const bringBack = await fleet.storage.takeDown();
    const options = { retries: 0 };
    for (const call of [() => sandbox.pause(options), () => sandbox.createSnapshot(options)]) {
      expect((await failure(call())).message).toMatch(/files could not be saved.*storage/i);
    }
    expect(await fleet.deployment.cli(['drain'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('could not be saved'),
    });
    const ticks = () => stdoutOf(sandbox, 'wc -c </dev/shm/ticks').then(Number);
    const ticksBefore = await ticks();
    await expect.poll(ticks).toBeGreaterThan(ticksBefore);

    await bringBack();
    await Promise.all([fleet.workers[0].ready(), fleet.api.ready()]);
    expect(await (await fleet.create({ template: snapshotId })).files.read('file')).toBe('first\n');
    await sandbox.pause({ keepMemory: false });
    await sandbox.connect();
    expect(await sandbox.files.read('file')).toBe('second\n');
  });
});

it('names the damage when storage has other bytes, and keeps the sandbox for when it is mended', async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const sandbox = await fleet.create();
  await sandbox.files.write('file', 'content');
  await sandbox.pause({ keepMemory: false });
  const { storage } = fleet.storage;
  for (const key of await fleet.packsAfterCleanUp()) {
    const good = await buffer(await storage.get(key));
    await storage.put(key, Buffer.from(good).fill(0x21, good.length - 1));
    await expect(sandbox.connect()).rejects.toThrow(/could not be restored.*does not match its checksum/);
    await storage.delete(key);
    await expect(sandbox.connect()).rejects.toThrow('storage lacks a part of them');
    await storage.put(key, good);
  }
  await sandbox.connect();
  expect(await sandbox.files.read('file')).toBe('content');
});

it('saves a sandbox that has used up its pids and its disk, and refuses a path that is too long by name', async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const sandbox = await fleet.create();
  await sandbox.commands.run('n=$(printf "%0250d" 0); mkdir -p $(for i in $(seq 20); do printf $n/; done)');
  await expect(sandbox.pause()).rejects.toThrow('A path is over 4,095 bytes long');
  const sum = await stdoutOf(sandbox, 'rm -r 0*; cat /dev/urandom >full 2>/dev/null; sha256sum full');
  // No other command runs until the forks fail, or it could hold the last pid just then. Bash keeps its own when it gives up.
  await new Promise((onStderr, onFailure) => {
    const script = 'trap "exec sleep 600" EXIT; while :; do sleep 600 & done';
    sandbox.commands.run(script, { background: true, timeoutMs: 0, onStderr }).catch(onFailure);
  });
  expect(String(await sandbox.commands.run('true').catch((error) => error))).toMatch(/RateLimit/);
  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
  expect(await stdoutOf(sandbox, 'sha256sum full')).toBe(sum);
});

it("counts saved files against the key's quota, and lets a key that is over it clean up", async () => {
  const fleet = await startFleet({ workerCount: 1, config: { quotas: { eachKey: { storedMb: 2 } } } });
  const sandbox = await fleet.create();
  await sandbox.commands.run('head -c 3M /dev/urandom >a');
  await sandbox.pause({ keepMemory: false });
  const quota = /quota of 2 MiB \(storedMb\)/;
  await expect(fleet.create({ retries: 0 })).rejects.toThrow(quota);
  await sandbox.connect();
  await expect(sandbox.createSnapshot({ retries: 0 })).rejects.toThrow(quota);
  await sandbox.commands.run('head -c 1M /dev/urandom >b');
  await expect(sandbox.pause({ retries: 0 })).rejects.toThrow(quota);

  // A deploy must lose nothing, whatever the quota.
  expect(await fleet.deployment.cli(['drain'])).toMatchObject({ code: 0 });
  expect(await stdoutOf(sandbox, 'rm a; ls')).toBe('b\n');
  await sandbox.pause();
  await fleet.create();
  fleet.deployment.write('fumehood.yaml', fleetConfig({ quotas: { eachKey: { snapshots: 0 } } }));
  await expect
    .poll(() => Sandbox.createSnapshot(sandbox.sandboxId, { ...fleet.connection, retries: 0 }).then(String, String))
    .toContain('may have 0 snapshots');
});
