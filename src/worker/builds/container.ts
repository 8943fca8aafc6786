// Gives a build a container. It is as confined as a sandbox, and reaches just the hosts that the build's key may.
import { BUILT_TEMPLATES } from '../../core/config/template.js';
import type { SandboxSize } from '../../core/contract/sandbox.js';
import { NO_RETRY_VARIABLES } from '../egress/environment.js';
import type { EgressGateway } from '../egress/gateway.js';
import type { AcquiredContainer } from '../executions/acquired-container.js';
import type { HeldImage } from '../images/fetched/fetched-images.js';
import { JobContainers } from '../pool/job-containers.js';
import { defaultEnvironment } from '../sandboxes/environment.js';
import { isSyscallError } from '../sandboxes/errors.js';
import type { Build } from './context.js';

export interface BuildContainer extends AcquiredContainer {
  size: SandboxSize;
  hasRoot: boolean;
  gateway: EgressGateway;
  /** Returns all the variables for a process that is to have these. */
  environmentWith(variables: Readonly<Record<string, string>>): Record<string, string>;
}

export interface ContainerKind {
  image: HeldImage;
  hasRoot: boolean;
  size: SandboxSize;
  folders?: readonly string[];
}

/** The container has been removed by the time that this settles. */
export async function withContainer<T>(
  build: Build,
  { image, hasRoot, size, folders = [] }: ContainerKind,
  work: (container: BuildContainer) => Promise<T>,
): Promise<T> {
  const { signal, caller, lease } = build;
  const { runtime, hosts } = build.policy();
  const containers = new JobContainers(
    build.requireLauncher(runtime, hasRoot),
    { template: BUILT_TEMPLATES, image: image.digest },
    build,
  );
  let gateway: EgressGateway | undefined;
  let close = (): void => {};
  try {
    const container = await containers.acquire({ ...size, folders }, 'build');
    const { guest } = container;
    close = () => guest.close('The build has ended.');
    signal.addEventListener('abort', close);
    signal.throwIfAborted();
    const network = { allow: hosts, deny: [], secrets: [], headers: [] };
    const subject = { caller, executionId: null, sandboxId: null, buildId: lease.id };
    gateway = await build.egress.openGateway(guest, network, subject);
    for (const { path, content, mode } of gateway.files) await guest.writeFile(path, content, mode);
    const networkVariables = { ...gateway.env, ...(hosts.length === 0 && NO_RETRY_VARIABLES) };
    return await work({
      ...container,
      size,
      hasRoot,
      gateway,
      environmentWith: (variables) => ({ ...defaultEnvironment(size, hasRoot), ...variables, ...networkVariables }),
    });
  } finally {
    signal.removeEventListener('abort', close);
    await gateway?.close();
    await containers.destroyAll();
    await containers.whenRemoved();
  }
}

/** Tells whether the path leads to that kind of thing, perhaps through links. */
export async function isAt({ guest }: BuildContainer, path: string, kind: 'file' | 'folder'): Promise<boolean> {
  try {
    return (await guest.stat(path)).kind === kind;
  } catch (error) {
    if (isSyscallError(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES')) return false;
    throw error;
  }
}

/** E2B runs a build's commands in Bash. An image with none can still be built on. */
export async function findShell(container: BuildContainer): Promise<string> {
  return (await isAt(container, '/bin/bash', 'file')) ? '/bin/bash' : '/bin/sh';
}
