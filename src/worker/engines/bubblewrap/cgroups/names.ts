// An engine with no daemon has no record of a container but its cgroup, which is named fumehood.DEPLOYMENT.WORKER.RANDOM.
import { randomBytes } from 'node:crypto';
import { EngineError } from '../../engine.js';
import { withEngineErrors } from '../errors.js';
import type { CgroupTree } from './cgroup.js';
import { listCgroupNames, removeCgroup } from './lifecycle.js';

/** Dots separate the parts of a cgroup's name, so they are escaped too. */
function encodeNamePart(text: string): string {
  return encodeURIComponent(text).replaceAll('.', '%2E');
}

function workerOf(cgroupName: string): string {
  const [, , worker = ''] = cgroupName.split('.');
  return decodeURIComponent(worker);
}

export class CgroupNames {
  /** This process is using the cgroups that have these names. */
  readonly inUse = new Set<string>();
  private readonly deploymentPrefix: string;
  private readonly workerPrefix: string;

  constructor({ deployment, worker }: { deployment: string; worker: string }) {
    this.deploymentPrefix = `fumehood.${encodeNamePart(deployment)}.`;
    this.workerPrefix = `${this.deploymentPrefix}${encodeNamePart(worker)}.`;
  }

  next(): string {
    return `${this.workerPrefix}${randomBytes(8).toString('hex')}`;
  }

  async listUnheld(cgroups: CgroupTree): Promise<{ id: string; worker: string }[]> {
    const names = await withEngineErrors('list containers', () => listCgroupNames(cgroups));
    return names
      .filter((id) => id.startsWith(this.deploymentPrefix) && !this.inUse.has(id))
      .map((id) => ({ id, worker: workerOf(id) }));
  }

  async remove(cgroups: CgroupTree, id: string): Promise<void> {
    if (!id.startsWith(this.deploymentPrefix) || id.includes('/')) {
      throw new EngineError(`${id} is not a container of this deployment.`);
    }
    await withEngineErrors('remove a container', () => removeCgroup(cgroups.cgroupNamed(id)));
  }
}
