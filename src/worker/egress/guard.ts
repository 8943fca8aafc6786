// Decides what a container may connect to. Callers check the host name before they resolve it, so that a denied name
// never reaches DNS, and then check each address that it resolves to.
import { type Policy, reachableHostsOf } from '../../core/config/policy.js';
import { isPublicAddress, isWithinPrivateRange } from '../../core/contract/addresses.js';
import { findMatchingRule, type HostRule, isInRange, matchesHost } from '../../core/contract/host-rules.js';
import { type Address, type Destination, hostFromAddress } from '../../core/contract/hosts.js';
import { findAskRuleFor } from '../../core/policy/ask.js';
import type { GrantedNetwork } from '../../core/policy/network.js';
import { EgressRefusal } from './refusal.js';

export type HostAnswer = 'approved' | { reason: 'not_approved' | 'no_answer' | 'not_asked'; remark?: string | null };

/** This knows what a person has said about the hosts under a key's ask rules, for one container. */
export interface HostApprover {
  answerFor(destination: Destination): HostAnswer;
  /** Resolves when `answerFor` is up to date. It never rejects. */
  ask?(destination: Destination, rule: HostRule): Promise<void>;
}

/** A person has approved an execution with all the hosts that it asked for. */
export const APPROVED_BEFOREHAND: HostApprover = { answerFor: () => 'approved' };

/** A connection must be allowed both by the container's granted rules and by its API key's current policy. */
export interface EgressPermissions {
  network: GrantedNetwork;
  policy: Policy;
  /** Without this, no host under an ask rule may be reached. */
  approver?: HostApprover | undefined;
  /** The connection is the operator's own, so `egress.deniedRanges` does not apply. */
  isTrusted?: boolean | undefined;
}

/** Returns the granted rule that allows the host and port, or the reason why they are not allowed. */
export function checkHostName(
  destination: Destination,
  { network, policy, approver }: EgressPermissions,
): HostRule | EgressRefusal {
  const denyRule = network.deny.find((rule) => matchesHost(rule, destination.host));
  if (denyRule) return new EgressRefusal('deny_rule', destination, { rule: denyRule.text });
  if (!findMatchingRule(reachableHostsOf(policy), destination)) return new EgressRefusal('no_rule', destination);
  const rule = findMatchingRule(network.allow, destination);
  if (!rule) return new EgressRefusal('not_requested', destination);
  const askRule = findAskRuleFor(destination, policy);
  if (!askRule) return rule;
  return checkApproval(destination, askRule, approver) ?? rule;
}

function checkApproval(
  destination: Destination,
  askRule: HostRule,
  approver: HostApprover | undefined,
): EgressRefusal | undefined {
  const answer = approver?.answerFor(destination) ?? { reason: 'not_asked' };
  if (answer === 'approved') return undefined;
  return new EgressRefusal(answer.reason, destination, { rule: askRule.text, remark: answer.remark });
}

/** Has a person asked, if only that stands in the way of the connection. Returns undefined if there is no need to wait. */
export function askIfNeeded(destination: Destination, permissions: EgressPermissions): Promise<void> | undefined {
  const askRule = findAskRuleFor(destination, permissions.policy);
  if (!askRule) return undefined;
  const isOtherwiseAllowed = !(
    checkHostName(destination, { ...permissions, approver: APPROVED_BEFOREHAND }) instanceof EgressRefusal
  );
  return isOtherwiseAllowed ? permissions.approver?.ask?.(destination, askRule) : undefined;
}

/** Returns the reason why the address may not be dialled, or undefined if it may. */
export function checkAddress(
  address: Address,
  destination: Destination,
  { network, policy, approver, isTrusted }: EgressPermissions,
  deniedRanges: readonly HostRule[] = [],
): EgressRefusal | undefined {
  const details = { address: address.toString() };
  const denyRules = isTrusted ? network.deny : [...network.deny, ...deniedRanges];
  const denyRule = denyRules.find((rule) => matchesHost(rule, hostFromAddress(address)));
  if (denyRule) return new EgressRefusal('deny_rule', destination, { ...details, rule: denyRule.text });
  // An allowed name must not be a way to an address that is under an ask rule.
  const askRule = findMatchingRule(policy.askHosts, { ...destination, host: hostFromAddress(address) });
  const unapproved = askRule?.hosts.kind === 'range' ? checkApproval(destination, askRule, approver) : undefined;
  if (unapproved) return unapproved;
  if (isPublicAddress(address) || isPrivateAddressAllowed(address, destination, policy)) return undefined;
  return new EgressRefusal('private_address', destination, details);
}

/**
 * Only the operator can open a private range. The policy must list it in `privateRanges`, or have a rule for it in
 * `hosts`. Such a rule covers only an address that the program wrote out, and never a name that resolves to it.
 */
function isPrivateAddressAllowed(address: Address, destination: Destination, policy: Policy): boolean {
  if (policy.privateRanges.some((range) => isInRange(address, range))) return true;
  if (!destination.host.address) return false;
  const ruleHosts = findMatchingRule(reachableHostsOf(policy), destination)?.hosts;
  return ruleHosts?.kind === 'range' && isWithinPrivateRange(ruleHosts);
}
