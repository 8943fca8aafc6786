// A writable system is saved as its differences from the image.
import { readFileSync } from 'node:fs';
import { type Sandbox, Volume } from 'e2b';
import { expect } from 'vitest';
import { MB } from '../../../src/core/contract/disk.js';
import { until } from '../../support/deployment.js';
import { stdoutOf } from '../../support/e2b.js';
import { fleetConfig } from '../../support/fleet.js';
import { ADMIN, it, rootConfig, startRootFleet } from './root-fleet.js';

const SCRIPT = readFileSync('test/system/state/odd-tree.py', 'utf8');
const oddTree = (sandbox: Sandbox, action: 'make' | 'describe') =>
  sandbox.commands
    .run(`python -c "$SCRIPT" ${action}`, { envs: { SCRIPT, IS_GVISOR: 'false' } })
    .then(({ stdout }) => stdout);

/** Each line changes what the image has in another way. */
const CHANGE_SYSTEM = `set -e
rm /usr/bin/yes
rm -r /usr/share/dpkg
rm -r /opt/tool; mkdir /opt/tool; echo two >/opt/tool/two
rm -r /etc/skel; ln -s /tmp /etc/skel
rm /etc/os-release; mkdir /etc/os-release; touch /etc/os-release/inner
mv /etc/apt /etc/apt.old
mv /usr/bin/tac /usr/bin/tac2; ln /usr/bin/tac2 /usr/bin/tac3
echo more >>/etc/passwd; chmod 0 /etc/group; chmod 700 /usr/share
rmdir /code
rm /etc/issue; python -c 'import socket; socket.socket(socket.AF_UNIX).bind("/etc/issue")'`;
const DESCRIBE_SYSTEM = `
find / -xdev \\( -path /home/user -o -path /tmp -o -path /dev -o -path /proc -o -path /sys -o -path /.fumehood \\) -prune \\
  -o -type s -o -type d -printf '%p d %m\\n' -o -printf '%p %y %m %s %T@ %l\\n' | sort
stat -c %h /usr/bin/tac2; cat /etc/passwd /etc/group`;

async function store(sandbox: Sandbox) {
  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
}

it('keeps every change to the system, and stores nothing else of it', async () => {
  const fleet = await startRootFleet();
  const sandbox = await fleet.create();
  await oddTree(sandbox, 'make');
  await sandbox.commands.run(CHANGE_SYSTEM);
  await sandbox.files.write('/etc/tagged', 'text', { metadata: { author: 'Ada' } });
  const describe = async (each: Sandbox) => (await oddTree(each, 'describe')) + (await stdoutOf(each, DESCRIBE_SYSTEM));
  const before = await describe(sandbox);
  expect(before).toContain('/opt/tool/two f');
  expect(before).not.toContain('/opt/tool/lib');

  // The second round saves what a restore has written, and not what a program has.
  for (let round = 0; round < 2; round++) {
    await store(sandbox);
    expect(await describe(sandbox)).toBe(before);
    expect((await sandbox.files.getInfo('/etc/tagged')).metadata).toEqual({ author: 'Ada' });
  }
  const [fork] = (await sandbox.fork()) as Sandbox[];
  expect(await describe(fork)).toBe(before);
  await fleet.dropSavedMemory(sandbox, fork);
  expect(await fleet.storedBytes()).toBeLessThan(12 * MB);
});

it('mounts volumes anywhere, and leaves their files out of a snapshot', async () => {
  const fleet = await startRootFleet();
  const volume = await Volume.create('data', fleet.connection);
  await volume.writeFile('/in', 'in');
  await expect(fleet.create({ volumeMounts: { '/opt/tool': volume } })).rejects.toThrow('is not empty');
  await expect(fleet.create({ volumeMounts: { '/var/run/data': volume } })).rejects.toThrow(
    '"/var/run" must be a folder',
  );
  const sandbox = await fleet.create({ volumeMounts: { '/usr/share/data': volume } });
  await sandbox.commands.run('cd /usr/share/data; cp in out');
  await store(sandbox);
  expect(await stdoutOf(sandbox, 'ls /usr/share/data')).toBe('in\nout\n');
  expect(await volume.readFile('/out')).toBe('in');
  const copy = await fleet.create({ template: (await sandbox.createSnapshot()).snapshotId });
  expect(await stdoutOf(copy, 'ls /usr/share/data')).toBe('');

  // A folder of the image that was emptied for a volume stays empty of the image's files.
  await copy.commands.run('rm -r /opt/tool/*');
  const template = (await copy.createSnapshot()).snapshotId;
  const emptied = await fleet.create({ template, volumeMounts: { '/opt/tool': volume } });
  await store(emptied);
  expect(await emptied.commands.run('ls /opt/tool')).toMatchObject({ stdout: 'in\nout\n', stderr: '' });
});

it('restores a sandbox that removed a large folder of the image, and then used up its inodes', async () => {
  const fleet = await startRootFleet({ config: { sandboxes: { homeMb: 8 } } });
  const sandbox = await fleet.create();
  // Under bubblewrap only memory bounds the number of files, so the loop has an end of its own.
  await sandbox.commands.run('rm -r /usr/lib/python3*; for n in $(seq 2000); do : >$n || break; done 2>/dev/null');
  const before = await stdoutOf(sandbox, 'ls . /usr/lib');
  await store(sandbox);
  expect(await stdoutOf(sandbox, 'ls . /usr/lib')).toBe(before);
});

it("lays the changes over a rebuilt image, and removes nothing of it that the sandbox didn't", async () => {
  const fleet = await startRootFleet();
  const sandbox = await fleet.create();
  // dpkg makes each new folder under another name, and then renames it.
  await sandbox.commands.run('cd /opt; rm -r tool; mkdir fonts.new; mv fonts.new fonts; touch fonts/installed');
  await sandbox.pause({ keepMemory: false });

  const admin = { ...ADMIN, run: [...ADMIN.run, 'mkdir /opt/fonts; touch /opt/fonts/rebuilt'] };
  fleet.deployment.write('fumehood.yaml', fleetConfig(rootConfig({ templates: { admin } })));
  expect(await fleet.deployment.cli(['images', 'build', 'admin'])).toMatchObject({ code: 0 });
  await until('the new image', async () => {
    const trial = await fleet.create();
    return trial.files.exists('/opt/fonts').finally(() => trial.kill());
  });
  await sandbox.connect();
  expect(await stdoutOf(sandbox, 'find /opt -type f | sort')).toBe('/opt/fonts/installed\n/opt/fonts/rebuilt\n');
});

it('keeps the files when the operator takes root from the template, or gives it', async () => {
  const fleet = await startRootFleet();
  const setRoot = async (root: boolean) => {
    fleet.deployment.write('fumehood.yaml', fleetConfig(rootConfig({ templates: { admin: { ...ADMIN, root } } })));
    return until('the config', async () => {
      const sandbox = await fleet.create().catch(() => {});
      if (sandbox && ((await stdoutOf(sandbox, 'id -u')) === '0\n') === root) return sandbox;
      await sandbox?.kill();
    });
  };
  const withRoot = await fleet.create();
  await withRoot.files.write('/etc/kept', 'system');
  await withRoot.pause({ keepMemory: false });

  const without = await setRoot(false);
  await expect(withRoot.connect()).rejects.toThrow(/saved with root.*They are kept/);
  await without.commands.run('echo home >from-image; echo data >/mnt/data/file');
  await without.pause({ keepMemory: false });

  await setRoot(true);
  await Promise.all([withRoot.connect(), without.connect()]);
  expect(await withRoot.files.read('/etc/kept')).toBe('system');
  expect(await stdoutOf(without, 'id -u; cat from-image /mnt/data/file')).toBe('0\nhome\ndata\n');
});
