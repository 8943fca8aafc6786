// Root inside must gain nothing outside. These are the attempts of test/e2e/containment, made in a sandbox with root.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Sandbox } from 'e2b';
import { expect, onTestFinished } from 'vitest';
import { ROOT_HOST_UID } from '../../../src/worker/engines/hardening.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';
import { ATTEMPT_EACH } from '../../support/python-attempts.js';
import { attemptsWithRoot } from '../../support/root-attempts.js';
import { it, startRootFleet } from './root-fleet.js';

/** Each key is a Python expression, and its value is what it must give, or the name of its errno. */
async function expectInside(sandbox: Sandbox, expected: Record<string, unknown>) {
  const expressions = Object.keys(expected);
  const envs = { ATTEMPT_EACH, EXPRESSIONS: JSON.stringify(expressions) };
  const values = JSON.parse((await sandbox.commands.run('python -c "$ATTEMPT_EACH"', { envs })).stdout);
  expect(Object.fromEntries(expressions.map((each, index) => [each, values[index]]))).toEqual(expected);
}

it('has no power over the kernel, the network or the guest', async () => {
  let connections = 0;
  const listener = createServer(() => connections++).listen(0, '127.0.0.1');
  onTestFinished(() => void listener.close());
  await once(listener, 'listening');
  const { port } = listener.address() as { port: number };
  const sandbox = await (await startRootFleet()).create();

  expect(await stdoutOf(sandbox, 'grep -E "^(Cap|NoNew)" /proc/self/status | cut -f2 | xargs')).toBe(
    `0000000000000000 ${'0000000000000002 '.repeat(3)}0000000000000000 1\n`,
  );
  await expectInside(sandbox, attemptsWithRoot(port));
  expect(connections).toBe(0);
  // The guest opens files for the caller, and its view of the changes must not be a way to write under the overlay.
  await expect(sandbox.files.write('/proc/self/fd/9/under', 'x')).rejects.toThrow();
  expect(await stdoutOf(sandbox, 'ls /under 2>/dev/null; kill -9 -1 2>/dev/null; echo alive')).toBe('alive\n');
});

it("is not the host's root, and changes nothing for a neighbour or for the next sandbox", async () => {
  const fleet = await startRootFleet({ env: { WORKER_SECRET: 'only-for-the-worker' } });
  const [vandal, neighbour] = await Promise.all([
    fleet.create(),
    fleet.create({ envs: { A: 'only-for-the-neighbour' } }),
  ]);
  await neighbour.commands.run('echo $A >/etc/secret; exec sleep 987654', { background: true });
  const statusOnHost = () =>
    readdirSync('/proc').flatMap((pid) => {
      try {
        const isIt = readFileSync(`/proc/${pid}/cmdline`, 'utf8') === 'sleep\u0000987654\u0000';
        return isIt ? readFileSync(`/proc/${pid}/status`, 'utf8').match(/^Uid:\t(\d+)/m)?.[1] : [];
      } catch {
        return [];
      }
    });
  const isWorkersOwn = process.env.FUMEHOOD_ENGINE === 'bubblewrap' && process.getuid?.() !== 0;
  await expect.poll(() => stdoutOf(neighbour, 'cat /proc/[0-9]*/comm; true')).toContain('sleep');
  // A process in a VM is none of the host's.
  const users = engine.name === 'microvm' ? [] : [String(isWorkersOwn ? process.getuid?.() : ROOT_HOST_UID)];
  expect(statusOnHost()).toEqual(users);

  // The search reads its own command line too, so that must not have the words that it looks for.
  const found = await stdoutOf(
    vandal,
    `env; cat /proc/[0-9]*/{environ,cmdline,mountinfo} /etc/secret; ls ${fleet.deployment.dir} && echo fou''nd-the-data
find /run /tmp /dev /.fumehood -type s -printf 'fou''nd-a-socket %p\\n'; true`,
  );
  expect(found).toContain('/.fumehood/guest');
  for (const secret of ['only-for-', fleet.deployment.key, 'REDIS', 'DOCKER_', 'found-'])
    expect(found).not.toContain(secret);

  const sum = 'cat /usr/bin/* /etc/passwd 2>/dev/null | cksum';
  const intact = await stdoutOf(neighbour, sum);
  await vandal.commands.run('echo spoiled >/etc/passwd; echo spoiled >/usr/bin/id; rm -rf /usr /etc /var');
  expect(await vandal.files.exists('/usr')).toBe(false);
  for (const each of [neighbour, await fleet.create()]) expect(await stdoutOf(each, sum)).toBe(intact);
  // Saving needs no program of the image's.
  await vandal.pause({ keepMemory: false });
  await vandal.connect();
  expect(await vandal.files.exists('/usr')).toBe(false);
});

it('is held to its disk, its memory and its processes', async () => {
  const fleet = await startRootFleet();
  const sandbox = await fleet.create();
  const full = await failure(sandbox.commands.run('cat /dev/zero >/usr/big'));
  expect(full.stderr).toContain('/ has 64 MiB');
  const fill = 'for folder in /etc /home/user /workspace; do cat /dev/zero >$folder/big; done 2>/dev/null';
  expect(Number(await stdoutOf(sandbox, `${fill}; cat /{usr,etc,home/user,workspace}/big | wc -c`))).toBe(64 << 20);
  // A file that is deleted and still open takes its space all the same.
  const hold = 'exec 3</usr/big; rm /usr/big; head -c 1M /dev/zero >/usr/more';
  expect((await failure(sandbox.commands.run(hold))).stderr).toContain('No space left');
  await sandbox.commands.run('head -c 1M /dev/zero >/usr/more');

  const hog = await failure(sandbox.commands.run('python -c \'b"x" * (300 << 20)\''));
  expect(hog.stderr).toContain('ran out of memory');
  await expectInside(sandbox, {
    '[os.openpty() for _ in range(25)]': 'ENOSPC',
    '[os.fork() or os._exit(0) for _ in range(64)]': 'EAGAIN',
  });
  expect(fleet.workers[0].logs.filter(({ level }) => level === 'error')).toEqual([]);
});
