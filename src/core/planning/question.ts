// Works out whether an execution must wait for a person, and what that person is shown.
import type { Policy } from '../config/policy.js';
import type { Template } from '../config/template.js';
import type { Question } from '../contract/approval.js';
import { Problem } from '../contract/problems.js';
import type { ExecutionRequest } from '../contract/request.js';
import { findAskRulesWithin, whyTooLongToAsk } from '../policy/ask.js';
import { findAskRules } from '../policy/commands.js';
import { type GrantedNetwork, ruleTexts } from '../policy/network.js';

export interface PlannedActions {
  template: Template;
  /** These are the request's own commands, each with the arguments of a run. */
  commands: string[][];
  network: GrantedNetwork;
}

/** Returns undefined if no ask rule matches. */
export function planQuestion(
  request: ExecutionRequest,
  { template, commands, network }: PlannedActions,
  policy: Policy,
): Question | undefined {
  const rules = [...findAskRules(commands, policy.commands), ...ruleTexts(findAskRulesWithin(network.allow, policy))];
  if (rules.length === 0) return undefined;
  const inputs = [
    ['code', request.code],
    ['args', !request.command && (request.args?.length || request.cases?.some(({ args }) => args?.length))],
    ['checker', request.checker],
    ['files', request.files?.length],
    ['stdin', request.stdin || request.cases?.some(({ stdin }) => stdin)],
    ['snapshot', request.snapshot],
    ['secrets', network.secrets.length],
  ] as const;
  const question = {
    rules,
    template: template.name,
    commands,
    cwd: null,
    env: request.env ?? {},
    hosts: ruleTexts(network.allow),
    otherInputs: inputs.filter(([, value]) => value).map(([name]) => name),
  };
  const reason = whyTooLongToAsk(question);
  if (reason) throw new Problem('policy_denied', `${request.command ? 'command' : 'env'}: ${reason}`);
  return question;
}
