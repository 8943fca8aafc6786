// Tells the console which lines of config would let a key reach a host. They are made from that key's resolved policy
// and not from the file, so they hold nothing of another key's.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { hostsEntryWith } from '../../core/config/add-hosts.js';
import { policyOf } from '../../core/config/config.js';
import { judgeSuggestion, ruleForHost } from '../../core/config/host-suggestions.js';
import { HOST_RULE_PATH, type HostRuleAdvice } from '../../core/contract/console.js';
import { parseHostRule } from '../../core/contract/host-rules.js';
import { parseHost } from '../../core/contract/hosts.js';
import { Problem } from '../../core/contract/problems.js';
import { findAskRuleFor } from '../../core/policy/ask.js';
import { queryIntegerSchema } from '../http/query.js';
import type { Services } from '../services.js';

const schema = {
  hide: true,
  querystring: z.strictObject({ host: z.string().max(300), port: queryIntegerSchema(1, 65_535) }),
};

export function registerHostRuleRoute(app: FastifyInstance, { config }: Services): void {
  app
    .withTypeProvider<ZodTypeProvider>()
    .get(HOST_RULE_PATH, { schema }, async ({ keyName, query }): Promise<HostRuleAdvice> => {
      // A host is not a pattern, so a link to this page can't have it suggest a wildcard.
      const host = parseHost(query.host);
      const rule = host && parseHostRule(ruleForHost(host.text, query.port));
      if (!host || !rule) throw new Problem('invalid_request', 'host: must be one name or address.');
      const policy = policyOf(config(), keyName);
      const suggestion = judgeSuggestion(rule, policy);
      return {
        rule: rule.text,
        suggestion,
        askRule: findAskRuleFor({ host, port: query.port }, policy)?.text ?? null,
        yaml: suggestion === 'new' ? hostsEntryWith(rule.text, policy) : null,
      };
    });
}
