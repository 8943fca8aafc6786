// Each protection of a container with root is taken away in turn, between the product and the real daemon.
import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { DockerEngine } from '../../../src/worker/engines/docker/docker-engine.js';
import { findProvedLauncher, proveRoot } from '../../../src/worker/engines/proof/proof.js';
import { builtImages } from '../../support/deployment.js';
import { DOCKER, DockerProxy } from '../../support/docker-proxy.js';
import { CAN_HAVE_ROOT, ENGINES } from '../../support/engines.js';

const deployment = randomBytes(8).toString('hex');

it.skipIf(!CAN_HAVE_ROOT).each(Object.values(ENGINES))('passes under $name, and leaves no container', async (view) => {
  const engine = view.open(deployment);
  const guest = builtImages().guest.digest;
  const { profile } = await proveRoot(await findProvedLauncher(engine, guest), guest).finally(() => engine.close());
  expect(profile).toMatchObject({ hasRoot: true, allowances: 'own share', canResize: true, shieldsGuest: true });
  expect(await view.containersOf(deployment)).toEqual([]);
});

it.skipIf(!CAN_HAVE_ROOT)('fails for each protection that a container with root lacks', async () => {
  const proxy = await DockerProxy.open();
  const docker = { ...DOCKER, host: proxy.url, tlsVerify: false };
  const guest = builtImages().guest.digest;
  const launcher = await findProvedLauncher(
    new DockerEngine({ docker, runtime: undefined, deployment, worker: 'test' }),
    guest,
  );
  const withoutOption = (options, name: string) => {
    options.Entrypoint = options.Entrypoint.filter((word) => !word.startsWith(name));
  };
  const damages: [string, DockerProxy['onCreate']][] = [
    ['could not start without privileges', (options) => Object.assign(options, { User: '0:65534' })],
    ['could not start without privileges', ({ HostConfig }) => Object.assign(HostConfig, { CapDrop: [] })],
    [
      'are not the root of a user namespace of their own; programs have other capabilities',
      (options) => withoutOption(options, '--root'),
    ],
    ["can use up the kernel's allowances", (options) => withoutOption(options, '--share')],
    [
      'a writable folder is not bounded',
      ({ HostConfig: { Tmpfs = {} } }) =>
        Object.assign(Tmpfs, { '/home/user': Tmpfs['/home/user'].replace(/size=\d+,/, '') }),
    ],
    [
      'the system cannot be changed',
      (options) => {
        options.User = '65528:65534';
        const { Tmpfs = {} } = options.HostConfig;
        for (const path of Object.keys(Tmpfs)) Tmpfs[path] = Tmpfs[path].replace(/uid=\d+/, 'uid=65528');
      },
    ],
  ];
  for (const [failure, onCreate] of damages) {
    proxy.onCreate = onCreate;
    await expect(proveRoot(launcher, guest), failure).rejects.toThrow(failure);
  }
});
