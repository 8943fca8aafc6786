// Connects `execute`, which knows neither Redis nor the engine, to a job's containers, egress and live output.

import type { ExecutionResult } from '../../core/contract/results.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { ruleTexts } from '../../core/policy/network.js';
import { APPROVED_BEFOREHAND } from '../egress/guard.js';
import { hasLimitedKernel, OWN_KERNEL } from '../engines/hardening.js';
import type { AcquiredContainer } from './acquired-container.js';
import type { ActiveAttempt } from './active-attempt.js';
import { CheckerError } from './checker.js';
import type { ExecutionContext } from './execute.js';
import type { Job } from './job.js';

/**
 * Calls `run`, and calls it once more with new containers if a pooled one failed before the program began.
 * It adds to the result how the containers were isolated. It closes their gateways, but leaves the containers running.
 */
export async function withContainers(
  active: ActiveAttempt,
  plan: ExecutionPlan,
  run: (context: ExecutionContext) => Promise<ExecutionResult>,
): Promise<ExecutionResult> {
  const { job } = active;
  const context = executionContextOf(active, plan);
  try {
    const result = await run(context).catch((error: unknown) => {
      if (error instanceof CheckerError || !job.containers.shouldRetryWithoutPool()) throw error;
      job.log.warn({ err: error }, 'a pooled container was no good, so a new one takes its place');
      return run(context);
    });
    return withIsolation(result, job, plan);
  } finally {
    // Closing a gateway flushes the egress log, which must be complete by the time the caller has the result.
    for (const gateway of active.gateways) await gateway.close();
  }
}

function executionContextOf(
  { job, attempt, publisher, gateways, trace }: ActiveAttempt,
  plan: ExecutionPlan,
): ExecutionContext {
  const traced = (purpose: string, acquire: () => Promise<AcquiredContainer>): Promise<AcquiredContainer> =>
    trace.step('container', acquire, ({ warm }) => ({
      'fumehood.container.purpose': purpose,
      'fumehood.container.warm': warm,
    }));
  return {
    acquire: (size, purpose) =>
      traced(purpose, () => job.containers.acquire(size, purpose, { owner: attempt.caller.owner, plan })),
    acquireForChecker: (size, purpose) =>
      traced('checker', () => job.containers.acquireFrom(job.checkerOrigin(plan), size, purpose)),
    maxStackMb: hasLimitedKernel(job.target.launcher.profile) ? OWN_KERNEL.maxStackMb : Infinity,
    treeReader: job.context.trees.reader,
    openGateway: async (guest, network) => {
      const subject = { caller: attempt.caller, executionId: attempt.id, sandboxId: null };
      const gateway = await job.context.egress.openGateway(
        guest,
        network,
        subject,
        attempt.isApproved ? APPROVED_BEFOREHAND : undefined,
      );
      gateways.push(gateway);
      return gateway;
    },
    cancel: publisher.cancel,
    emit: publisher.emit,
    traceStep: trace.step,
  };
}

function withIsolation(result: ExecutionResult, { target, image }: Job, plan: ExecutionPlan): ExecutionResult {
  const { engine, runtime } = target.launcher.profile;
  const isolation = { engine, runtime, image, egress: ruleTexts(plan.network?.allow ?? []) };
  return { ...result, outcome: { ...result.outcome, isolation } };
}
