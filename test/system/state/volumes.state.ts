// Volumes: their files through the API, and in the sandboxes that mount them.
import { randomBytes } from 'node:crypto';
import { Sandbox, Volume, VolumePathNotFoundError } from 'e2b';
import { describe, expect, it } from 'vitest';
import { MB } from '../../../src/core/contract/disk.js';
import { stdoutOf } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';
import { startFleet } from '../../support/fleet.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

/** This makes a path that is too long to be saved. */
const MAKE_TOO_DEEP = 'n=$(printf "%0250d" 0); mkdir -p $(for i in $(seq 20); do printf $n/; done)';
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
    const { snapshotId } = await first.createSnapshot();
    const fromSnapshot = await fleet.create({ template: snapshotId });
    // A VM that is restored with its memory keeps the mount point.
    if (engine.keepsMemory) expect(await fromSnapshot.files.list('/mnt/my-data')).toEqual([]);
    else expect(await fromSnapshot.files.exists('/mnt/my-data')).toBe(false);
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
    // A VM's snapshot has its memory too.
    if (engine.keepsMemory) await Sandbox.deleteSnapshot(snapshotId, fleet.connection);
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

    // While a copy cannot be read, it takes in nothing, so these changes are made to an old one.
    await b.commands.run(`cd /workspace; (${MAKE_TOO_DEEP}); echo b >both; echo b >gone/new`);
    await a.commands.run('cd v; echo a >both; rm -r gone');
    expect(await volume.readFile('both')).toBe('a\n');
    await b.commands.run('rm -r /workspace/000*');
    const merged = './both.conflict-1:a\n./both:b\n./from-a:a\n./gone/new:b\n';
    await expect.poll(() => volume.list('/').then(() => listing(a, 'v'))).toBe(merged);
    expect(await listing(b, '/workspace')).toBe(merged);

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

  await sandbox.commands.run(`cd v; ${MAKE_TOO_DEEP}`);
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
    [{ '/usr/bin/v': volume }, 'or very many beside it'],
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

it('restores a sandbox without a volume that no longer fits, or whose path is taken, and keeps its files', async () => {
  const fleet = await startFleet({ workerCount: 1, config: { sandboxes: { homeMb: 8 } } });
  const [volume, other] = await Promise.all(['v', 'w'].map((name) => Volume.create(name, fleet.connection)));
  await volume.writeFile('a', 'a');
  const sandbox = await fleet.create({ volumeMounts: { '/mnt/v': volume, '/home/user/w': other } });
  // The worker makes a missing folder again, and may do so between the two steps.
  await sandbox.commands.run('echo own >file; until rmdir w && ln -sT file w; do :; done');
  await expect(sandbox.createSnapshot()).rejects.toThrow('must be a folder');
  await volume.writeFile('large', new Blob([randomBytes(9 * MB)]));
  await fleet.addWorker();
  await fleet.workers[0].stop('SIGKILL');
  await expect.poll(async () => (await fleet.infoOf(sandbox)).stored).toBe(true);

  const { stdout, stderr } = await sandbox.commands.run('cat w; ls /mnt/v; echo aside >/mnt/v/aside');
  expect(stdout).toBe('own\n');
  expect(stderr).toMatch(/"v" could not be mounted. They do not fit.*nothing in \/mnt\/v reaches the volume/);
  expect(stderr).toContain('"w" could not be mounted');
  const { snapshotId } = await sandbox.createSnapshot();
  const result = await fleet.client.run({ snapshot: snapshotId, language: 'bash', code: 'cat /mnt/v/aside' });
  expect(result.stdout).toBe('aside\n');
  expect(await stdoutOf(await fleet.create(), 'ls /mnt')).toBe('data\n');
  await volume.remove('large');
  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
  expect(await stdoutOf(sandbox, 'cat /mnt/v/*; rm /mnt/v/aside w')).toBe('aside\n');
  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
  expect(await stdoutOf(sandbox, 'cat /mnt/v/*')).toBe('a');
});

it('shows another key neither a volume, nor the path at which it was mounted, and keeps the root read-only', async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const other = await fleet.otherKey();
  const volume = await Volume.create('v', fleet.connection);
  const second = await Volume.create('w', fleet.connection);
  const sandbox = await fleet.create({ volumeMounts: { '/secret-project/in': volume, '/usr/local/secret': second } });
  const writes =
    'for path in / /secret-project /usr/local /secret-project/in; do touch $path/x 2>/dev/null && echo $path; done';
  expect(await stdoutOf(sandbox, `${writes}; ls /usr/local/secret`)).toBe('/secret-project/in\n');
  expect(await stdoutOf(await fleet.create(other), 'ls / /usr/local')).not.toContain('secret');

  await expect(Volume.getInfo(volume.volumeId, other)).rejects.toThrow('not found');
  expect(await Volume.destroy(volume.volumeId, other)).toBe(false);
  expect(await Volume.list(other)).toEqual([]);
  const statusWith = async (token?: string) => {
    const headers = token ? { authorization: `Bearer ${token}` } : undefined;
    return (await fetch(`${fleet.api.url}/volumecontent/${volume.volumeId}/dir?path=/`, { headers })).status;
  };
  const tokens = [volume.token, second.token, other.apiKey, undefined];
  expect(await Promise.all(tokens.map(statusWith))).toEqual([200, 401, 401, 401]);
});

it("restores a sandbox whose image has files at a volume's path now, and tells a kill of writes that may be lost", async () => {
  const fleet = await startFleet();
  const volume = await Volume.create('v', fleet.connection);
  const sandbox = await fleet.create({ volumeMounts: { '/mnt/v': volume } });
  await sandbox.files.write('file', 'kept');
  await sandbox.pause({ keepMemory: false });
  // Moving the path onto the image's files has the same effect as a new image, and needs no build.
  const key = `fumehood:sandbox:${sandbox.sandboxId}`;
  await fleet.redis.hset(
    key,
    'description',
    String(await fleet.redis.hget(key, 'description')).replace('/mnt/v', '/etc/apt'),
  );
  await sandbox.connect();
  expect(await sandbox.commands.run('cat file')).toMatchObject({
    stdout: 'kept',
    stderr: expect.stringContaining('"v" could not be mounted'),
  });

  await (await fleet.holderOf(sandbox)).stop('SIGKILL');
  await expect.poll(async () => (await fleet.infoOf(sandbox)).stored).toBe(true);
  expect(await sandbox.files.read('file')).toBe('kept');
  await expect(sandbox.kill()).rejects.toThrow('its last writes to volumes may be missing');
  expect(await sandbox.isRunning()).toBe(false);
});

it('takes no file for changed because of where its zeros and holes are', async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const volume = await Volume.create('shared', fleet.connection);
  const mount = () => fleet.create({ volumeMounts: { '/workspace/shared': volume } });
  const treeOfVolume = () => fleet.redis.hget(`fumehood:volume:${volume.volumeId}`, 'tree');
  const content = Buffer.alloc(200_000).fill('x', 70_000, 70_010);
  await volume.writeFile('/uploaded', new Blob([content]));
  const uploadedTree = await treeOfVolume();

  const sandbox = await mount();
  await (await mount()).kill();
  expect(await treeOfVolume()).toBe(uploadedTree);

  // The file is replaced with a copy that has no holes, and then with one that has small ones.
  for (const option of ['never', 'always']) {
    await sandbox.commands.run(`cp -p --sparse=${option} shared/uploaded copy; mv copy shared/uploaded`, {
      cwd: '/workspace',
    });
    expect(Buffer.from(await volume.readFile('/uploaded', { format: 'bytes' })).equals(content)).toBe(true);
    expect(await treeOfVolume()).toBe(uploadedTree);
  }
});
