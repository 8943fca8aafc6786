// The checks that a worker makes before it takes a job, each reported as a finding of its own.

import { mayUseRootWithoutTemplate } from '../../core/config/built-template.js';
import type { Config } from '../../core/config/config.js';
import { allPoliciesOf } from '../../core/config/config.js';
import type { OperatorTemplate } from '../../core/config/template.js';
import { messageOf } from '../../core/system/errors.js';
import { includesOwnUser } from '../../worker/engines/allowances.js';
import { type Engine, type EngineProfile, type Launcher, UnsupportedHostError } from '../../worker/engines/engine.js';
import { findProvedLauncher, ProofFailedError, proveRoot } from '../../worker/engines/proof/proof.js';
import { PROTECTIONS } from '../../worker/engines/proof/protections.js';
import type { ImageInstaller } from '../../worker/images/installer.js';
import { readLock } from '../../worker/images/lock.js';
import { InventoryScanner, type ProofResultFor } from '../../worker/inventory.js';
import { type Finding, failed, ok, skipped, warned } from './finding.js';

export interface HostCheckOptions {
  engine: Engine;
  installer: ImageInstaller;
  config: Config;
  dataDir: string;
}

/** Keeps `sha256:` and the first 12 digits. */
function shortenDigest(digest: string): string {
  return digest.slice(0, 19);
}

/** Uses the engine's own remedy if the error has one. */
function toEngineFailure(subject: string, error: unknown, defaultRemedy: string): Finding {
  return error instanceof UnsupportedHostError
    ? failed(subject, error.reason, error.remedy)
    : failed(subject, messageOf(error), defaultRemedy);
}

export async function* checkWorkerHost(host: HostCheckOptions): AsyncGenerator<Finding> {
  let profile: EngineProfile;
  try {
    profile = await host.engine.describe();
  } catch (error) {
    yield toEngineFailure('engine', error, 'Mend that, or point DOCKER_HOST at another engine.');
    yield skipped('images and runtimes', 'They need the engine');
    return;
  }
  yield ok('engine', `${profile.engine} on Linux ${profile.kernel}, ${profile.cpus} cores, ${profile.memoryMb} MiB`);
  if (profile.vm) yield describeAccelerator(profile.vm);

  const { guest } = host.installer;
  const { state, entry } = await host.installer.inspect(guest);
  if (!entry || state !== 'current') {
    yield failed(`image ${guest.name}`, `It is ${state}`, 'Run: fumehood images build');
    yield skipped('runtimes and templates', 'They need the guest');
    return;
  }
  yield ok(`image ${guest.name}`, shortenDigest(entry.digest));

  const lock = await readLock(host.dataDir);
  const templates = [...host.config.templates.values()].filter(
    ({ name, essential }) => essential || lock.templates[name],
  );
  const runtimeOf = ({ runtime }: OperatorTemplate): string => runtime ?? profile.runtime;
  for (const runtime of new Set([profile.runtime, ...templates.map(runtimeOf)])) {
    const launcher = yield* checkRuntime(host, runtime, entry.digest, profile);
    const served = templates.filter((template) => runtimeOf(template) === runtime);
    const isForBuilt = runtime === profile.runtime && allPoliciesOf(host.config).some(mayUseRootWithoutTemplate);
    const needsRoot = launcher && (isForBuilt || served.some(({ root }) => root));
    const rootLauncher = needsRoot ? yield* checkRoot(launcher, runtime, entry.digest) : undefined;
    for (const template of served) yield await checkTemplate(host, template, launcher, rootLauncher);
  }
}

function describeAccelerator({ accelerator }: NonNullable<EngineProfile['vm']>): Finding {
  if (accelerator === 'kvm') return ok('KVM', 'the processor has virtualization, and /dev/kvm opens');
  return warned(
    'KVM',
    'It is not used. Emulation is slow, and QEMU does not promise that it isolates',
    'Unset FUMEHOOD_MICROVM_ACCEL, except for tests.',
  );
}

/** Yields a finding for each protection. Returns the launcher if all of them hold, and otherwise undefined. */
async function* checkRuntime(
  { engine }: HostCheckOptions,
  runtime: string,
  guestDigest: string,
  { vm }: EngineProfile,
): AsyncGenerator<Finding, Launcher | undefined> {
  const subject = `runtime ${runtime}`;
  let launcher: Launcher | undefined;
  let broken: ProofFailedError['broken'] = [];
  try {
    launcher = await findProvedLauncher(engine, guestDigest, runtime);
    yield ok(subject, describeCapabilities(launcher.profile));
  } catch (error) {
    if (!(error instanceof ProofFailedError)) {
      yield toEngineFailure(
        subject,
        error,
        vm ? 'See docs/microvm.md.' : "Register it in the daemon's daemon.json, or name another. See docs/hosts.md.",
      );
      return undefined;
    }
    broken = error.broken;
    yield ok(subject, 'starts containers');
  }
  for (const protection of PROTECTIONS.filter(({ isForVm }) => vm || !isForVm)) {
    const name = `${runtime}: ${protection.name}`;
    yield broken.includes(protection) ? failed(name, protection.failure, protection.remedy) : ok(name, 'holds');
  }
  return launcher;
}

/** Returns the launcher for containers with root, if every protection holds in one. */
async function* checkRoot(
  launcher: Launcher,
  runtime: string,
  guestDigest: string,
): AsyncGenerator<Finding, Launcher | undefined> {
  const subject = `${runtime}: root`;
  try {
    const rootLauncher = await proveRoot(launcher, guestDigest);
    yield ok(subject, 'every protection holds in a container with root');
    return rootLauncher;
  } catch (error) {
    yield toEngineFailure(subject, error, 'See docs/root.md.');
    return undefined;
  }
}

function describeCapabilities(profile: EngineProfile): string {
  const notes = [profile.ownKernel ? 'a kernel for each container' : "on the host's kernel"];
  if (!profile.ownKernel && !includesOwnUser(profile.allowances)) notes.push('containers share one user on the host');
  if (!profile.canResize) notes.push('no resizing');
  if (!profile.survivesOom) notes.push('an OOM takes the container');
  if (!profile.appliesSeccomp) notes.push("our seccomp filter, without the engine's");
  if (!profile.shieldsGuest) notes.push('a program can end its guest');
  if (!profile.boundsInodes) notes.push('only memory bounds the number of files');
  if (!profile.keepsCounters) notes.push('no count of refused forks');
  if (!profile.measuresCpu) notes.push('no CPU time');
  return notes.join('; ');
}

async function checkTemplate(
  { engine, installer, config, dataDir }: HostCheckOptions,
  template: OperatorTemplate,
  launcher: Launcher | undefined,
  rootLauncher: Launcher | undefined,
): Promise<Finding> {
  const { name, recipe } = template;
  const subject = `template ${name}`;
  const installCommand = `fumehood images ${recipe.kind === 'registry' ? 'pull' : 'build'} ${name}`;
  try {
    const { state } = await installer.inspect(template);
    if (state === 'missing' || state === 'not installed') {
      return failed(subject, `Its image is ${state}`, `Run: ${installCommand}`);
    }
    if (!launcher) return skipped(subject, 'Its image is there, but its runtime is not proved');
    const sandboxLauncher = template.root ? rootLauncher : launcher;
    if (!sandboxLauncher) return skipped(subject, 'Its image is there, but root is not proved');

    const scanner = new InventoryScanner(engine, installer);
    const singleTemplateConfig = { ...config, templates: new Map([[name, template]]) };
    const proofResultFor: ProofResultFor = (_runtime, hasRoot) => ({ launcher: hasRoot ? sandboxLauncher : launcher });
    const inventory = await scanner.scan(proofResultFor, singleTemplateConfig, await readLock(dataDir), true);
    const installed = inventory.installed.get(name);
    if (!installed) throw new Error(inventory.faults[name]);
    if (state === 'outdated') return warned(subject, 'It runs, but its recipe has changed', `Run: ${installCommand}`);
    const versions = Object.entries(installed.versions).map(([language, version]) => `${language} ${version}`);
    return ok(subject, [shortenDigest(installed.image), ...versions].join(', '));
  } catch (error) {
    return failed(subject, messageOf(error), `Mend the template, then run: ${installCommand}`);
  }
}
