// Reads an execution's request from the store, and validates and plans it again. The api has done both already, but
// Redis is not trusted to hold only what an api of this version would accept, and the config may have changed since.
import { policyOf } from '../../core/config/config.js';
import type { CompileLimits } from '../../core/config/file-schema.js';
import type { BuiltTemplate } from '../../core/config/template.js';
import { Problem } from '../../core/contract/problems.js';
import { type ExecutionRequest, requestSchema } from '../../core/contract/request.js';
import { parseOrThrowProblem } from '../../core/contract/validation.js';
import { type ExecutionPlan, planExecution } from '../../core/planning/plan.js';
import { describeAskRules } from '../../core/policy/ask.js';
import type { Attempt } from '../../core/store/attempts.js';
import { RECORD_VERSION } from '../../core/store/keyspace.js';
import { compileBudgetOn } from '../budget.js';
import type { ActiveAttempt } from './active-attempt.js';
import type { Job } from './job.js';
import { retryDuringOutage } from './retry-during-outage.js';

export async function readRequest({ job, attempt, publisher }: ActiveAttempt): Promise<ExecutionRequest> {
  const input = await retryDuringOutage(() => job.context.attempts.readInput(attempt), publisher.cancel);
  if (attempt.recordVersion > RECORD_VERSION) {
    throw new Problem('invalid_request', `The job has format ${attempt.recordVersion}. Upgrade the workers.`);
  }
  const request = parseOrThrowProblem(requestSchema, parseJson(input), 'the job');
  // The api has filled in the template's network rules, and leaves the field out where there are none.
  return { ...request, network: request.network ?? { allow: [] } };
}

/** Throws if this worker's host or its present config does not allow the request. */
export async function planRequest(
  { context, target }: Job,
  attempt: Attempt,
  request: ExecutionRequest,
): Promise<{ plan: ExecutionPlan; compileBudget: CompileLimits }> {
  const treeId = attempt.tree;
  const tree = treeId ? await retryDuringOutage(() => context.trees.records.get(treeId), context.abandon) : undefined;
  const { image, spec } = attempt;
  const findBuilt = (id: string): Promise<BuiltTemplate> =>
    context.images.templateOf(spec.template, { id, hasRoot: false }, attempt.caller.owner);
  const built = image ? await retryDuringOutage(() => findBuilt(image), context.abandon) : undefined;
  const config = context.config();
  const policy = policyOf(config, attempt.caller.keyName);
  const plan = planExecution(request, config, policy, () => target.maxSize, {
    installed: context.installedPackages(),
    tree,
    built,
  });
  if (policy.runtime !== undefined && policy.runtime !== target.launcher.profile.runtime) {
    throw new Problem('policy_denied', `Since it was accepted, its key has come to require ${policy.runtime}.`);
  }
  if (plan.question && !attempt.isApproved) {
    throw new Problem(
      'policy_denied',
      `It ${describeAskRules(plan.question.rules)}, which is newer than it. Send it again.`,
    );
  }
  if (plan.network) context.egress.checkSecretsReadable(plan.network);
  return { plan, compileBudget: compileBudgetOn(target.maxSize, config) };
}

function parseJson(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    // The parser's own message quotes the text, which must not reach the log.
    throw new Problem('invalid_json', 'The stored job is not JSON.');
  }
}
