// Finding a worker for a new sandbox. The api asks workers directly, and not through a queue: the caller is
// waiting, a full fleet should say so at once, and the answer proves that the worker can be reached.
import { type Template, whyMissing } from '../../config/template.js';
import { SandboxError } from '../../contract/sandbox.js';
import { type Advert, serving } from '../../store/roster.js';
import { type Answer, answerSchema, type CreateCall } from './calls.js';
import { type Link, type Target, unreachable } from './link.js';

function targetsAmong(workers: readonly Advert[]): Target[] {
  return workers.flatMap(({ id, sandboxes: door, whyNotReady }) =>
    door && whyNotReady === null ? { worker: id, door } : [],
  );
}

/** Why no worker offers it. Those that may build it by themselves are asked to begin. */
export async function whyUnserved(
  template: Template,
  workers: readonly Advert[],
  link: Link,
): Promise<SandboxError | undefined> {
  const [ready, offering] = [targetsAmong(workers), serving(workers, template.name)];
  if (targetsAmong(offering).length > 0) return undefined;
  if (ready.length === 0 || offering.some(({ sandboxes }) => sandboxes))
    return new SandboxError('unavailable', 'No worker is ready to hold a sandbox. /readyz may say why.');
  const fault = workers.map(({ faults }) => faults[template.name]).find((each) => typeof each === 'string');
  const answers = fault
    ? []
    : await Promise.allSettled(
        ready.map((target) => link.call(target, { action: 'install', template: template.name })),
      );
  if (answers.some(({ status }) => status === 'fulfilled')) {
    return new SandboxError(
      'unavailable',
      `The template "${template.name}" is being built for its first use, which takes a few minutes. Try again then.`,
    );
  }
  const refusal = answers.find((answer) => answer.status === 'rejected' && answer.reason?.code === 'conflict');
  const cause = fault ?? (refusal?.status === 'rejected' ? String(refusal.reason.message) : undefined);
  return new SandboxError('not_found', `The ${whyMissing(template, cause)}`);
}

/** Workers with more room are more likely to be asked first. Their adverts are too old to send all to the emptiest. */
export async function place(
  call: CreateCall,
  workers: readonly Advert[],
  link: Link,
): Promise<Answer & { worker: string }> {
  const inOrder = targetsAmong(workers)
    .map((target) => ({ target, rank: Math.random() ** (1 / Math.max(target.door.room, 0.01)) }))
    .sort((a, b) => b.rank - a.rank);
  let reason = '';
  for (const { target } of inOrder) {
    try {
      return { ...answerSchema.parse(await link.call(target, call)), worker: target.worker };
    } catch (error) {
      if (
        error instanceof SandboxError &&
        (error.code === 'invalid' || error.code === 'denied' || error.code === 'conflict')
      )
        throw error;
      // One that answers later finds the sandbox taken or erased, and ends its own.
      const { code, message } = unreachable(error);
      reason =
        code === 'gone' && !(error instanceof SandboxError)
          ? 'The api cannot connect to a worker. If it is running, check FUMEHOOD_WORKER_URL.'
          : message;
    }
  }
  throw new SandboxError('unavailable', `No worker could take the sandbox. ${reason}`);
}
