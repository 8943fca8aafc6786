// Each of a sandbox's limits explains itself where a model reads: on a command's stderr, or in a run's error.
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { Sandbox } from '@e2b/code-interpreter';
import { InvalidArgumentError } from 'e2b';
import { beforeAll, expect, it } from 'vitest';
import { until } from '../../support/deployment.js';
import { failure, stdoutOf, useCluster } from '../../support/e2b.js';

const cluster = useCluster({
  only: ['code-interpreter-v1'],
  env: { FUMEHOOD_PREVIEW_DOMAIN: 'preview.invalid' },
  config: `
sandboxes: { memoryMb: 512, homeMb: 32, diskMb: 16 }
templates: { farm: { from: base, pip: [cowsay] } }`,
});
let sandbox: Sandbox;

beforeAll(async () => {
  sandbox = await Sandbox.create({ ...cluster.connection, timeoutMs: 3_600_000 });
});

const outcomeOf = (command: string) => sandbox.commands.run(command, { timeoutMs: 0 }).catch((error) => error);
const NO_NETWORK = 'Fumehood: This sandbox has no network';
const READ_ONLY =
  'Fumehood: Most of the file system is read-only, even with sudo. Write under one of: /tmp, /home/user';
const FULL = 'Fumehood: A folder is full, or has too many files: /tmp has 16 MiB, /home/user has 32 MiB together with';

it.each([
  ['pip install cowsay', NO_NETWORK],
  ['test $(npm config get fetch-retries) = 0 && npm install left-pad', NO_NETWORK],
  ['uv pip install --system --target /tmp/lib cowsay', NO_NETWORK],
  ['git clone https://example.invalid/a.git', NO_NETWORK],
  ['curl https://example.invalid | head', NO_NETWORK],
  ['sudo mkdir /data', READ_ONLY],
  ['echo more >>/etc/passwd', READ_ONLY],
  ['head -c 64M /dev/zero >/mnt/data/big; rm /mnt/data/big', FULL],
  ['python -c "import cowsay"', 'pip install will fail. Do without it, or use a sandbox of the template "farm"'],
  ['node -e "require(\'left-pad\')"', 'Fumehood: "left-pad" is not in the template "code-interpreter-v1"'],
  ['sh -c ffmpeg', '"ffmpeg" is not in the template "code-interpreter-v1". System packages cannot be installed'],
  ['sudo Rscript', 'use a sandbox of the template "code-interpreter-full"'],
])('ends the stderr of `%s` with a hint', async (command, hint) => {
  const { stdout, stderr } = await outcomeOf(command);
  expect(stderr).toMatch(/(^|\n)Fumehood: .*\n$/);
  expect(stderr).toContain(hint);
  expect(stdout + stderr).not.toMatch(/Retrying \(|after \d retries/);
});

it("goes by the kernel's counts where a command says nothing, or says it on stdout", async ({ skip }) => {
  if (!cluster.workers[0].profile.keepsCounters) skip();
  expect((await outcomeOf('curl -s https://example.invalid')).stderr).toContain(NO_NETWORK);
  expect(await outcomeOf('pip install cowsay 2>&1 | tail')).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining(NO_NETWORK),
  });
  expect((await outcomeOf('python -c "b\'x\' * (1 << 30)"')).stderr).toContain('ran out of memory. It has 512 MiB');
});

it('adds nothing to an ordinary failure, or to a success that only prints such an error', async () => {
  expect((await outcomeOf('printf oops >&2; false')).stderr).toBe('oops');
  expect((await outcomeOf('echo "Network is unreachable; x: Read-only file system"')).stderr).toBe('');
  expect((await outcomeOf('python -c "import sklearn.cross_validation"')).stderr).not.toContain('Fumehood');
  expect((await sandbox.runCode('1 / 0')).error?.value).toBe('division by zero');
});

it.each([
  ['python', 'import requests; requests.get("https://example.invalid")', NO_NETWORK],
  ['python', 'open("/out.txt", "w")', READ_ONLY],
  ['python', 'import torch', 'Fumehood: "torch" is not in the template'],
  [
    'javascript',
    'fs = require("fs"); try { fs.writeFileSync("/tmp/big", Buffer.alloc(1 << 25)) } finally { fs.rmSync("/tmp/big") }',
    FULL,
  ],
  ['javascript', 'await fetch("https://example.invalid")', NO_NETWORK],
  ['bash', 'ffmpeg', 'Fumehood: "ffmpeg" is not in the template'],
])("puts the hint in both the value and the traceback of a run's error, for %s: %s", async (language, code, hint) => {
  const { error } = await sandbox.runCode(code, { language });
  expect(error).toMatchObject({ value: expect.stringContaining(hint), traceback: expect.stringContaining(hint) });
});

it('puts the hint on the stderr of a run that has no error', async () => {
  const { error, logs } = await sandbox.runCode('!pip install cowsay');
  expect([error, logs.stderr.at(-1)]).toEqual([undefined, expect.stringContaining(NO_NETWORK)]);
});

it.each(['r', 'java'])('names the template that has %s', async (language) => {
  expect((await sandbox.runCode('1', { language })).error?.value).toContain('the template code-interpreter-full');
});

it('refuses a write to a read-only path as invalid, and says where to write', async () => {
  const error = await failure(sandbox.files.write('/report.md', 'text'));
  expect(error).toBeInstanceOf(InvalidArgumentError);
  expect(error.message).toContain('Write under /home/user, /workspace or /tmp');
});

it('says that a server was ended by its timeout, to whoever needs it next', async () => {
  const preview = async (port: number) => {
    const headers = { host: `${port}-${sandbox.sandboxId}.preview.invalid` };
    return text((await once(request(cluster.apis[0].previewUrl, { headers }).end(), 'response'))[0]);
  };
  await sandbox.commands.run('nc -lk 3001', { background: true, timeoutMs: 0 });
  // This server accepts nothing, so its port stays open throughout. nc closes its own for a moment after each caller.
  const server = `exec perl -MIO::Socket -e '$port = IO::Socket::INET->new(LocalPort => 3000, Listen => 1024); sleep'`;
  const { pid } = await sandbox.commands.run(server, { background: true, timeoutMs: 8000 });
  await until('the server', () => stdoutOf(sandbox, 'nc -z localhost 3000 && echo up; true'));
  await until('its end', async () => (await sandbox.commands.list()).every((command) => command.pid !== pid));

  const reason = 'was killed by its timeout of 8 s, which holds in the background too';
  expect(await preview(3000)).toMatch(
    new RegExp(`its port 3000. \\d+ s ago, a command that listened on port 3000 ${reason}`),
  );
  expect((await outcomeOf('curl http://localhost:3000')).stderr).toContain(reason);
  await expect(sandbox.commands.sendStdin(pid, 'more')).rejects.toThrow(reason);
  expect((await failure((await sandbox.commands.connect(pid)).wait())).stderr).toContain(reason);
  expect(await preview(3002)).not.toContain('timeout');
});
