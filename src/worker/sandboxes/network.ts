// A sandbox's egress rules and the gateway that enforces them. The caller can change the rules while it runs.
import pLimit from 'p-limit';
import { policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { reachableHostsOf } from '../../core/config/policy.js';
import type { Template } from '../../core/config/template.js';
import type { NetworkRequest } from '../../core/contract/network.js';
import { formatRules, type GrantedNetwork, grantNetwork, ruleTexts } from '../../core/policy/network.js';
import type { ExportedAuthority } from '../egress/certificate-authority.js';
import type { Egress } from '../egress/egress.js';
import { NO_RETRY_VARIABLES } from '../egress/environment.js';
import type { EgressGateway, EgressSubject } from '../egress/gateway.js';
import type { HostApprover } from '../egress/guard.js';
import type { EgressRefusal } from '../egress/refusal.js';
import type { GuestClient } from '../guest-client/guest.js';
import { toPathError } from './errors.js';

export interface SandboxNetworkOptions {
  guest: GuestClient;
  template: Template;
  subject: EgressSubject;
  egress: Egress;
  approver: HostApprover;
  config: CurrentConfig;
  /** The sandbox's memory can be saved, so it needs a certificate authority that can be saved with it. */
  keepsMemory?: boolean;
  /** Its restored processes trust this authority, and know the proxy's port. */
  savedAuthority?: ExportedAuthority | undefined;
}

export class SandboxNetwork {
  /** This is set once a sandbox whose memory can be saved has a proxy. */
  authority: ExportedAuthority | undefined;
  private granted: GrantedNetwork = { allow: [], deny: [], secrets: [], headers: [] };
  private gateway: EgressGateway | undefined;
  private readonly oneAtATime = pLimit(1);

  constructor(private readonly options: SandboxNetworkOptions) {}

  /** The variables for each process that starts from now on. */
  get env(): Record<string, string> {
    return { ...this.gateway?.env, ...(this.allowedHosts ? {} : NO_RETRY_VARIABLES) };
  }

  /** Names the allowed hosts for use in a sentence. It is undefined if there are none. */
  get allowedHosts(): string | undefined {
    return this.granted.allow.length > 0 ? formatRules(this.granted.allow) : undefined;
  }

  /** Returns the latest connection that the rules denied, if that was after `time`, by `performance.now()`. */
  denialSince(time: number): EgressRefusal | undefined {
    const denial = this.gateway?.connections.lastDenial;
    return denial && denial.at >= time ? denial.refusal : undefined;
  }

  /** The rules in force, in the form in which a caller asks for them. */
  get rules(): NetworkRequest {
    const { allow, deny, secrets, headers } = this.granted;
    return {
      allow: ruleTexts(allow),
      deny: ruleTexts(deny),
      secrets: [...secrets],
      headers: Object.fromEntries(headers.map(({ rule, values }) => [rule.text, values])),
    };
  }

  /** Replaces the rules. If the new ones are refused, the old ones stay in force. */
  set(request: NetworkRequest): Promise<void> {
    return this.oneAtATime(() => this.grant(request));
  }

  /** This never rejects. */
  async flushLog(): Promise<void> {
    await this.gateway?.flushLog();
  }

  /** This never rejects. */
  async close(): Promise<void> {
    await this.oneAtATime(() => this.gateway?.close());
  }

  private async grant(request: NetworkRequest): Promise<void> {
    const { guest, template, subject, egress, approver, config, keepsMemory, savedAuthority } = this.options;
    const policy = policyOf(config(), subject.caller.keyName);
    const network = grantNetwork(request, template, policy, config());
    egress.checkSecretsReadable(network);
    // The gateway opens even while no host is allowed, because a process that starts without the proxy variables
    // could never use a rule that is added later.
    if (!this.gateway && (reachableHostsOf(policy).length > 0 || savedAuthority)) {
      const ownAuthority = keepsMemory ? await egress.loadOwnAuthority(savedAuthority) : undefined;
      this.authority = await ownAuthority?.export();
      this.gateway = await egress.openGateway(guest, this.granted, subject, approver, ownAuthority);
      for (const { path, content, mode } of this.gateway.files) {
        // Restored memory has these files already, unless a program has spoilt them, which is its own loss.
        await guest.writeFile(path, content, mode).catch(savedAuthority ? (): void => {} : toPathError(path));
      }
    }
    this.granted = network;
    this.gateway?.update(network);
  }
}
