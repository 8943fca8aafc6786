// Each protection is taken away in turn, between the product and the real bwrap. The proof must notice.
import { randomBytes } from 'node:crypto';
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { bootContainer } from '../../../../src/worker/engines/boot.js';
import { writableFolders } from '../../../../src/worker/engines/hardening.js';
import { observe } from '../../../../src/worker/engines/proof/observe.js';
import { findProvedLauncher } from '../../../../src/worker/engines/proof/proof.js';
import { PROTECTIONS } from '../../../../src/worker/engines/proof/protections.js';
import { builtImages } from '../../../support/deployment.js';
import { cgroupsOf, ENGINES } from '../../../support/engines.js';

interface Damage {
  /** This replacement applies to bwrap's command line, and to the arguments that follow over the pipe. */
  text?: [RegExp, string];
  /** This changes the value written to each matching cgroup file. A result of undefined skips the write. */
  limit?: [RegExp, (value: string | number) => string | number | undefined];
  /** If true, the worker behaves as if it were not root. */
  hasOneUser?: boolean;
}

const damage = vi.hoisted(() => ({}) as Damage);
const damaged = vi.hoisted(
  () => (args: string[]) =>
    damage.text
      ? args
          .join('\0')
          .replace(...damage.text)
          .split('\0')
      : args,
);

vi.mock('node:child_process', async (original) => {
  const real = await original<typeof import('node:child_process')>();
  return { ...real, spawn: (program, args, options) => real.spawn(program, damaged(args), options) };
});
vi.mock('../../../../src/worker/engines/bubblewrap/arguments.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/arguments.js')>();
  return { ...real, mountArguments: (...args) => damaged(real.mountArguments(...args)) };
});
vi.mock('../../../../src/worker/engines/bubblewrap/cgroups/control-files.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/cgroups/control-files.js')>();
  return {
    ...real,
    writeControl: (folder, file, value) => {
      const written = damage.limit?.[0].test(file) ? damage.limit[1](value) : value;
      if (written !== undefined) real.writeControl(folder, file, written);
    },
  };
});
vi.mock('../../../../src/worker/engines/bubblewrap/host-user.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/host-user.js')>();
  return { ...real, canGiveOwnUser: () => !damage.hasOneUser && real.canGiveOwnUser() };
});

beforeEach(() => void Object.assign(damage, { text: undefined, limit: undefined, hasOneUser: false }));

const DRAINABLE = "a container can use up the kernel's allowances for its neighbours";
const dropped = () => undefined;

it.each<[string, Damage]>([
  ['the memory limit does not hold', { limit: [/^memory\./, dropped] }],
  ['the pids limit does not hold', { limit: [/^pids\./, (max) => Number(max) + 1] }],
  ['the CPU limit does not hold', { limit: [/^cpu\./, dropped] }],
  ["the engine's seccomp profile is not applied", { text: [/--filter=\d\0/, ''] }],
  ['programs do not run as user 65534', { text: [/--uid\0\d+/, '--uid\u00001000'] }],
  ['programs can hold capabilities', { text: [/\/\.fumehood\/confine\0.*\0--\0/, ''] }],
  [DRAINABLE, { text: [/--terminals=\d+/, '--terminals=100'] }],
  ['the root or a folder of the host is writable', { text: [/^--ro-bind/, '--bind'] }],
  ['a writable folder is not bounded', { text: [/--size\0\d+\0/, ''] }],
  ['a folder that was not asked for is writable', { text: [/--remount-ro\0\/dev\0/, ''] }],
  ['a folder that was not asked for is writable', { text: [/--remount-ro\0\/dev/, '--tmpfs\0/dev/more\0$&'] }],
  ['open files or core dumps are not limited', { text: [/ulimit -n \d+/, 'ulimit -n 1000'] }],
])('fails when %s, and leaves no container', async (failure, changes) => {
  Object.assign(damage, changes);
  const deployment = randomBytes(8).toString('hex');
  const engine = ENGINES.bubblewrap.open(deployment);
  const proof = findProvedLauncher(engine, builtImages().guest.digest).finally(() => engine.close());
  await expect(proof).rejects.toThrow(failure);
  expect(cgroupsOf(deployment)).toEqual([]);
});

it('fails when containers have one user, and no share of its allowances', async () => {
  Object.assign(damage, { hasOneUser: true, text: [/--share=\d+/, '--share=2'] });
  const engine = ENGINES.bubblewrap.open(randomBytes(8).toString('hex'));
  onTestFinished(() => engine.close());
  await expect(findProvedLauncher(engine, builtImages().guest.digest)).rejects.toThrow(DRAINABLE);
});

// Neither fault can be caused for real: the first needs a kernel boot option, and the second is unsafe to allow.
it("fails when files do not count as memory, or the user is the host's root", async () => {
  const engine = ENGINES.bubblewrap.open(randomBytes(8).toString('hex'));
  const { digest } = builtImages().guest;
  const size = { memoryMb: 32, cpus: 1, pids: 8, diskMb: 4 };
  const [launcher] = await engine.prepare(digest);
  const booted = await bootContainer(launcher, { image: digest, ...size });
  onTestFinished(() => booted.container.destroy().then(() => engine.close()));
  const observations = await observe(booted, launcher.profile, size, writableFolders(size, launcher.profile));
  const brokenWith = (changes: object) =>
    PROTECTIONS.filter(({ holds }) => !holds({ ...observations, ...changes })).map(({ name }) => name);
  expect([{}, { bytesPerInode: 0 }, { isHostsRoot: true }].map(brokenWith)).toEqual([[], ['disk'], ['user']]);
});
