// Finds the templates that this worker can serve: those whose runtime is proved, and whose locked image is on the host
// and has run its languages in a trial container there.
import type { Config } from '../core/config/config.js';
import { isOptionalIn, type OperatorTemplate, type Packages, ROOT_NOT_PROVED } from '../core/config/template.js';
import { SYSTEM_COPY_DIR } from '../core/contract/guest-dir.js';
import type { ImageContents } from '../core/store/image-records.js';
import type { InstalledTemplate } from '../core/store/worker-registry.js';
import { messageOf } from '../core/system/errors.js';
import { bootContainer } from './engines/boot.js';
import { type Engine, ImageRejectedError, type Launcher } from './engines/engine.js';
import { proveIsolation } from './engines/proof/proof.js';
import { environmentFor } from './executions/environment.js';
import { type ProcessLaunch, supervise } from './executions/supervise.js';
import { placeFiles } from './files/place-files.js';
import { GuestSyscallError } from './guest-client/connection.js';
import { contentsOf, contentsOfOutdated } from './images/contents.js';
import type { ImageInstaller } from './images/installer.js';
import { entriesOf, type ImageLock, type LockEntry } from './images/lock.js';
import { findSandboxFolders } from './images/sandbox-folders.js';
import type { ProofResult } from './proofs.js';

const TRIAL_SIZE = { memoryMb: 512, cpus: 1, pids: 128, diskMb: 16 };
const TRIAL_TIMEOUT_MS = 30_000;
const TRIAL_OUTPUT_BYTES = 1024;
const SHORT_DIGEST_LENGTH = 'sha256:'.length + 12;

export interface TemplateInventory {
  installed: ReadonlyMap<string, InstalledTemplate>;
  /** The packages that each installed template's image is known to have. */
  packages: ReadonlyMap<string, Packages>;
  /** The further folders to which each installed template's sandboxes can write. */
  sandboxFolders: ReadonlyMap<string, readonly string[]>;
  /** The installed templates that were tried with root. The config file may have changed since. */
  triedWithRoot: ReadonlySet<string>;
  /** Why a template can't be served, by its name. */
  faults: Record<string, string>;
}

interface TrialResult {
  versions: Record<string, string>;
  sandboxFolders: string[];
}

export type ProofResultFor = (runtime: string | undefined, hasRoot: boolean) => ProofResult | undefined;

type ImageCheck = TrialResult | { fault: string };

interface Launchers {
  launcher: Launcher;
  /** This is for the sandboxes of a template with root. */
  rootLauncher?: Launcher;
}

export class InventoryScanner {
  /** The key is made of the runtime, the image, whether it has root, the languages and the folders. */
  private readonly imageChecks = new Map<string, { image: string; check: ImageCheck }>();
  /** The inputs of the locked image that each template was last compared with, and whether they matched. */
  private readonly comparisons = new WeakMap<OperatorTemplate, { inputs: string; isCurrent: boolean }>();

  constructor(
    private readonly engine: Engine,
    private readonly installer: Pick<ImageInstaller, 'inspect'>,
  ) {}

  /** Unless `isThorough` is set, this asks the engine only about images that it has not checked before. */
  async scan(
    proofResultFor: ProofResultFor,
    config: Config,
    lock: ImageLock,
    isThorough: boolean,
  ): Promise<TemplateInventory> {
    const installed = new Map<string, InstalledTemplate>();
    const packages = new Map<string, Packages>();
    const sandboxFolders = new Map<string, readonly string[]>();
    const triedWithRoot = new Set<string>();
    const faults: Record<string, string> = {};
    this.forgetUnlocked(lock);
    for (const template of config.templates.values()) {
      const entry = lock.templates[template.name];
      if (!entry) continue;
      const image = entry.digest;
      const launchers = findLaunchers(template, proofResultFor);
      if ('fault' in launchers) {
        faults[template.name] = launchers.fault;
        continue;
      }
      const languages = template.languages.flatMap(({ name, version }) => [name, ...version]);
      const key = [launchers.launcher.profile.runtime, image, template.root, ...languages, ...template.folders].join();
      let check = this.imageChecks.get(key)?.check;
      if (!check || isThorough) check = await this.checkImage(launchers, template, image, check);
      this.imageChecks.set(key, { image, check });
      if ('fault' in check) {
        faults[template.name] = check.fault;
        continue;
      }
      const contents = await this.contentsInUse(template, entry, isThorough);
      const { description } = contents;
      installed.set(template.name, { template: template.name, image, description, versions: check.versions });
      packages.set(template.name, contents.packages);
      sandboxFolders.set(template.name, check.sandboxFolders);
      if (template.root) triedWithRoot.add(template.name);
    }
    return { installed, packages, sandboxFolders, triedWithRoot, faults };
  }

  /** An image that has left the lock can be evicted, so it is checked anew if it comes back. */
  private forgetUnlocked(lock: ImageLock): void {
    const locked = new Set(entriesOf(lock).map(({ digest }) => digest));
    for (const [key, { image }] of this.imageChecks) {
      if (!locked.has(image)) this.imageChecks.delete(key);
    }
  }

  /** Describes the installed image, which may predate the template's present definition. */
  private async contentsInUse(
    template: OperatorTemplate,
    entry: LockEntry,
    isThorough: boolean,
  ): Promise<ImageContents> {
    let comparison = this.comparisons.get(template);
    // A comparison reads the template's whole build context, so it is not repeated until the template changes,
    // or the image's `inputs` do, which is the hash of what it was built from.
    if (comparison?.inputs !== entry.inputs || (isThorough && !comparison.isCurrent)) {
      // An image stays in use when its Dockerfile can't be read here. `fumehood images` reports that.
      const inspected = await this.installer.inspect(template).catch(() => undefined);
      comparison = {
        inputs: entry.inputs,
        isCurrent: inspected?.state === 'current' && inspected.entry?.inputs === entry.inputs,
      };
      this.comparisons.set(template, comparison);
    }
    return comparison.isCurrent ? contentsOf(template) : contentsOfOutdated(template, entry);
  }

  private async checkImage(
    { launcher, rootLauncher }: Launchers,
    template: OperatorTemplate,
    image: string,
    previous: ImageCheck | undefined,
  ): Promise<ImageCheck> {
    try {
      if (!(await this.engine.canRun(image))) {
        return { fault: `Its locked image, ${image.slice(0, SHORT_DIGEST_LENGTH)}, is not on the host.` };
      }
      if (previous && 'versions' in previous) return previous;
      const result = await runTrial(launcher, template, image);
      if (rootLauncher) {
        await tryWritableSystem(rootLauncher, image);
      } else if (template.folders.length > 0) {
        // The worker's own proof has covered only the folders that every sandbox has.
        await proveIsolation(launcher, image, result.sandboxFolders);
      }
      return result;
    } catch (error) {
      // If the engine itself is failing, the ping throws, so that no image gets the blame.
      if (!(error instanceof ImageRejectedError)) await this.engine.ping();
      return { fault: messageOf(error) };
    }
  }
}

function findLaunchers(
  { runtime, root }: OperatorTemplate,
  proofResultFor: ProofResultFor,
): Launchers | { fault: string } {
  const underWay: ProofResult = { failure: 'The proof is under way.' };
  const { launcher, failure } = proofResultFor(runtime, false) ?? underWay;
  if (!launcher) return { fault: `Its runtime, ${runtime ?? "the worker's own"}, is not proved. ${failure}` };
  if (!root) return { launcher };
  const rootProof = proofResultFor(runtime, true) ?? underWay;
  if (!rootProof.launcher) return { fault: `${ROOT_NOT_PROVED} ${rootProof.failure}` };
  return { launcher, rootLauncher: rootProof.launcher };
}

/** An image that can't be started with root must be the template's fault now, and not the engine's at a caller's create. */
async function tryWritableSystem(launcher: Launcher, image: string): Promise<void> {
  const { container } = await bootContainer(launcher, { image, ...TRIAL_SIZE });
  await container.destroy();
}

/** Looks at the image from inside a container. Running each language's version command also shows that it works. */
async function runTrial(launcher: Launcher, template: OperatorTemplate, image: string): Promise<TrialResult> {
  const { container, guest } = await bootContainer(launcher, { image, ...TRIAL_SIZE });
  try {
    await placeFiles(guest, []);
    const versions: Record<string, string> = {};
    for (const language of template.languages) {
      const { name, version: argv } = language;
      const launch: ProcessLaunch = {
        argv,
        env: environmentFor(template, TRIAL_SIZE),
        stdin: Buffer.alloc(0),
        timeoutMs: TRIAL_TIMEOUT_MS,
        outputBytes: TRIAL_OUTPUT_BYTES,
        mergeOutput: true,
      };
      const trial = { guest, warm: false, diagnose: container.diagnose };
      const { exitCode, startError, stdout } = await supervise(trial, launch, new AbortController().signal);
      const output = stdout.bytes.toString();
      if (exitCode !== 0) {
        if (isOptionalIn(template, language)) continue;
        const reason = startError ?? output.trim();
        throw new ImageRejectedError(`Its image cannot run ${name}: \`${argv.join(' ')}\` failed (${reason}).`);
      }
      versions[name] = /\d+(?:\.\d+)+/.exec(output)?.[0] ?? 'unknown';
    }
    if (!template.root) return { versions, sandboxFolders: await findSandboxFolders(guest, template) };
    await guest.stat(SYSTEM_COPY_DIR).catch((error: unknown) => {
      throw error instanceof GuestSyscallError
        ? new ImageRejectedError('Its image was built before it had root.')
        : error;
    });
    return { versions, sandboxFolders: [] };
  } finally {
    await container.destroy();
  }
}
