// Asks a person before a sandbox first connects to a host under an ask rule. A person's answer holds for that host and
// port for as long as the container lives.
import type { HostRule } from '../../../core/contract/host-rules.js';
import type { Destination } from '../../../core/contract/hosts.js';
import type { HostAnswer, HostApprover } from '../../egress/guard.js';
import type { Ask } from './asker.js';

/** A program that tries host after host must not bury the person, nor use up its key's approvals. */
const MAX_OPEN_QUESTIONS = 8;
const MAX_ANSWERS = 1000;

export class HostAnswers implements HostApprover {
  private readonly answers = new Map<string, HostAnswer>();
  private readonly openQuestions = new Map<string, Promise<void>>();

  constructor(
    private readonly askPerson: Ask,
    private readonly onError: (error: unknown) => void,
  ) {}

  answerFor(destination: Destination): HostAnswer {
    return this.answers.get(labelOf(destination)) ?? { reason: 'not_asked' };
  }

  /** A question stays open when its connection closes, because a client that times out will try again. */
  async ask(destination: Destination, rule: HostRule): Promise<void> {
    const { answers, openQuestions } = this;
    const label = labelOf(destination);
    const earlier = answers.get(label);
    if (earlier === 'approved' || earlier?.reason === 'not_approved') return;
    answers.delete(label);
    if (!openQuestions.has(label) && openQuestions.size < MAX_OPEN_QUESTIONS && answers.size < MAX_ANSWERS) {
      const asking = this.askOnce(label, rule).catch(this.onError);
      openQuestions.set(
        label,
        asking.finally(() => openQuestions.delete(label)),
      );
    }
    await openQuestions.get(label);
  }

  private async askOnce(label: string, rule: HostRule): Promise<void> {
    const outcome = await this.askPerson({ rules: [rule.text], hosts: [label] });
    if (outcome === 'no room') return;
    const reason = outcome.status === 'denied' ? 'not_approved' : 'no_answer';
    this.answers.set(label, outcome.status === 'approved' ? 'approved' : { reason, remark: outcome.reason });
  }
}

function labelOf({ host, port }: Destination): string {
  return `${host.text}:${port}`;
}
