// A step of a build is a caller's code, and must gain no more than a sandbox with root does.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Template } from 'e2b';
import { expect, onTestFinished } from 'vitest';
import { until } from '../../support/deployment.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';
import { ATTEMPT_EACH } from '../../support/python-attempts.js';
import { attemptsWithRoot } from '../../support/root-attempts.js';
import { fromBash, it, logged, startBuildFleet } from './build-fleet.js';

it('gives a step no power over the kernel, the network, the guest or the host', { timeout: 400_000 }, async () => {
  let connections = 0;
  const listener = createServer(() => connections++).listen(0, '127.0.0.1');
  onTestFinished(() => void listener.close());
  await once(listener, 'listening');
  const fleet = await startBuildFleet({ templates: ['python'], env: { WORKER_SECRET: 'only-for-the-worker' } });
  const expected = {
    ...attemptsWithRoot((listener.address() as { port: number }).port),
    'sorted(name for name in os.environ if "SECRET" in name or "REDIS" in name)': [],
    '[os.fork() or os._exit(0) for _ in range(128)]': 'EAGAIN',
  };
  const expressions = Object.keys(expected);
  const folder = fleet.folderWith({ 'attempts.py': ATTEMPT_EACH, 'expressions.json': JSON.stringify(expressions) });
  // Each of these links leads to this test's own folder on the host, and stands where an engine or the worker makes a path.
  const target = fleet.folderWith({});
  const template = Template({ fileContextPath: folder })
    .fromTemplate('python')
    .copy('*', '/tmp/')
    .runCmd('EXPRESSIONS=$(cat /tmp/expressions.json) python /tmp/attempts.py >/opt/results')
    .setWorkdir('/')
    .runCmd(
      `cp /usr/bin/id /opt/id; chmod 6777 /opt/id; rm -rf /home /var/tmp; for path in /home /mnt /workspace /var/tmp /.fumehood-system /etc/hostname; do rm -rf $path; ln -s ${target} $path; done`,
    );
  await fleet.build('hostile', template);

  const sandbox = await fleet.create({ template: 'hostile' });
  const values = JSON.parse(await sandbox.files.read('/opt/results'));
  expect(Object.fromEntries(expressions.map((each, index) => [each, values[index]]))).toEqual(expected);
  expect(connections).toBe(0);
  expect(await stdoutOf(sandbox, 'stat -c %a /opt/id; touch /home/user/x; stat -c %F /home /mnt')).toBe(
    '755\ndirectory\nsymbolic link\n',
  );
  expect(['user', 'data', 'usr'].filter((name) => existsSync(join(target, name)))).toEqual([]);
});

it('ends a build once if its worker dies, if it takes too long, or if its template is deleted', {
  timeout: 400_000,
}, async () => {
  const fleet = await startBuildFleet();
  const slow = () => fromBash().runCmd('echo done >/opt/first').runCmd('echo begun; sleep 1000');
  const begin = async (name: string) => {
    const lines: string[] = [];
    const ending = failure(fleet.build(name, slow(), { onBuildLogs: ({ message }) => lines.push(message) }));
    await until('the step', () => lines.includes('begun'));
    return { ending, lines };
  };
  const isIdle = async () => (await engine.containersOf(fleet.deployment.id)).length === 0;

  const killed = await begin('slow');
  await fleet.workers[0].stop('SIGKILL');
  const next = await fleet.addWorker();
  expect((await killed.ending).message).toContain('The worker that was building it was lost');
  expect([logged(fleet.api, 'a build lost its worker').length, logged(next, 'build started')]).toEqual([1, []]);
  await until('its container to be reaped', isIdle);

  const deleted = await begin('doomed');
  expect(deleted.lines).toContain('Step 1 of 2: RUN echo done >/opt/first (cached)');
  await fleet.client.fetch('/templates/doomed', { method: 'DELETE' });
  await deleted.ending;
  await until('its container to go', isIdle);

  const stopped = await begin('slow');
  await next.stop();
  expect((await stopped.ending).message).toMatch(/^Step 2 .*The worker was stopped/);

  fleet.setConfig({ builds: { timeoutMs: 1000 } });
  await fleet.addWorker();
  expect((await failure(fleet.build('slow', slow()))).message).toContain('took over 1 s (builds.timeoutMs)');
  await until('its container to go', isIdle);
  expect(await Template.exists('slow', fleet.connection)).toBe(false);
});
