// Volumes: their files through the API, and in the sandboxes that mount them.
import { randomBytes } from 'node:crypto';
import { type Sandbox, Volume, VolumePathNotFoundError } from 'e2b';
import { describe, expect, it } from 'vitest';
import { MB } from '../../../src/core/contract/disk.js';
import { stdoutOf } from '../../support/e2b.js';
import { startFleet } from '../../support/fleet.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

const listing = (sandbox: Sandbox, path: string) => stdoutOf(sandbox, `cd ${path}; grep -r '' . | sort; true`);

describe.each(useBothKindsOfStorage())('on %s', (_kind, open) => {
  it('is shared by the API and the sandboxes that mount it, and outlives them', async () => {
    const fleet = await startFleet({ storage: await open() });
    const volume = await Volume.create('data', fleet.connection);
    const large = randomBytes(5 * MB + 3);
    await volume.writeFile('/in/large', new Blob([large]).stream(), { force: true, uid: 7, mode: 0o640 });
    const first = await fleet.create({ volumeMounts: { '/mnt/my-data': volume } });
    expect(Buffer.from(await first.files.read('/mnt/my-data/in/large', { format: 'bytes' })).equals(large)).toBe(true);
    expect((await first.getInfo()).volumeMounts).toEqual([{ name: 'data', path: '/mnt/my-data' }]);

    await first.commands.run(
      'cd /mnt/my-data; echo out >out; ln out hard; ln -s out link; truncate -s 1M sparse; echo x >>sparse; mv in/large .',
    );
    expect(await volume.readFile('/out')).toBe('out\n');
    expect(await volume.readFile('/sparse')).toBe(`${'\0'.repeat(MB)}x\n`);
    expect((await volume.list('/')).map(({ name, type }) => `${name} ${type}`)).toEqual([
      'hard file',
      'in directory',
      'large file',
      'link symlink',
      'out file',
      'sparse file',
    ]);
    expect(await volume.getInfo('/in')).toMatchObject({ uid: 7 });
    expect(await fleet.storedBytes()).toBeLessThan(5.1 * MB);
    await volume.writeFile('/in/late', 'late');
    await volume.remove('/sparse');
    expect(await stdoutOf(first, 'cd /mnt/my-data; cat in/late; ls; stat -c %a large')).toBe(
      'latehard\nin\nlarge\nlink\nout\n640\n',
    );

    // A snapshot leaves the volume out, a fork mounts it too, and a kill saves what was written last.
    const fromSnapshot = await fleet.create({ template: (await first.createSnapshot()).snapshotId });
    expect(await fromSnapshot.files.exists('/mnt/my-data')).toBe(false);
    const [fork] = (await first.fork()) as Sandbox[];
    await fork.commands.run('echo last >/mnt/my-data/last');
    await fork.kill();
    await first.pause();
    await (await fleet.holderOf(first)).stop();
    await expect(Volume.destroy(volume.volumeId, fleet.connection)).rejects.toThrow('mounted by 1');
    await first.connect();
    expect(await stdoutOf(first, 'cd /mnt/my-data; cat last; stat -c %h out')).toBe('last\n2\n');

    await Promise.all([first.kill(), fromSnapshot.kill()]);
    expect(Buffer.from(await volume.readFile('/large', { format: 'bytes' })).equals(large)).toBe(true);
    expect(await Volume.destroy(volume.volumeId, fleet.connection)).toBe(true);
    await expect.poll(fleet.storedBytes).toBeLessThan(10_000);
  });

  it('merges what two sandboxes write, and keeps both versions of a file that both changed', async () => {
    const fleet = await startFleet({ storage: await open() });
    const volume = await Volume.create('shared', fleet.connection);
    for (const path of ['both', 'gone/old']) await volume.writeFile(path, 'old', { force: true });
    const [a, b] = await Promise.all(
      ['/home/user/v', '/workspace'].map((path) => fleet.create({ volumeMounts: { [path]: 'shared' } })),
    );
    await a.files.write('v/from-a', 'a');
    await expect.poll(() => b.files.exists('/workspace/from-a')).toBe(true);

    // While a sandbox is paused it takes in nothing, so its next changes are made to an old copy.
    await b.commands.run(
      'cd /workspace; (until [ -e ~/go ]; do :; done; echo b >both; echo b >gone/new) >/dev/null 2>&1 &',
    );
    await b.pause();
    await a.commands.run('cd v; echo a >both; rm -r gone');
    expect(await volume.readFile('both')).toBe('a\n');
    await b.connect();
    await b.commands.run('touch ~/go; until [ -e /workspace/gone/new -o ! -e /workspace/gone ]; do :; done');
    await volume.list('/');
    await volume.list('/');
    const [seenByA, seenByB] = await Promise.all([listing(a, 'v'), listing(b, '/workspace')]);
    expect(seenByA).toBe(seenByB);
    // If the worker brought the copy up to date before the program wrote, there was no conflict.
    expect(['./both.conflict-1:a\n./both:b\n./from-a:a\n./gone/new:b\n', './both:b\n./from-a:a\n']).toContain(seenByA);

    const names = Array.from({ length: 20 }, (_, index) => `n${index}`);
    await Promise.all([
      ...names.map((name) => volume.writeFile(`api/${name}`, name, { force: true })),
      a.commands.run('mkdir v/a; for i in $(seq 20); do echo $i >v/a/$i; echo a$i >>v/log; sleep 0.05; done'),
      b.commands.run('cd /workspace; mkdir b; for i in $(seq 20); do echo $i >b/$i; echo b$i >>log; sleep 0.05; done'),
    ]);
    await Promise.all([a.kill(), b.kill()]);
    for (const folder of ['api', 'a', 'b']) expect(await volume.list(folder)).toHaveLength(20);
    const logs = (await volume.list('/')).filter(({ name }) => name.startsWith('log'));
    const lines = (await Promise.all(logs.map(({ path }) => volume.readFile(path)))).join('').trim().split('\n');
    expect(new Set(lines).size).toBe(40);
  });
});

it('refuses to discard writes that could not be saved, until it is asked twice', async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const volume = await Volume.create('v', fleet.connection);
  await volume.writeFile('kept', 'kept');
  const sandbox = await fleet.create({ volumeMounts: { '/home/user/v': volume } });
  await sandbox.commands.run('mv v elsewhere');
  expect(await volume.readFile('kept')).toBe('kept');
  expect(await stdoutOf(sandbox, 'cat v/kept elsewhere/kept')).toBe('keptkept');

  await sandbox.commands.run('cd v; for i in $(seq 20); do n=$(printf "%0250d" 0); mkdir $n; cd $n; done');
  await expect
    .poll(async () => (await sandbox.commands.run('true')).stderr)
    .toContain('The volume "v" could not be saved');
  await expect(sandbox.kill()).rejects.toThrow('Kill it again to discard its changes');
  expect(await stdoutOf(sandbox, 'echo alive')).toBe('alive\n');
  expect(await sandbox.kill()).toBe(true);

  const timingOut = await fleet.create({ volumeMounts: { '/mnt/data': volume } });
  await timingOut.commands.run('rm -rf /mnt/data/*; echo last >/mnt/data/last');
  await timingOut.setTimeout(0);
  await expect.poll(() => timingOut.isRunning()).toBe(false);
  await expect.poll(() => volume.readFile('last').catch(String)).toBe('last\n');
});

it("refuses paths that can't be mounted, a volume that does not fit, and another key's volume", async () => {
  const fleet = await startFleet({ workerCount: 1, config: { sandboxes: { homeMb: 8 } } });
  const [volume, second] = await Promise.all(['v', 'w'].map((name) => Volume.create(name, fleet.connection)));
  const refusals = [
    [{ relative: volume }, 'must be an absolute path'],
    [{ '/mnt/../etc': volume }, 'must be an absolute path'],
    [{ '/': volume }, 'must be an absolute path'],
    [{ '/proc/v': volume }, "belongs to the container's system"],
    [{ '/home': volume }, 'would hide /home/user'],
    [{ '/a:b': volume }, 'is outside the writable folders'],
    [{ '/usr': volume }, 'the template has files'],
    [{ '/bin/v': volume }, 'the template has files, or a link'],
    [{ '/a': volume, '/a/b': second }, 'overlaps'],
    [{ '/a': volume, '/b': volume }, 'is mounted twice'],
    [{ '/a': 'absent' }, 'there is no volume "absent"'],
  ] as const;
  for (const [volumeMounts, words] of refusals)
    await expect(fleet.create({ volumeMounts }), words).rejects.toThrow(words);
  await expect(fleet.create({ ...(await fleet.otherKey()), volumeMounts: { '/a': 'v' } })).rejects.toThrow(
    'there is no volume',
  );

  const source = await fleet.create();
  await source.files.write('full/file', 'x');
  const template = (await source.createSnapshot()).snapshotId;
  await expect(fleet.create({ template, volumeMounts: { '/home/user/full': volume } })).rejects.toThrow('is not empty');
  await expect(volume.getInfo('file')).rejects.toThrow(VolumePathNotFoundError);

  const sandbox = await fleet.create({ volumeMounts: { '/data/one': volume, '/tmp/two': second } });
  await volume.writeFile('large', new Blob([randomBytes(9 * MB)]));
  await expect(fleet.create({ volumeMounts: { '/mnt/data': volume } })).rejects.toThrow('They do not fit');
  await sandbox.files.write('/data/one/small', 'small');
  expect((await volume.list('/')).map(({ name, size }) => `${name} ${size}`)).toEqual([`large ${9 * MB}`, 'small 5']);
});
