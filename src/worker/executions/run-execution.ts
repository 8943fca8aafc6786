// One execution in the worker, from start to finish. The dispatcher has already claimed its job from the queue.
import { ActiveAttempt } from './active-attempt.js';
import { resultWithoutRunning } from './early-result.js';
import { type AttemptEnding, storeOrHandBack } from './end-attempt.js';
import { execute } from './execute.js';
import { withFaultsAsResults } from './faults.js';
import type { Job } from './job.js';
import { planRequest, readRequest } from './stored-request.js';
import { withContainers } from './with-containers.js';

async function runExecution(job: Job): Promise<void> {
  const attempt = await job.claimRecord();
  if (attempt === 'retry later') return job.postpone();
  if (!attempt) return job.discard();

  const active = new ActiveAttempt(job, attempt);
  let ending: AttemptEnding;
  try {
    const result = await withFaultsAsResults(active, async () => {
      const request = await readRequest(active);
      const earlyResult = resultWithoutRunning(active, request);
      if (earlyResult) return earlyResult;
      const { plan, compileBudget } = await planRequest(job, attempt, request);
      if (plan.template.tree) await job.useBuiltImage(plan.template.tree, active.publisher.cancel);
      // `execute` gets a container, builds, places the files, runs, judges and collects the artifacts.
      return withContainers(active, plan, (context) => execute(plan, compileBudget, context));
    });
    job.releaseCores();
    ending = await storeOrHandBack(active, result);
  } finally {
    active.close();
  }

  // The containers must outlive the storing of the result, because large artifacts stream from them into storage.
  await job.destroyContainers();
  return ending === 'handed back' ? job.requeue() : job.complete();
}

/** Runs the job's execution. Whatever goes wrong, the job is settled with its queue and leaves no container behind. */
export async function handleJob(job: Job): Promise<void> {
  try {
    await runExecution(job);
  } catch (error) {
    await job.requeueAfterError(error);
  } finally {
    await job.close();
  }
}
