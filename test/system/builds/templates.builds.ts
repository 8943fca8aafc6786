// Builds, uses, rebuilds and deletes templates through E2B's JavaScript SDK.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Sandbox, Template, waitForFile, waitForPort } from 'e2b';
import { expect, onTestFinished } from 'vitest';
import { readLedger } from '../../../src/worker/images/fetched/ledger.js';
import { serveAptRepository } from '../../support/apt-repository.js';
import { until } from '../../support/deployment.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';
import { fromBash, it, logged, startBuildFleet } from './build-fleet.js';

const cachedSteps = ({ log }: { log: string[] }) =>
  log.flatMap((line) => /^Step (\d+) .*\(cached\)$/.exec(line)?.[1] ?? []).join();

it('builds a template, rebuilds only what changed, serves it from another worker, and frees it', {
  timeout: 400_000,
}, async () => {
  const apt = await serveAptRepository('greeter');
  const fleet = await startBuildFleet({ config: { egress: apt.egress, keys: { default: apt.grants } } });
  const recipe = (edition: string) =>
    fromBash(
      fleet.folderWith({ 'src/run.sh': 'echo running', 'src/lib/é x': 'odd', 'notes.txt': edition, 'list.txt': 'a' }),
    )
      .runCmd(apt.useCommand)
      .aptInstall('greeter')
      .setEnvs({ TOKEN: 'only-for-the-build', PATH: '/opt/bin:$PATH' })
      .copy('list.txt', '/tmp/')
      .runCmd(
        'rm /usr/bin/bc; rm -r /usr/share/zoneinfo; mkdir -m 700 /opt/bin; echo "$PATH" >/opt/bin/path; chmod 600 /opt/bin/path',
      )
      .setWorkdir('/app')
      .copy('src', '.', { mode: 0o755 })
      .copy('notes.txt', '/home/user/')
      .runCmd('echo $TOKEN $USER $PWD $(cat /tmp/list.txt) | wc -w >count; ln count same');
  const first = await fleet.build('tools', recipe('first'));
  expect([cachedSteps(first), first.log.join('\n')]).toEqual(['', expect.stringContaining('Setting up greeter')]);

  const look =
    'id -u; greeter; ./run.sh; cat count same "lib/é x" ~/notes.txt; echo " [$TOKEN]"; cut -d: -f2 /opt/bin/path; ls /tmp /usr/bin/bc /usr/share/zoneinfo 2>&1 | grep -c -e list -e "No such"';
  const expected = (edition: string) => `65534\ngreeter\nrunning\n4\n4\nodd${edition} []\n/opt/bin\n2\n`;
  const old = await fleet.create({ template: 'tools' });
  expect(await stdoutOf(old, look)).toBe(expected('first'));
  await old.files.write('relative', 'in the workdir');
  expect(await stdoutOf(old, 'rm run.sh; cat /app/relative; touch /opt/x 2>&1; true')).toMatch(
    /^in the workdir.*Read-only/,
  );
  const run = () => fleet.client.run({ template: 'TOOLS', code: `cd /app; ${look}` });
  expect(await run()).toMatchObject({
    status: 'succeeded',
    language: 'bash',
    template: 'tools',
    stdout: expected('first'),
  });

  const requests = apt.mock.received.length;
  const same = await fleet.build('tools', recipe('first'));
  expect([cachedSteps(same), same.templateId]).toEqual(['1,2,3,4,5,6,7,8,9', first.templateId]);
  expect(same.log).not.toContain('Making the image, and trying it');
  expect(cachedSteps(await fleet.build('tools', recipe('second')))).toBe('1,2,3,4,5,6,7');
  expect(apt.mock.received).toHaveLength(requests);

  // The second worker finds no image on its host, and the first has gone.
  await old.pause({ keepMemory: false });
  await fleet.workers[0].stop();
  const importer = engine.importer(fleet.deployment.id);
  for (const id of (await readLedger(fleet.deployment.dir)).keys()) expect(await importer.remove(id)).toBe(true);
  const second = await fleet.addWorker();
  expect(await run()).toMatchObject({ stdout: expected('second') });
  const fresh = await fleet.create({ template: first.templateId });
  expect(await stdoutOf(fresh, look)).toBe(expected('second'));
  expect([logged(second, 'an image was fetched').length, logged(second, 'build started')]).toEqual([1, []]);

  // What was made from a template outlives it, with the image that it had.
  await fleet.client.fetch('/templates/tools', { method: 'DELETE' });
  expect(await Template.exists('tools', fleet.connection)).toBe(false);
  await expect(fleet.create({ template: 'tools' })).rejects.toThrow('does not exist');
  await old.connect();
  const { snapshotId } = await old.createSnapshot();
  await Promise.all([old.kill(), fresh.kill()]);
  const copy = await fleet.create({ template: snapshotId });
  expect(await stdoutOf(copy, 'greeter; ls; cat ~/notes.txt')).toBe('greeter\ncount\nlib\nrelative\nsame\nfirst');
  expect(await fleet.client.run({ snapshot: snapshotId, code: 'greeter; cat /app/relative' })).toMatchObject({
    stdout: 'greeter\nin the workdir',
  });

  const images = [...(await readLedger(fleet.deployment.dir)).keys()];
  await copy.kill();
  await Sandbox.deleteSnapshot(snapshotId, fleet.connection);
  await until('the images to go', async () => (await readLedger(fleet.deployment.dir)).size === 0);
  expect(await Promise.all(images.map((id) => importer.find(id)))).toEqual(images.map(() => undefined));
  expect(await fleet.packsAfterCleanUp()).toEqual([]);
  const everything = JSON.stringify([...fleet.workers, fleet.api].map(({ logs }) => logs)) + (await second.scrape());
  expect(everything).not.toMatch(/only-for-the-build|tools/);
  expect(second.logs.filter(({ level }) => level === 'error')).toEqual([]);
});

it('gives root to a key that has it, starts a server, builds on a built template, and shares it', {
  timeout: 400_000,
}, async () => {
  const keys = { default: { root: true }, friend: { sharedTemplates: ['default/site'] }, stranger: { builds: true } };
  const fleet = await startBuildFleet({ templates: ['python'], workerCount: 2, config: { keys } });
  const site = Template()
    .fromTemplate('python')
    .setEnvs({ GREETING: 'hello' })
    .setWorkdir('/srv/site')
    .setStartCmd('echo $GREETING >index.html; exec python3 -m http.server 8000', waitForPort(8000));
  await fleet.build('site', site);
  const get = 'id -u; python3 -c "import urllib.request as u; print(u.urlopen(\'http://localhost:8000\').read())"';
  const sandbox = await fleet.create({ template: 'site' });
  await sandbox.commands.run('echo changed >/usr/local/note');
  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
  const [fork] = await sandbox.fork();
  for (const each of [sandbox, fork as Sandbox])
    expect(await stdoutOf(each, `${get}; cat /usr/local/note`)).toBe("0\nb'hello\\n'\nchanged\n");
  expect(await fleet.client.run({ template: 'site', code: 'import os; print(os.getuid())' })).toMatchObject({
    stdout: '65534\n',
  });

  const [friend, stranger] = [await fleet.otherKey('friend'), await fleet.otherKey('stranger')];
  // The build's variables are for its own key alone.
  expect(await stdoutOf(await Sandbox.create('default/site', friend), get)).toBe("65534\nb'\\n'\n");
  for (const name of ['site', 'default/site'])
    await expect(Sandbox.create(name, stranger)).rejects.toThrow('does not exist');

  const child = () => Template().fromTemplate('site').runCmd('echo $GREETING $PWD >/opt/child');
  await fleet.build('child:v1', child());
  expect(await stdoutOf(await fleet.create({ template: 'child:v1' }), `${get}; cat /opt/child`)).toBe(
    "0\nb'hello\\n'\nhello /srv/site\n",
  );
  const broken = await failure(
    fleet.build('child:v1', child().setStartCmd('echo no licence; exit 7', waitForFile('/ready'))),
  );
  expect(broken.message).toMatch(/start command ended with 7.*no licence/s);
  expect((await fleet.client.json('/v1/templates')).templates.at(-1)).toMatchObject({
    name: 'site',
    root: true,
    languages: [{ name: 'python' }, { name: 'bash' }],
  });
});

it('replaces a link with a copied file, and rebuilds under a new encryption key', { timeout: 400_000 }, async () => {
  const [oldKey, newKey] = ['old', 'new'].map((word) => word.repeat(12));
  const fleet = await startBuildFleet({ env: { FUMEHOOD_ENCRYPTION_KEY: oldKey } });
  const recipe = () =>
    fromBash(fleet.folderWith({ 'overlay/a': 'copied ', b: 'copied ' }))
      .runCmd('cd /opt; echo kept >real; ln -s real a; ln -s real b')
      .copy('overlay', '/opt')
      .copy('b', '/opt/');
  await fleet.build('tool', recipe());
  await fleet.workers[0].stop();
  await fleet.addWorker({ FUMEHOOD_ENCRYPTION_KEY: newKey });
  await fleet.build('tool', recipe());
  expect((await fleet.client.run({ template: 'tool', code: 'cd /opt; cat a b real' })).stdout).toBe(
    'copied copied kept\n',
  );
});

it('sends a registry its login, and keeps that out of every log and record', { timeout: 400_000 }, async () => {
  const password = 'a-registry-password';
  const basic = btoa(`me:${password}`);
  const received: unknown[] = [];
  const registry = createServer(({ headers }, response) => {
    received.push(headers.authorization);
    response.writeHead(401, { 'www-authenticate': 'Basic' }).end(headers.authorization);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void registry.close());
  await once(registry, 'listening');
  const address = `127.0.0.1:${(registry.address() as { port: number }).port}`;
  const grants = { registries: [`http://${address}`], privateRanges: ['127.0.0.1'] };
  const fleet = await startBuildFleet({ config: { keys: { default: grants } }, env: { FUMEHOOD_LOG_LEVEL: 'debug' } });
  const commands: unknown[] = [];
  const monitor = (await fleet.redis.monitor()).on('monitor', (_time, args) => commands.push(args));
  onTestFinished(() => monitor.disconnect());

  const refused = await failure(fleet.build('a', Template().fromImage(`${address}/a`, { username: 'me', password })));
  expect([refused.message, received]).toEqual([
    expect.stringContaining('refused the login'),
    [undefined, `Basic ${basic}`],
  ]);
  await until('the last record', () => JSON.stringify(commands).includes('refused the login'));
  const everything = JSON.stringify([
    commands,
    refused.log,
    [fleet.api, ...fleet.workers].map(({ logs, stderr }) => [logs, stderr]),
  ]);
  expect([password, basic].filter((secret) => everything.includes(secret))).toEqual([]);
});

it("waits for the port that a Dockerfile's CMD opens, and gives its last user's home", {
  timeout: 400_000,
}, async () => {
  const fleet = await startBuildFleet({ templates: ['python'] });
  const Dockerfile = `FROM template/python
COPY overlay/ /
USER root
RUN echo settings >~/.toolrc
CMD sleep 1; python3 -m http.server 8080`;
  const folder = fleet.folderWith({ 'overlay/bin/note': 'through the link' });
  const { log } = await fleet.build('served', Template({ fileContextPath: folder }).fromDockerfile(Dockerfile));
  expect(log).toContain('Each sandbox will wait for port 8080');
  const sandbox = await fleet.create({ template: 'served' });
  const look = ': >/dev/tcp/127.0.0.1/8080 && touch ~/new && cat ~/.toolrc /usr/bin/note';
  expect(await stdoutOf(sandbox, look)).toBe('settings\nthrough the link');
  expect(await sandbox.files.read('~/.toolrc')).toBe('settings\n');
});

it("names a failed step and its cause, keeps the previous build, and keeps each key's cache apart", {
  timeout: 400_000,
}, async () => {
  const fleet = await startBuildFleet({ config: { keys: { other: { builds: true } } } });
  const good = () => fromBash().runCmd('cat /proc/sys/kernel/random/uuid >/opt/id');
  const idOf = async (connection = fleet.connection) =>
    stdoutOf(await Sandbox.create('tools', connection), 'cat /opt/id');
  await fleet.build('tools', good());
  const id = await idOf();

  for (const [command, message] of [
    [
      'seq 100000; echo \x1b[31mthe cause >&2; exit 3',
      /^Step 2 \(RUN seq .*\) failed\. It ended with exit code 3\. Its last output:\n99982\n.*100000\nthe cause$/s,
    ],
    [
      'curl -sS http://example.invalid/x --fail',
      /exit code 22.*denied example.invalid:80: the operator has not allowed/,
    ],
    ['cat /dev/zero >/opt/big', /may change 128 MiB \(builds.systemMb\)/],
    ['tail /dev/zero', /ran out of memory: it has 512 MiB/],
    ['truncate -s 1T /opt/sparse', /^Making the image failed.*builds.imageMb/],
    ['ln -sf /proc/self/environ /etc/passwd', /\/etc\/passwd must be a plain file/],
    ['touch /opt/.wh.id', /removal of a file/],
    ["touch $'/opt/\\xff'", /is not UTF-8/],
  ] as const) {
    const { message: actual, log } = await failure(fleet.build('tools', good().runCmd(command)));
    expect(actual).toMatch(message);
    expect(log.length).toBeLessThan(4100);
  }
  expect((await failure(fleet.build('tools', good().setUser('a b')))).message).toMatch(/^Step 2 .*no name for a user/);
  expect(await idOf()).toBe(id);
  expect((await fleet.client.json('/v1/egress-log')).entries).toMatchObject([
    { host: 'example.invalid', decision: 'denied', buildId: expect.any(String) },
  ]);

  const other = await fleet.otherKey();
  expect(cachedSteps(await fleet.build('tools', good(), other))).toBe('');
  expect(await idOf(other)).not.toBe(id);
  await fleet.build('tools', good(), { skipCache: true });
  expect(await idOf()).not.toBe(id);
  expect(fleet.workers[0].logs.filter(({ level }) => level === 'error')).toEqual([]);
});
