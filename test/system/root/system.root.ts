// What a sandbox with root can do, and who may have one.
import { createHash } from 'node:crypto';
import { Sandbox } from 'e2b';
import { expect, onTestFinished } from 'vitest';
import { until } from '../../support/deployment.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { fleetConfig, startFleet } from '../../support/fleet.js';
import { MockHosts } from '../../support/mock-hosts.js';
import { ADMIN, it, rootConfig, startRootFleet } from './root-fleet.js';

/** Like many real packages, this one makes an account, gives it files, and runs a command as it. */
const MAKE_PACKAGE = `
mkdir -p greeter/DEBIAN greeter/usr/bin greeter/etc && cd greeter
printf '#!/bin/sh\\ncat /etc/greeter.conf /var/lib/greeter/state\\n' >usr/bin/greet && chmod 755 usr/bin/greet
echo hello >etc/greeter.conf && echo /etc/greeter.conf >DEBIAN/conffiles
cat >DEBIAN/control <<END
Package: greeter
Version: 1.0
Architecture: all
Maintainer: Tests <tests@example.com>
Description: Greets
END
cat >DEBIAN/postinst <<END
#!/bin/sh -e
useradd --system greeter
install -d -o greeter -g greeter -m 750 /var/lib/greeter
runuser -u greeter -- sh -c 'echo installed >/var/lib/greeter/state'
chown greeter:greeter /var/lib/greeter/state
END
chmod 755 DEBIAN/postinst && dpkg-deb --build . ../greeter.deb >/dev/null && cat DEBIAN/control`;

async function publishPackage(builder: Sandbox, mock: MockHosts) {
  const control = await stdoutOf(builder, MAKE_PACKAGE);
  const content = Buffer.from(await builder.files.read('greeter.deb', { format: 'bytes' }));
  const hash = createHash('sha256').update(content).digest('hex');
  const index = `${control}Filename: greeter.deb\nSize: ${content.length}\nSHA256: ${hash}\n`;
  mock.files.set('/debian/greeter.deb', { type: 'application/octet-stream', content });
  mock.files.set('/debian/Packages', { type: 'text/plain', content: index });
}

it('installs a package with sudo apt-get from an allowed host, and keeps it through a pause and a snapshot', async () => {
  const mock = await new MockHosts().start();
  onTestFinished(() => mock.close());
  const host = `open.mock.test:${mock.httpPort}`;
  const fleet = await startRootFleet({
    workerCount: 2,
    config: {
      egress: { addresses: { 'open.mock.test': '127.0.0.1' } },
      keys: { default: { hosts: [host], privateRanges: ['127.0.0.1'] } },
    },
  });
  await publishPackage(await fleet.create(), mock);
  const useRepository = `sudo rm -rf /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] http://${host}/debian ./' | sudo tee /etc/apt/sources.list`;
  const install = 'sudo apt-get update && sudo apt-get install -y greeter';

  const offline = await fleet.create();
  await offline.commands.run(useRepository);
  expect((await failure(offline.commands.run(install))).stderr).toContain('This sandbox has no network');
  expect(mock.received).toEqual([]);

  const sandbox = await fleet.create({ network: { allowOut: [host] } });
  expect((await failure(sandbox.commands.run('greet'))).stderr).toContain('apt-get install works');
  await sandbox.commands.run(useRepository);
  await sandbox.commands.run(install);
  const copy = await fleet.create({ template: (await sandbox.createSnapshot()).snapshotId });
  await sandbox.pause();
  await (await fleet.holderOf(sandbox)).stop();
  await sandbox.connect();
  for (const each of [sandbox, copy]) {
    expect(await stdoutOf(each, 'greet; dpkg --verify greeter; id -un greeter')).toBe('hello\ninstalled\ngreeter\n');
  }
  await sandbox.commands.run('sudo apt-get purge -y greeter');
  expect(await sandbox.files.exists('/usr/bin/greet')).toBe(false);
  expect(await (await fleet.create()).files.exists('/usr/bin/greet')).toBe(false);
});

it("is root in the image's own files, with the usual folders", async () => {
  const fleet = await startRootFleet({
    config: { templates: { admin: { ...ADMIN, folders: ['/srv/data'], files: { greeting: 'hi' } } } },
  });
  const sandbox = await fleet.create();
  expect(await stdoutOf(sandbox, 'id -u; sudo whoami; echo $USER $PWD; ls; cat /root/notes /opt/tool/lib/one')).toBe(
    '0\nroot\nroot /home/user\nfrom-image\ngreeting\nprivate\none\n',
  );
  expect(await stdoutOf(sandbox, 'stat -c "%U %F" /workspace /mnt/data /srv/data /usr/bin | uniq')).toBe(
    'root directory\n',
  );
  // Root is not held back by a file's mode, and one file system holds the home folder and the rest.
  await sandbox.commands.run('chmod 0 /etc/hosts; echo 127.0.0.1 db >>/etc/hosts; ln greeting /etc/greeting');
  expect(await stdoutOf(sandbox, 'getent hosts db')).toMatch(/^127\.0\.0\.1 +db/);
  await sandbox.files.write('/usr/local/new/file', 'written');
  expect(await sandbox.files.getInfo('/usr/local/new/file')).toMatchObject({ owner: 'root', size: 7 });
});

it('gives no root to an execution of the same template', async () => {
  const fleet = await startRootFleet();
  const run = (fields: object) => fleet.client.run({ language: 'bash', ...fields });
  expect(
    await run({
      template: 'admin',
      code: 'id -u; cat /opt/tool/lib/one; touch /opt/x; cat /.fumehood-system/etc/shadow',
    }),
  ).toMatchObject({
    stdout: '65534\none\n',
    stderr: expect.stringMatching(/^.*Read-only file system\n.*(Permission denied|No such file or directory)\n$/),
  });
  const { snapshotId } = await (await fleet.create()).createSnapshot();
  const reply = await fleet.client.post({ language: 'bash', snapshot: snapshotId, code: 'true' });
  expect([reply.status, (await reply.json()).detail]).toEqual([
    400,
    expect.stringContaining('an execution never has root'),
  ]);
});

it('is refused to a key with no grant, with the line that would grant it', async () => {
  const fleet = await startRootFleet();
  const connection = await fleet.otherKey('intern');
  const listFor = async (apiKey: string) => {
    const reply = await fetch(`${fleet.api.url}/v1/templates`, { headers: { 'x-api-key': apiKey } });
    return (await reply.json()).templates.map(({ name, root }) => [name, root]);
  };
  await expect
    .poll(() => listFor(fleet.connection.apiKey))
    .toEqual([
      ['python', false],
      ['admin', true],
    ]);
  expect(await listFor(connection.apiKey)).toEqual([['python', false]]);

  const { message } = await failure(Sandbox.create('admin', connection));
  expect(message).toMatch(/^403: .*"admin" has root/);
  const [, grant] = /as in: (keys: .*)$/.exec(message) ?? [];
  fleet.deployment.write('fumehood.yaml', `${fleetConfig({ templates: { admin: ADMIN } })}${grant}\n`);
  const sandbox = await until('the grant', () => Sandbox.create('admin', connection).catch(() => {}));
  expect(await stdoutOf(sandbox, 'id -u')).toBe('0\n');
});

it('is refused by a worker whose config file has root but no grant, though the api knows of neither', async () => {
  const fleet = await startRootFleet({ workerCount: 0 });
  const templates = { admin: ADMIN };
  await fleet.addWorker({ FUMEHOOD_CONFIG: fleet.deployment.write('worker.yaml', fleetConfig({ templates })) });
  fleet.deployment.write('fumehood.yaml', fleetConfig({ templates: { admin: { ...ADMIN, root: false } } }));
  await expect
    .poll(async () => (await fleet.client.json('/v1/templates')).templates.at(-1))
    .toMatchObject({ name: 'admin', root: false });
  await expect(fleet.create()).rejects.toThrow(/^403: .*keys\.default\.root/);
});

it('restores no sandbox or snapshot for a key that has lost its grant', async () => {
  const fleet = await startRootFleet();
  const sandbox = await fleet.create();
  const { snapshotId } = await sandbox.createSnapshot();
  await sandbox.pause({ keepMemory: false });
  fleet.deployment.write('fumehood.yaml', fleetConfig({ templates: { admin: ADMIN } }));
  await expect.poll(async () => (await fleet.client.json('/v1/templates')).templates).toHaveLength(1);
  await expect(sandbox.connect()).rejects.toThrow('keys.default.root');
  await expect(fleet.create({ template: snapshotId })).rejects.toThrow('keys.default.root');
  expect(await sandbox.fork().then(String, String)).toContain('keys.default.root');
});

it('does not offer a template whose image was built before it had root, and keeps its stored sandboxes', async () => {
  const fleet = await startFleet({ workerCount: 1, templates: ['bash', 'python'] });
  const stored = await fleet.create();
  await stored.pause({ keepMemory: false });
  fleet.deployment.write('fumehood.yaml', fleetConfig(rootConfig({ templates: { bash: { root: true } } })));
  await expect
    .poll(() => fleet.create({ retries: 0 }).then((sandbox) => sandbox.kill().then(String), String))
    .toMatch(/was built before it had root.*fumehood images build bash/);
  await expect(stored.connect()).rejects.toThrow(/files are kept.*was built before it had root/);
  const { stdout } = await fleet.deployment.cli(['doctor']);
  expect(stdout).toContain('every protection holds in a container with root');
  expect(stdout).toContain('was built before it had root');
});

it('names the step that failed, with its exit code and its output', async () => {
  const config = { templates: { broken: { run: ['true', 'echo it went wrong\n(exit 7)\necho not reached'] } } };
  const fleet = await startFleet({ workerCount: 0, config });
  const { code, stderr } = await fleet.deployment.cli(['images', 'build', 'broken', '--quiet']);
  expect(code).toBe(1);
  expect(stderr).toMatch(/non-zero code: 7/);
  expect(stderr).toMatch(/^\s*it went wrong$/m);
  expect(stderr).not.toMatch(/^\s*not reached$/m);
});
