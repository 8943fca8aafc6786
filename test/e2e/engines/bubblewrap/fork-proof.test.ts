// A fork server is given rights or habits that its forks would inherit. It must then serve nobody.
import { randomBytes } from 'node:crypto';
import { constants } from 'node:os';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../../../src/core/config/config.js';
import { DEFAULT_LIMITS } from '../../../../src/core/contract/limits.js';
import { interpreterCommandFor } from '../../../../src/worker/executions/waiting-interpreter.js';
import { forkServerStarter } from '../../../../src/worker/pool/fork-source.js';
import { builtImages } from '../../../support/deployment.js';
import { cgroupsOf, ENGINES } from '../../../support/engines.js';

const { EINVAL, EPERM } = constants.errno;

const damage = vi.hoisted(() => ({ allowedErrno: 0 }));
// The calls that the filter would refuse with that error are allowed.
vi.mock('../../../../src/worker/engines/bubblewrap/seccomp.js', async (original) => {
  const real = await original<typeof import('../../../../src/worker/engines/bubblewrap/seccomp.js')>();
  const forkServerFilter = (arch) => {
    const refusal = Buffer.from([6, 0, 0, 0, damage.allowedErrno, 0, 5, 0]).toString('hex');
    return Buffer.from(real.forkServerFilter(arch).toString('hex').replaceAll(refusal, '060000000000ff7f'), 'hex');
  };
  return { ...real, forkServerFilter };
});

async function startServer(changes: { allowedErrno?: number; preload?: string; env?: object }) {
  damage.allowedErrno = changes.allowedErrno ?? 0;
  const deployment = randomBytes(8).toString('hex');
  const engine = ENGINES.bubblewrap.open(deployment);
  onTestFinished(() => engine.close());
  const { guest, templates } = builtImages();
  const [launcher] = await engine.prepare(guest.digest);
  const template = { ...DEFAULT_CONFIG.templates.get('python'), preload: changes.preload ? [changes.preload] : [] };
  const command = interpreterCommandFor(template, DEFAULT_LIMITS);
  const spec = { image: templates.python.digest, ...DEFAULT_LIMITS };
  const start = forkServerStarter(launcher, spec, { ...command, env: { ...command.env, ...changes.env } });
  try {
    await (await start()).close();
  } finally {
    expect(cgroupsOf(deployment)).toEqual([]);
  }
}

it('passes as it is', async () => {
  await expect(startServer({ preload: 'json' })).resolves.toBeUndefined();
});

it.each([
  ['has a looser seccomp filter', { allowedErrno: EPERM }, 'A fork differs from a new process in: unshareAllowed'],
  ['prints as it starts', { preload: 'this' }, 'The Zen of Python'],
  ['cannot import what it should', { preload: 'absent_module' }, "No module named 'absent_module'"],
  ['cannot start', { env: { PYTHONHOME: '/nowhere' } }, 'No fork reached the container'],
])('fails, with the cause, for a server that %s', async (_name, changes, cause) => {
  await expect(startServer(changes)).rejects.toThrow(cause);
});

it.runIf(process.getuid?.() === 0)('fails for a server that could become root', async () => {
  await expect(startServer({ allowedErrno: EINVAL })).rejects.toThrow('could not give up the right to become root');
});
