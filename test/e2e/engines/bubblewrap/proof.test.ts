// Each protection is taken away in turn, between the worker and the real bwrap and spawner. The proof must notice.
import { randomBytes } from 'node:crypto';
import { expect, it, onTestFinished, vi } from 'vitest';
import { bootContainer } from '../../../../src/worker/engines/boot.js';
import { writableFolders } from '../../../../src/worker/engines/hardening.js';
import { observe } from '../../../../src/worker/engines/proof/observe.js';
import { findProvedLauncher } from '../../../../src/worker/engines/proof/proof.js';
import { PROTECTIONS } from '../../../../src/worker/engines/proof/protections.js';
import { encodeFields } from '../../../../src/worker/guest-client/protocol.js';
import { builtImages } from '../../../support/deployment.js';
import { cgroupsOf, ENGINES } from '../../../support/engines.js';

type Edit = [RegExp, string];

interface Damage {
  /** This replacement applies to bwrap's arguments, which are joined by spaces. */
  view?: Edit;
  /** This one applies to a container's own mounts, one to a line. */
  mounts?: Edit;
  /** This changes the value written to each matching cgroup file. A result of undefined skips the write. */
  limit?: [RegExp, (value: string | number) => string | number | undefined];
  /** The first place in a request that has the first bytes gets the second. */
  bytes?: [Buffer, Buffer];
  allowsEveryCall?: boolean;
  /** If true, the worker behaves as if it were not root. */
  hasOneUser?: boolean;
}

const damage = vi.hoisted(() => ({ now: {} as Damage }));

vi.mock('../../../../src/worker/engines/bubblewrap/arguments.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/arguments.js')>();
  const edited = (text: string, edit: Edit | undefined) => (edit ? text.replace(...edit) : text);
  return {
    ...real,
    viewArguments: (...args) => edited(real.viewArguments(...args).join(' '), damage.now.view).split(' '),
    containerMounts: (...args) => {
      const lines = real.containerMounts(...args).map((mount) => mount.join(' '));
      return edited(lines.join('\n'), damage.now.mounts)
        .split('\n')
        .map((line) => line.split(' '));
    },
  };
});
vi.mock('../../../../src/worker/engines/bubblewrap/spawn-request.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/spawn-request.js')>();
  const returnAllow = Buffer.from('060000000000ff7f', 'hex');
  return {
    ...real,
    containerRecipe: (host, size, isForked) =>
      real.containerRecipe(damage.now.allowsEveryCall ? { ...host, filter: returnAllow } : host, size, isForked),
    encodeSpawnRequest: (name, uid, cgroup, recipe) => {
      const { limit, bytes } = damage.now;
      const limitWrites = (size, isNew) =>
        cgroup
          .limitWrites(size, isNew)
          .map(([path, value]) => [path, limit?.[0].test(path) ? limit[1](value) : value])
          .filter(([, value]) => value !== undefined);
      const fields = Buffer.from(recipe.fields);
      bytes?.[1].copy(fields, fields.indexOf(bytes[0]));
      return real.encodeSpawnRequest(name, uid, { ...cgroup, limitWrites }, { ...recipe, fields });
    },
  };
});
vi.mock('../../../../src/worker/engines/bubblewrap/host-user.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/host-user.js')>();
  return { ...real, allowancesOfHost: () => (damage.now.hasOneUser ? 'own share' : real.allowancesOfHost()) };
});

const DRAINABLE = "a container can use up the kernel's allowances for its neighbours";
const dropped = () => undefined;

it.each<[string, Damage]>([
  ['the memory limit does not hold', { limit: [/\/memory\.[^/]+$/, dropped] }],
  ['the pids limit does not hold', { limit: [/\/pids\.max$/, (max) => Number(max) + 1] }],
  ['the CPU limit does not hold', { limit: [/\/cpu\.[^/]+$/, dropped] }],
  ["the engine's seccomp profile is not applied", { allowsEveryCall: true }],
  ['programs do not run as user 65534', { bytes: [encodeFields(65534), encodeFields(1000)] }],
  [DRAINABLE, { mounts: [/max=\d+/, 'max=100'] }],
  ['the root or a folder of the host is writable', { view: [/^--ro-bind/, '--bind'] }],
  ['a writable folder is not bounded', { mounts: [/size=\d+,/, ''] }],
  ['a writable folder is not bounded', { mounts: [/nr_inodes=\d+,/, ''] }],
  ['a folder that was not asked for is writable', { view: [/--remount-ro \/dev/, '--tmpfs /dev/more $&'] }],
  ['open files or core dumps are not limited', { bytes: [encodeFields(1024), encodeFields(1000)] }],
])('fails when %s, and leaves no container', async (failure, changes) => {
  damage.now = changes;
  const deployment = randomBytes(8).toString('hex');
  const engine = ENGINES.bubblewrap.open(deployment);
  const proof = findProvedLauncher(engine, builtImages().guest.digest).finally(() => engine.close());
  await expect(proof).rejects.toThrow(failure);
  expect(cgroupsOf(deployment)).toEqual([]);
});

it('fails when containers have one user, and no share of its allowances', async () => {
  // The divisor is the field after the limit on open files.
  damage.now = { hasOneUser: true, bytes: [encodeFields(1024, 8), encodeFields(1024, 2)] };
  const engine = ENGINES.bubblewrap.open(randomBytes(8).toString('hex'));
  onTestFinished(() => engine.close());
  await expect(findProvedLauncher(engine, builtImages().guest.digest)).rejects.toThrow(DRAINABLE);
});

// Neither fault can be caused for real: the spawner has no way to leave capabilities, and the second is unsafe to allow.
it("fails when programs hold capabilities, or the user is the host's root", async () => {
  damage.now = {};
  const engine = ENGINES.bubblewrap.open(randomBytes(8).toString('hex'));
  const { digest } = builtImages().guest;
  const size = { memoryMb: 32, cpus: 1, pids: 8, diskMb: 4 };
  const [launcher] = await engine.prepare(digest);
  const booted = await bootContainer(launcher, { image: digest, ...size });
  onTestFinished(() => booted.container.destroy().then(() => engine.close()));
  const observations = await observe(booted, launcher.profile, size, writableFolders(size, launcher.profile));
  const brokenWith = (changes: object) =>
    PROTECTIONS.filter(({ holds }) => !holds({ ...observations, ...changes })).map(({ name }) => name);
  const status = observations.status.replace(/^(CapBnd:\s+)0/m, (_line, name) => `${name}1`);
  expect([{}, { status }, { isHostsRoot: true }].map(brokenWith)).toEqual([[], ['capabilities'], ['user']]);
});
