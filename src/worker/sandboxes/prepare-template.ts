// Finds the template of a sandbox that an api has asked for, and fetches its image if that is a built one.
import { policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { Policy } from '../../core/config/policy.js';
import { servedNameOf, type Template } from '../../core/config/template.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import type { CreateCall } from '../../core/contract/worker-calls.js';
import { describeMissingRootGrant } from '../../core/policy/templates.js';
import type { Launcher } from '../engines/engine.js';
import type { BuiltImages } from '../images/built/built-images.js';
import type { HeldImage } from '../images/fetched/fetched-images.js';
import type { ContainerSubject, JobContainers } from '../pool/job-containers.js';
import { toTreeError } from '../trees/errors.js';
import type { NewSandbox } from './new-sandbox.js';

export interface TemplateSources {
  config: CurrentConfig;
  images: BuiltImages;
  /** Returns undefined while the worker cannot serve that template on the runtime that a key requires. */
  launcherFor(template: Template, runtime: string | undefined): Launcher | undefined;
  /** This and the next are for the operator's templates. */
  holdInstalled(template: string): HeldImage | undefined;
  foldersFor(template: string): readonly string[];
  containersOf(launcher: Launcher, subject: ContainerSubject): JobContainers;
}

export interface PreparedTemplate extends Pick<NewSandbox, 'template' | 'containers' | 'templateFolders'> {
  /** Call this when the sandbox's containers have been removed. */
  releaseImage(): void;
}

export async function prepareTemplate(
  { description, caller }: CreateCall,
  sources: TemplateSources,
  abandon: AbortSignal,
): Promise<PreparedTemplate> {
  const { config, images, containersOf } = sources;
  const policy = policyOf(config(), caller.keyName);
  const template = description.image
    ? await images
        .templateOf(description.template, description.image, caller.owner)
        .catch(toTreeError('The template cannot be used.'))
    : config().templates.get(description.template);
  if (!template) throw notReadyFor(template, policy);
  requireLauncher(template, policy, sources);
  const image = template.tree ? await images.hold(template.tree, abandon) : sources.holdInstalled(template.name);
  if (!image) throw notReadyFor(template, policy);
  try {
    // A proof can fail while the image is being fetched.
    const launcher = requireLauncher(template, policy, sources);
    const containers = containersOf(launcher, { template: servedNameOf(template), image: image.digest });
    const templateFolders = template.tree ? template.folders : sources.foldersFor(template.name);
    return { template, containers, templateFolders, releaseImage: image.release };
  } catch (error) {
    image.release();
    throw error;
  }
}

function requireLauncher(template: Template, policy: Policy, { launcherFor }: TemplateSources): Launcher {
  const launcher = launcherFor(template, policy.runtime);
  if (!launcher) throw notReadyFor(template, policy);
  // The api has checked the grant, but perhaps against an older config file, in which the template had no root.
  if (launcher.profile.hasRoot && !policy.root) {
    throw new SandboxError('denied', `template: ${describeMissingRootGrant(template.name, policy)}`);
  }
  return launcher;
}

function notReadyFor(template: Template | undefined, { runtime }: Policy): SandboxError {
  const cause =
    template?.root && runtime ? ` It has root, which this key's runtime, ${runtime}, may be unable to give.` : '';
  return new SandboxError('unavailable', `The worker is not ready for that template.${cause}`);
}
