// Learns which hosts a sandbox was denied, and which of its requests wait for a person.
import pLimit from 'p-limit';
import { judgeSuggestion, ruleForHost } from '../../core/config/host-suggestions.js';
import type { Approval } from '../../core/contract/approval.js';
import type { EgressEntry, EgressReason } from '../../core/contract/egress-log.js';
import { parseHostRule } from '../../core/contract/host-rules.js';
import type { HttpConnection } from '../connection.js';
import type { AgentEvent, DeniedHost } from './types.js';

/** Further hosts are counted together, so that a program can't fill the user's screen or memory with names. */
const MAX_DENIED_HOSTS = 200;
const MAX_PAGES = 1000;
const LACKS_RULE: readonly EgressReason[] = ['no_rule', 'not_requested'];

interface EgressPage {
  entries: EgressEntry[];
  nextCursor: string | null;
  newestCursor: string | null;
}

function ruleThatAllows(host: string | null, reason: EgressReason): string | null {
  const rule = host === null || !LACKS_RULE.includes(reason) ? undefined : parseHostRule(host);
  return rule && judgeSuggestion(rule, { hosts: [] }) === 'new' ? rule.text : null;
}

export class NetworkWatch {
  private readonly denials = new Map<string, DeniedHost>();
  private readonly oneAtATime = pLimit(1);
  private knownApprovals = new Set<string>();
  private after: string | undefined;

  constructor(
    private readonly connection: HttpConnection,
    private readonly sandboxId: string,
  ) {}

  get deniedHosts(): DeniedHost[] {
    return [...this.denials.values()].map((denial) => ({ ...denial }));
  }

  /** Returns an event for each host that was denied for the first time since the last call. */
  readDenials(signal: AbortSignal | undefined): Promise<AgentEvent[]> {
    return this.oneAtATime(async () => {
      const entries: EgressEntry[] = [];
      const query = new URLSearchParams({ decision: 'denied', sandboxId: this.sandboxId, limit: '1000' });
      if (this.after) query.set('after', this.after);
      let newest: string | null = null;
      for (let pages = 0; pages < MAX_PAGES; pages++) {
        const page = await this.connection.json<EgressPage>({ method: 'GET', path: `/v1/egress-log?${query}`, signal });
        newest ??= page.newestCursor;
        entries.push(...page.entries);
        if (!page.nextCursor) break;
        query.set('cursor', page.nextCursor);
      }
      this.after = newest ?? this.after;
      return entries.reverse().flatMap((entry) => this.count(entry));
    });
  }

  /** Returns an event for each request that has begun to wait since the last call. */
  async readApprovals(signal: AbortSignal): Promise<AgentEvent[]> {
    const path = '/v1/approvals?status=pending&limit=100';
    const { approvals } = await this.connection.json<{ approvals: Approval[] }>({ method: 'GET', path, signal });
    const fresh = approvals.filter(({ id, sandboxId }) => sandboxId === this.sandboxId && !this.knownApprovals.has(id));
    this.knownApprovals = new Set(approvals.map(({ id }) => id));
    return fresh.map(({ id, hosts, commands }) => ({ type: 'approval', id, hosts, commands }));
  }

  private count({ host: name, port, reason, count }: EgressEntry): AgentEvent[] {
    const named = name === null ? null : ruleForHost(name, port);
    const hasRoom = this.denials.size < MAX_DENIED_HOSTS || this.denials.has(`${named} ${reason}`);
    const host = hasRoom ? named : null;
    const known = this.denials.get(`${host} ${reason}`);
    if (known) {
      known.count += count;
      return [];
    }
    const denial = { host, reason, count, rule: ruleThatAllows(host, reason) };
    this.denials.set(`${host} ${reason}`, denial);
    return [{ type: 'denied', denial: { ...denial } }];
  }
}
