// These tests run the service on bubblewrap: with no Docker, from an archive of images, and on an unsupported host.
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { builtImages, deployBash, NO_POOL } from '../../../support/deployment.js';
import { cgroupsOf, ENGINES, processesOf } from '../../../support/engines.js';

const BUBBLEWRAP = { FUMEHOOD_ENGINE: 'bubblewrap' };
const NO_DOCKER = { DOCKER_HOST: 'unix:///nowhere/docker.sock' };

function openFolder() {
  const dir = mkdtempSync(join(tmpdir(), 'fumehood-open-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  chmodSync(dir, 0o755);
  return dir;
}

it('serves with no Docker, as a user who is not root on the host, and leaves no cgroup', async () => {
  const deployment = deployBash({ env: BUBBLEWRAP, config: NO_POOL });
  // The api starts the deployment's private Redis, for which it may need Docker.
  const api = await deployment.start('api');
  const worker = await (await deployment.start('worker', NO_DOCKER)).ready();
  const client = deployment.client(await api.ready());
  const image = builtImages().templates.bash.digest;
  expect(await client.bash('echo ran')).toMatchObject({
    stdout: 'ran\n',
    isolation: { engine: 'bubblewrap', runtime: 'bubblewrap', image },
  });
  expect(await worker.metric('fumehood_isolation_proved{engine="bubblewrap"}')).toBe(1);

  await expect.poll(() => ENGINES.bubblewrap.runningOf(deployment.id, image)).toEqual([]);
  await client.begin({ language: 'bash', code: 'echo up; exec sleep 100', limits: { timeoutMs: 100_000 } });
  const [container] = await ENGINES.bubblewrap.runningOf(deployment.id, image);
  const ids = processesOf(container).map((pid) =>
    readFileSync(`/proc/${pid}/status`, 'utf8')
      .match(/^([UG]id|Groups):.*/gm)
      ?.join(),
  );
  expect(ids).toEqual(Array(2).fill(expect.not.stringMatching(/\b0\b/)));

  await worker.stop();
  expect(cgroupsOf(deployment.id)).toEqual([]);
});

it('installs from an archive with no Docker, under the digests that were saved', async () => {
  const dir = openFolder();
  const archive = join(dir, 'images.tar');
  mkdirSync(join(dir, 'tiny'));
  writeFileSync(join(dir, 'tiny/Dockerfile'), 'FROM scratch\nCOPY Dockerfile /\n');
  const deployment = deployBash({
    config: `templates: { tiny: { dockerfile: ${dir}/tiny/Dockerfile, languages: [bash] } }`,
  });
  const built = await deployment.cli(['images', 'build', 'tiny']);
  expect(await deployment.cli(['images', 'save', archive, 'tiny'])).toMatchObject({ code: 0 });

  const elsewhere = {
    ...BUBBLEWRAP,
    ...NO_DOCKER,
    FUMEHOOD_DATA_DIR: join(dir, 'data'),
    FUMEHOOD_ROOTFS_DIR: join(dir, 'rootfs'),
  };
  const loaded = await deployment.cli(['images', 'load', archive], elsewhere);
  expect(loaded.stdout.split('\n').sort(), loaded.stderr).toEqual(built.stdout.split('\n').sort());
  expect(await deployment.cli(['images', 'build', 'tiny'], elsewhere)).toMatchObject({ code: 0, stdout: built.stdout });

  writeFileSync(join(dir, 'tiny/Dockerfile'), 'FROM scratch\nCOPY Dockerfile /changed\n');
  const refusals = await Promise.all([
    deployment.cli(['images', 'load', archive], elsewhere),
    deployment.cli(['images', 'load', join(dir, 'tiny/Dockerfile')], elsewhere),
    deployment.cli(['images', 'load', archive], { FUMEHOOD_ENGINE: 'docker' }),
  ]);
  expect(refusals).toMatchObject(
    [
      'no template here is made like localhost/fumehood/tiny:',
      'The archive cannot be unpacked',
      'run `docker load`',
    ].map((message) => ({ code: 1, stderr: expect.stringContaining(message) })),
  );
});

it.runIf(process.getuid?.() === 0)('does not run as root a spawner that came from storage', async () => {
  const deployment = deployBash({ env: { ...BUBBLEWRAP, FUMEHOOD_SHARE_IMAGES: 'true' } });
  const lock = builtImages(deployment.dir);
  deployment.write(
    'images.lock.json',
    JSON.stringify({ ...lock, guest: { ...lock.guest, fetched: lock.guest.digest } }),
  );
  for (const FUMEHOOD_INSTALL_IMAGES of ['false', 'true']) {
    const worker = await deployment.start('worker', { ...NO_DOCKER, FUMEHOOD_INSTALL_IMAGES });
    await expect.poll(() => worker.stderr).toContain('takes no guest image from storage');
    expect(worker.logs.map(({ msg }) => msg)).not.toContain('isolation proved');
    await worker.stop();
  }
});

describe('an unfit host', () => {
  it('keeps a worker from starting, and doctor gives the remedy', async () => {
    const deployment = deployBash({ env: { ...BUBBLEWRAP, PATH: openFolder() } });
    const [worker, doctor] = await Promise.all([deployment.cli(['worker']), deployment.cli(['doctor'])]);
    expect(worker).toMatchObject({ code: 1, stderr: expect.stringMatching(/no bwrap on the PATH.*apt-get install/) });
    expect(doctor).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/FAIL +engine .*no bwrap.*Remedy: Install/),
    });
  });

  it.runIf(process.getuid?.() === 0)('is one whose root lacks a capability of the spawner', async () => {
    const dir = openFolder();
    const lines = [
      '#!/bin/sh',
      'test "$(id -u)" = 0 && set -- setpriv --bounding-set -kill bwrap "$@" || set -- bwrap "$@"',
      'exec "$@"',
    ];
    writeFileSync(join(dir, 'bwrap'), lines.join('\n'), { mode: 0o755 });
    const worker = await deployBash({ env: { ...BUBBLEWRAP, PATH: dir } }).cli(['worker']);
    expect(worker).toMatchObject({ code: 1, stderr: expect.stringContaining('is root, but lacks CAP_KILL.') });
  });
});
