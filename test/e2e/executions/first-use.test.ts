// An operator's languages, whose images a worker builds when they are first used. They install no package, to be quick.
import { Sandbox } from 'e2b';
import { it } from 'vitest';
import { stringify } from 'yaml';
import { NO_POOL, useServer } from '../../support/deployment.js';
import { connectionTo } from '../../support/e2b.js';

/** Each run of this file must build its images anew, and not find them in Docker's cache. */
const UNIQUE = `# ${crypto.randomUUID()}`;
const AWK = { filename: 'main.awk', version: ['gawk', '--version'], run: ['gawk', '-f', '{{main}}'] };
const LANGUAGES = {
  awk: {
    ...AWK,
    aliases: ['gawk'],
    setup: `echo 'BEGIN { unit = "kg" }' >/opt/units.awk ${UNIQUE}`,
    env: { ROOM: '{{memoryMb}}' },
    limits: { memoryMb: 100 },
    build: ['gawk', '--pretty-print={{program}}', '-f', '{{main}}'],
    run: ['gawk', '-f', '/opt/units.awk', '-f', '{{program}}'],
  },
  broken: { ...AWK, setup: `echo 'no such package'; exit 7 ${UNIQUE}` },
  hollow: { ...AWK, version: ['no-such-compiler'] },
  boxed: { ...AWK, setup: 'echo built >/opt/note' },
  slow: { ...AWK, setup: `sleep 600 ${UNIQUE}` },
  unused: AWK,
  joined: { ...AWK, template: 'bash', version: ['no-such-compiler'] },
};

const server = useServer({ config: `${NO_POOL}\n${stringify({ languages: LANGUAGES })}` });

async function listed(name: string) {
  const { languages, installable } = await server.client.json('/v1/languages');
  const find = (list) => list.find((language) => language.name === name);
  return { ready: find(languages), installable: find(installable) };
}

it.concurrent('builds a language for its first execution, which waits for it', async ({ expect }) => {
  expect(await listed('awk')).toEqual({
    installable: { name: 'awk', aliases: ['gawk'], compiled: true, template: 'awk', isBuilding: false },
  });
  const code = '```gawk\n{ print $1 * 2, unit, ENVIRON["ROOM"] }\n```';
  expect(await server.client.run({ code, stdin: '21\n' })).toMatchObject({ language: 'awk', stdout: '42 kg 100\n' });
  expect((await server.client.run({ language: 'awk', code: '{' })).status).toBe('compile_error');
  await expect
    .poll(() => listed('awk'))
    .toEqual({ ready: expect.objectContaining({ version: expect.stringMatching(/^5\./) }) });
  expect((await listed('unused')).installable.isBuilding).toBe(false);
});

it.concurrent('ends the executions that wait for a build that fails, and then refuses the language', async ({
  expect,
}) => {
  const cause = /"broken" cannot be used.*code 7.*no such package.*`fumehood images build broken`/;
  const waiting = await Promise.all([
    server.client.submit({ language: 'broken', code: '1' }),
    server.client.submit({ language: 'bash', code: 'true', cases: [{}], checker: { language: 'broken', code: '1' } }),
  ]);
  for (const { id } of waiting) {
    expect(await server.client.ended(id)).toMatchObject({
      status: 'error',
      error: { code: 'worker_refused', message: expect.stringMatching(cause) },
    });
  }
  await expect.poll(async () => (await server.client.post({ language: 'broken', code: '1' })).status).toBe(400);
  expect(await server.client.refusal({ language: 'broken', code: '1' })).toMatchObject({
    code: 'template_not_installed',
    detail: expect.stringMatching(cause),
  });
  expect(await listed('broken')).toEqual({});
});

it.concurrent('refuses a language whose image is built, but cannot run it', async ({ expect }) => {
  await server.client.submit({ language: 'hollow', code: '1' });
  await expect.poll(() => listed('hollow'), { timeout: 60_000 }).toEqual({});
  expect((await server.client.refusal({ language: 'hollow', code: '1' })).detail).toContain('no-such-compiler');
});

it.concurrent('goes on serving a template that cannot run a language which has joined it', async ({ expect }) => {
  expect((await server.client.bash('echo here')).stdout).toBe('here\n');
  expect(await listed('joined')).toEqual({});
  expect(await server.client.refusal({ language: 'joined', code: '1' })).toMatchObject({
    code: 'template_not_installed',
    detail: expect.stringMatching(/"bash" cannot run joined.*no-such-compiler.*images build bash/),
  });
});

it.concurrent('builds a language for its first sandbox too', async ({ expect }) => {
  const sandbox = await Sandbox.create('boxed', connectionTo(server.deployment, server.service));
  expect((await sandbox.commands.run('cat /opt/note')).stdout).toBe('built\n');
});

it('tells a caller whose time in the queue runs out that the image is being built', async ({ expect }) => {
  await server.client.submit({ language: 'slow', code: '1' });
  await expect.poll(async () => (await listed('slow')).installable.isBuilding).toBe(true);
  const { error } = await server.client.run({ language: 'slow', code: '1', queueTimeoutMs: 1000 });
  expect(error).toMatchObject({ code: 'queue_timeout', message: expect.stringContaining('"slow" is being built') });
  const streamed = await server.client.post(
    { language: 'slow', code: '1', queueTimeoutMs: 1000 },
    { accept: 'text/event-stream' },
  );
  expect(await streamed.text()).toContain('is being built');
});
