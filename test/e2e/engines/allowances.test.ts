// The kernel counts some things for each user or for the whole host, outside any cgroup. One container takes all that
// it can get of them, and its neighbour must still have some.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { bootContainer } from '../../../src/worker/engines/boot.js';
import type { Engine, Launcher } from '../../../src/worker/engines/engine.js';
import { findProvedLauncher } from '../../../src/worker/engines/proof/proof.js';
import type { GuestClient } from '../../../src/worker/guest-client/guest.js';
import { builtImages } from '../../support/deployment.js';
import { ENGINES } from '../../support/engines.js';
import { outputOf, runInGuest } from './containers.js';

const PROGRAM = readFileSync(new URL('allowances.py', import.meta.url), 'utf8');
const SIZE = { memoryMb: 512, cpus: 1, pids: 128, diskMb: 64 };

/** Watches come before instances, because each watch needs an instance. */
const WITH_SHARES = [
  'inotify_watches',
  'inotify_instances',
  'pending_signals',
  'message_queues',
  'locked_memory',
  'terminals',
];
const WITH_OWN_USER = [...WITH_SHARES, 'descriptors_in_flight', 'pipe_buffers'];

// A worker that is not root can't choose its containers' user. This mock imitates that when the tests run as root.
const host = vi.hoisted(() => ({ hasOneUser: false }));
vi.mock('../../../src/worker/engines/bubblewrap/host-user.js', async (original) => {
  const real = await original<typeof import('../../../src/worker/engines/bubblewrap/host-user.js')>();
  return { ...real, allowancesOfHost: () => (host.hasOneUser ? 'own share' : real.allowancesOfHost()) };
});

const isRoot = process.getuid?.() === 0;

describe.each([
  { name: 'Docker', view: ENGINES.docker, hasOneUser: false },
  ...(isRoot ? [{ name: 'bubblewrap as root', view: ENGINES.bubblewrap, hasOneUser: false }] : []),
  { name: 'bubblewrap with one user for all containers', view: ENGINES.bubblewrap, hasOneUser: true },
])('under $name', ({ view, hasOneUser }) => {
  let engine: Engine;
  let launcher: Launcher;

  beforeAll(async () => {
    host.hasOneUser = hasOneUser;
    engine = view.open(randomBytes(8).toString('hex'));
    launcher = await findProvedLauncher(engine, builtImages().guest.digest);
  });
  afterAll(() => engine.close());

  async function start(): Promise<GuestClient> {
    const { container, guest } = await bootContainer(launcher, {
      image: builtImages().templates.python.digest,
      ...SIZE,
    });
    onTestFinished(() => container.destroy());
    return guest;
  }

  /** Resolves once the program holds all that it could get. */
  function drain(guest: GuestClient, names: string[]): Promise<string> {
    return new Promise((resolve) => {
      const argv = ['python3', '-c', PROGRAM, 'drain', ...names];
      const ended = (): void => resolve('ended early');
      runInGuest(guest, argv, (chunk) => resolve(chunk.toString().trim())).then(ended, ended);
    });
  }

  async function use(guest: GuestClient, names: string[]): Promise<Record<string, string>> {
    return JSON.parse(await outputOf(guest, 'python3', '-c', PROGRAM, 'use', ...names));
  }

  it("a program that drains the kernel's allowances leaves its neighbour's alone", async () => {
    const names = hasOneUser ? WITH_SHARES : WITH_OWN_USER;
    const [drainer, neighbour] = await Promise.all([start(), start()]);
    expect(await drain(drainer, names)).toBe('drained');
    expect(await use(neighbour, names)).toEqual(Object.fromEntries(names.map((name) => [name, 'works'])));
    // This shows that the draining program did use up its own allowance.
    await expect(drainer.inotify().events.toArray()).rejects.toThrow('EMFILE');
  });

  it('a program is told that there is no kernel AIO, whose contexts the whole host shares', async () => {
    expect(await use(await start(), ['aio_contexts'])).toEqual({ aio_contexts: 'ENOSYS' });
  });
});
