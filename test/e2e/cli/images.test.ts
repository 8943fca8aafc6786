import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { Client } from '../../support/client.js';
import { builtImages, type Deployment, deploy, until } from '../../support/deployment.js';
import { docker } from '../../support/docker.js';
import { startRegistry } from '../../support/registry.js';

/** The timeout is long, because the first run on a machine downloads packages. */
const BUILDS = { timeout: 900_000 };

/** With only this template, a worker has fewer images to check and fewer pools to fill. */
const BASH_ONLY = ['bash'];

function waitForTemplate(client: Client, name: string) {
  return until(`the template ${name}`, async () =>
    (await client.json('/v1/templates')).templates.find((each) => each.name === name),
  );
}

async function succeeds(deployment: Deployment, ...args: string[]) {
  const { code, stdout, stderr } = await deployment.cli(args);
  expect(code, stderr).toBe(0);
  return stdout;
}

it(
  'runs an image pulled by digest from a registry, with its VOLUME covered, wherever its tag moves',
  BUILDS,
  async () => {
    const deployment = deploy({ only: BASH_ONLY });
    const name = `${await startRegistry()}/team/tool`;
    const publish = async (edition: string) => {
      deployment.write(
        'Dockerfile',
        `FROM ${builtImages().templates.bash.digest}\nRUN mkdir -m 777 /data\nVOLUME /data\nENV EDITION=${edition}\nENTRYPOINT ["false"]\nUSER root\n`,
      );
      await docker('build', '--network=none', `--tag=${name}`, deployment.dir);
      const pushed = await until('the registry', () => docker('push', name).catch(() => ''));
      await docker('rmi', name);
      return /digest: (sha256:\w+)/.exec(pushed)?.[1];
    };
    const image = `${name}@${await publish('first')}`;
    await publish('second');
    await expect(docker('inspect', image)).rejects.toThrow();
    deployment.write('fumehood.yaml', `templates:\n  tool:\n    image: ${image}\n    languages: [bash]`);

    const { client } = await deployment.serve();
    const request = { template: 'tool', code: 'echo $EDITION $(id -u); touch /data/x' };
    expect(await client.refusal(request)).toMatchObject({
      code: 'template_not_installed',
      detail: expect.stringContaining('`fumehood images pull tool`'),
    });
    await expect(docker('inspect', image)).rejects.toThrow();

    const [, digest] = (await succeeds(deployment, 'images', 'pull')).trim().split(' ');
    onTestFinished(async () => void (await docker('rmi', '--force', image)));
    await waitForTemplate(client, 'tool');
    expect(await client.run(request)).toMatchObject({
      stdout: 'first 65534\n',
      stderr: expect.stringContaining('Read-only file system'),
      isolation: { image: digest },
    });
  },
);

describe("an operator's template", () => {
  it('takes three lines and one command, with no restart, for pip, npm and apt', BUILDS, async () => {
    const deployment = deploy({ only: BASH_ONLY });
    const { client } = await deployment.serve();
    const examples = [
      ['with-pip', 'pip: [cowsay==6.1]', 'import cowsay; print(cowsay.__version__)', '6.1\n'],
      ['with-npm', 'npm: [is-odd@3.0.1]', 'import isOdd from "is-odd"; console.log(isOdd(3))', 'true\n'],
      ['with-apt', 'apt: [sqlite3]', 'sqlite3 :memory: "select 6 * 7"', '42\n'],
    ];
    const entries = examples.map(([name, line]) => `  ${name}:\n    ${line}\n`);
    deployment.write('fumehood.yaml', `templates:\n${entries.join('')}`);
    await succeeds(deployment, 'images', 'build', ...examples.map(([name]) => name));
    for (const [template, , code, stdout] of examples) {
      await waitForTemplate(client, template);
      expect(await client.run({ template, code })).toMatchObject({ status: 'succeeded', template, stdout });
    }
  });

  it('can be an image with no shell and no libc', BUILDS, async () => {
    const deployment = deploy({
      only: BASH_ONLY,
      config: 'templates:\n  bare:\n    dockerfile: bare/Dockerfile\n    limits: { memoryMb: 20 }',
    });
    mkdirSync(join(deployment.dir, 'bare'));
    deployment.write(
      'bare/copy.c',
      '#include <stdio.h>\nint main(void) { FILE *in = fopen("in", "r"), *out = fopen("out", "w"); for (int c; (c = getc(in)) > 0;) putc(c + 1, out); puts("done"); }',
    );
    deployment.write(
      'bare/Dockerfile',
      `FROM ${builtImages().templates.gcc.digest} AS build\nCOPY copy.c /\nRUN gcc -static -o /copy /copy.c\nFROM scratch\nCOPY --from=build /copy /copy\n`,
    );
    await succeeds(deployment, 'images', 'build', 'bare');
    const { client } = await deployment.serve();
    expect(
      await client.run({
        template: 'bare',
        command: ['/copy'],
        files: [{ path: 'in', content: 'HAL' }],
        artifacts: ['out'],
      }),
    ).toMatchObject({
      stdout: 'done\n',
      artifacts: [{ content: btoa('IBM') }],
      limits: { memoryMb: 20 },
    });
    expect((await client.run({ template: 'bare', command: ['/bin/sh'] })).exitCode).toBe(127);
    expect((await client.refusal({ template: 'bare', language: 'bash', code: '' })).detail).toContain(
      'lists no languages',
    );
  });

  it('is not served if it lacks a language that it claims', BUILDS, async () => {
    const deployment = deploy({ only: BASH_ONLY, config: 'templates: { liar: { from: bash, languages: [python] } }' });
    await succeeds(deployment, 'images', 'build', 'liar');
    const { client } = await deployment.serve();
    expect((await client.refusal({ template: 'liar', code: '' })).detail).toContain('Its image cannot run python');
  });

  it("fails to build with the tool's own message, and leaves the lock alone", BUILDS, async () => {
    const deployment = deploy({ config: 'templates: { odd: { pip: ["x; touch /owned"] } }' });
    const lock = () => JSON.parse(readFileSync(join(deployment.dir, 'images.lock.json'), 'utf8'));
    const before = lock();
    expect(await deployment.cli(['images', 'build', '--quiet', 'odd'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('InvalidMarker'),
    });
    expect(lock()).toEqual(before);
  });
});

it('lists each image as current, outdated, missing or not installed', async () => {
  const deployment = deploy({ config: 'templates: { node: { npm: [is-odd] }, extra: { from: bash } }' });
  const lock = builtImages();
  lock.templates.bash.digest = `sha256:${'0'.repeat(64)}`;
  deployment.write('images.lock.json', JSON.stringify(lock));
  const rows = JSON.parse(await succeeds(deployment, 'images', 'list', '--json'));
  expect(Object.fromEntries(rows.map(({ name, state }) => [name, state]))).toMatchObject({
    guest: 'current',
    python: 'current',
    node: 'outdated',
    bash: 'missing',
    extra: 'not installed',
  });
});

it('keeps the last good config when the file gets a fault', async () => {
  const deployment = deploy({ only: BASH_ONLY, config: 'limits: { default: { timeoutMs: 4321 } }' });
  const { client, service } = await deployment.serve();
  deployment.write('fumehood.yaml', 'limits:\n  defaults: {}');
  await until('the complaint', () => service.logs.find(({ reason }) => String(reason).includes('fumehood.yaml:')));
  expect((await client.bash('')).limits.timeoutMs).toBe(4321);
});
