// Sends an operator's call to workers, on the port that apis use.
import type { Redis } from 'ioredis';
import { WorkerClient } from '../api/sandboxes/worker-client.js';
import { SandboxError } from '../core/contract/sandbox.js';
import { type OperatorCall, type OperatorReply, operatorReplySchema } from '../core/contract/worker-calls.js';
import { WorkerRegistry, type WorkerStatus } from '../core/store/worker-registry.js';

/** Adds up the workers' replies. Each failure begins with the sandbox or the worker that it is about. */
export async function callWorkers(
  redis: Redis,
  workers: readonly WorkerStatus[],
  action: OperatorCall['action'],
): Promise<OperatorReply> {
  const client = new WorkerClient(new WorkerRegistry(redis));
  const callOne = async ({ id, sandboxes }: WorkerStatus): Promise<OperatorReply> => {
    if (!sandboxes) {
      const isAboutSandboxes = action === 'saveAll' || action === 'drain';
      return {
        saved: 0,
        failures: isAboutSandboxes
          ? []
          : [`worker ${id}: It hosts no sandboxes, and so takes no calls. Stop it instead.`],
      };
    }
    try {
      const { saved, failures } = operatorReplySchema.parse(
        await client.call({ worker: id, endpoint: sandboxes }, { action }),
      );
      return { saved, failures: failures.map((failure) => `sandbox ${failure}`) };
    } catch (error) {
      const cause =
        error instanceof SandboxError
          ? error.message
          : `${sandboxes.url} cannot be reached from here. Run this where an api runs.`;
      return { saved: 0, failures: [`worker ${id}: ${cause}`] };
    }
  };
  const replies = await Promise.all(workers.map(callOne)).finally(() => client.close());
  return {
    saved: replies.reduce((sum, { saved }) => sum + saved, 0),
    failures: replies.flatMap(({ failures }) => failures),
  };
}
