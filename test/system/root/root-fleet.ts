// A fleet with the template `admin`, which has root, and a default key that may use it.
import type { SandboxOpts } from 'e2b';
import { expect, test } from 'vitest';
import { CAN_HAVE_ROOT } from '../../support/engines.js';
import { type FleetOptions, startFleet } from '../../support/fleet.js';

export const it = test.skipIf(!CAN_HAVE_ROOT);

/** Every test has the same image, so it is built once and then found in the engine's cache. */
export const ADMIN = {
  from: 'python',
  root: true,
  run: [
    'mkdir -p /opt/tool/lib /home/user\necho one >/opt/tool/lib/one',
    'echo private >/root/notes; echo mine >/home/user/from-image',
  ],
};

export function rootConfig(config: FleetOptions['config'] = {}) {
  const keys = { ...config.keys, default: { root: true, ...config.keys?.default } };
  return { ...config, templates: { admin: ADMIN, ...config.templates }, keys };
}

export async function startRootFleet({ workerCount = 1, config, ...options }: FleetOptions = {}) {
  const fleet = await startFleet({ ...options, workerCount: 0, templates: ['python'], config: rootConfig(config) });
  expect(await fleet.deployment.cli(['images', 'build', 'admin'])).toMatchObject({ code: 0 });
  await Promise.all(Array.from({ length: workerCount }, () => fleet.addWorker()));
  const create = (sandboxOptions: SandboxOpts = {}) => fleet.create({ template: 'admin', ...sandboxOptions });
  return { ...fleet, create };
}
