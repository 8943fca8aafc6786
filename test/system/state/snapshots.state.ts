// Snapshots and forks, and executions that start from a snapshot.
import { Sandbox, SandboxError, Template } from 'e2b';
import { describe, expect, it } from 'vitest';
import { Client, problemOf } from '../../support/client.js';
import { stdoutOf } from '../../support/e2b.js';
import { startFleet } from '../../support/fleet.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

describe.each(useBothKindsOfStorage())('on %s', (_kind, open) => {
  it('a snapshot outlives its sandbox and its worker, and is listed, replaced and deleted by name', async () => {
    const fleet = await startFleet({ storage: await open() });
    const { connection } = fleet;
    const source = await fleet.create({ envs: { A: 'kept', B: 'old' } });
    await source.commands.run('echo one >file; sleep 600 >/dev/null 2>&1 &');
    const unnamed = await source.createSnapshot();
    expect(unnamed).toEqual({ snapshotId: expect.stringMatching(/^snap_\w+:default$/), names: [] });
    await source.createSnapshot({ name: 'prepared' });
    await source.files.write('file', 'two\n');
    expect(await source.createSnapshot({ name: ' Prepared ' })).toEqual({
      snapshotId: 'default/prepared:default',
      names: ['default/prepared'],
    });
    await source.pause();
    await Sandbox.createSnapshot(source.sandboxId, { ...connection, name: 'prepared:v1.0' });
    await source.connect();
    expect(await stdoutOf(source, 'grep -l ^sleep /proc/*/comm | wc -l')).toBe('1\n');
    const holder = await fleet.holderOf(source);
    await source.kill();
    await holder.stop('SIGKILL');

    const read = async (template: string) =>
      stdoutOf(await fleet.create({ template, envs: { B: 'new' } }), 'echo $(<file) $A $B');
    expect(await read(unnamed.snapshotId)).toBe('one kept new\n');
    for (const name of ['prepared', 'DEFAULT/prepared:v1.0']) expect(await read(name)).toBe('two kept new\n');
    expect(await Template.exists('prepared', connection)).toBe(true);

    const ids = async (options: object) => {
      const pages = Sandbox.listSnapshots({ ...connection, limit: 1, ...options });
      const found = [];
      while (pages.hasNext) found.push(...(await pages.nextItems()));
      return found.map(({ snapshotId }) => snapshotId);
    };
    const named = ['default/prepared:v1.0', 'default/prepared:default'];
    expect(await ids({ sandboxId: source.sandboxId })).toEqual([...named, unnamed.snapshotId]);
    expect([await ids({ name: 'prepared' }), await ids({ sandboxId: 'another' })]).toEqual([named, []]);

    const survivor = await fleet.create({ template: unnamed.snapshotId });
    for (const id of [unnamed.snapshotId, 'prepared']) expect(await Sandbox.deleteSnapshot(id, connection)).toBe(true);
    expect([await Sandbox.deleteSnapshot('prepared', connection), await ids({})]).toEqual([false, []]);
    await expect(fleet.create({ template: 'prepared' })).rejects.toThrow('no template or snapshot "prepared"');
    await fleet.packsAfterCleanUp();
    await survivor.pause({ keepMemory: false });
    await survivor.connect();
    expect(await survivor.files.read('file')).toBe('one\n');
  });

  it('forks go their own ways, and each fails alone', async () => {
    const fleet = await startFleet({ storage: await open(), config: { quotas: { eachKey: { sandboxes: 3 } } } });
    const source = await fleet.create({ envs: { A: 'kept' }, metadata: { user: 'ada' } });
    await source.files.write('file', 'shared');
    const results = await source.fork({ count: 3, timeoutMs: 60_000 });
    const forks = results.filter((result) => result instanceof Sandbox);
    expect(results.filter((result) => result instanceof SandboxError).map(String)).toEqual([
      expect.stringContaining('may have 3 sandboxes'),
    ]);
    await Promise.all(forks.map((fork) => fork.commands.run('echo " $A $E2B_SANDBOX_ID" >>file')));
    await fleet.deployment.cli(['drain']);
    for (const fork of forks) {
      expect(await fork.files.read('file')).toBe(`shared kept ${fork.sandboxId}\n`);
      expect(fleet.tokenOf(fork)).not.toBe(fleet.tokenOf(source));
      expect((await fork.getInfo()).metadata).toEqual({ user: 'ada' });
    }
    expect(await source.files.read('file')).toBe('shared');
  });

  it('an execution starts from a snapshot, and so does each of its cases', async () => {
    const fleet = await startFleet({ storage: await open(), config: { sandboxes: { memoryMb: 512, homeMb: 256 } } });
    const source = await fleet.create({ envs: { PRIVATE: 'variable' } });
    await source.commands.run(
      'head -c 100M /dev/zero >big; echo ready >/workspace/state; echo tmp >/tmp/t; mkdir -m 500 closed',
    );
    const { snapshotId: snapshot } = await source.createSnapshot({ name: 'trial' });
    const code =
      'echo $(cat /workspace/* /tmp/t; wc -c <~/big; ls ~) $PRIVATE; [ -z "$1" ] || { echo more >/workspace/more; rm ~/big; }';
    const expectedStdout = 'ready tmp 104857600 big closed';
    const cases = [['change'], [], []].map((args) => ({ args, expectedStdout }));
    expect(await fleet.client.run({ snapshot, code, cases })).toMatchObject({
      status: 'succeeded',
      template: 'bash',
      limits: { diskMb: 166 },
    });

    const refusals = [
      [{ snapshot: 'absent' }, 'snapshot: there is no "absent"'],
      [{ template: 'python' }, 'the snapshot\'s template is "bash"'],
      [{ limits: { diskMb: 64 } }, "the saved files, the code and the request's files need"],
    ] as const;
    for (const [fields, words] of refusals) {
      expect((await problemOf(await fleet.client.post({ snapshot, code, ...fields }), 400)).detail).toContain(words);
    }

    // An execution that is queued keeps the files that it was accepted with.
    await fleet.deployment.cli(['drain', '--cordon']);
    const { id } = await (await fleet.client.post({ snapshot, code }, { prefer: 'respond-async' })).json();
    await source.kill();
    await Sandbox.deleteSnapshot('trial', fleet.connection);
    await fleet.packsAfterCleanUp();
    await fleet.deployment.cli(['drain', '--uncordon']);
    await expect.poll(() => fleet.client.get(id)).toMatchObject({ stdout: `${expectedStdout}\n` });
    expect(await fleet.packsAfterCleanUp()).toEqual([]);
  });
});

it("keeps each key's snapshots to itself, refuses bad names, and deletes all with the key", async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const other = await fleet.otherKey();
  const source = await fleet.create(other);
  await source.files.write('file', 'private');
  const snapshots = [await source.createSnapshot(), await source.createSnapshot({ name: 'same' })];
  for (const name of ['same', ...snapshots.map(({ snapshotId }) => snapshotId)]) {
    await expect(fleet.create({ template: name })).rejects.toThrow('no template or snapshot');
    expect(await Sandbox.deleteSnapshot(name, fleet.connection)).toBe(false);
    expect((await fleet.client.post({ snapshot: name, code: 'true' })).status).toBe(400);
  }
  expect(await Sandbox.listSnapshots(fleet.connection).nextItems()).toEqual([]);
  await expect(Sandbox.createSnapshot(source.sandboxId, fleet.connection)).rejects.toThrow('not found');
  await expect(Sandbox.fork(source.sandboxId, fleet.connection)).rejects.toThrow('not found');
  expect((await new Client(fleet.api.url, other.apiKey).run({ snapshot: 'same', code: 'cat ~/file' })).stdout).toBe(
    'private',
  );

  for (const name of ['a b', 'default/mine', 'x'.repeat(129), 'a:b:c']) {
    await expect(source.createSnapshot({ name })).rejects.toThrow('is no name for a snapshot');
  }
  await expect(source.createSnapshot({ name: 'base' })).rejects.toThrow('a template is called "base"');
  await expect(Sandbox.deleteSnapshot('base', other)).rejects.toThrow('only the operator');
  const { snapshotId } = await source.createSnapshot({ name: `${'n'.repeat(128)}:${'t'.repeat(128)}` });
  expect(await Sandbox.deleteSnapshot(snapshotId, other)).toBe(true);

  await source.pause({ keepMemory: false });
  await fleet.deployment.cli(['keys', 'revoke', 'other']);
  expect(await fleet.packsAfterCleanUp()).toEqual([]);
  await expect.poll(() => fleet.redis.keys('fumehood:s[an]*:*')).toEqual([]);
  await expect.poll(() => fleet.redis.hgetall('fumehood:usage')).toEqual({});
});
