// E2B's `Template.exists`. A framework that would build a template of its own asks this first, so the operator can
// define that template in the config file instead.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { policyOf } from '../../../core/config/config.js';
import { restErrorSchema } from '../../../core/contract/e2b/errors.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { whyTemplateDenied } from '../../../core/policy/templates.js';
import { snapshotIdOf } from '../../sandboxes/snapshots.js';
import type { Services } from '../../services.js';

const schema = {
  tags: ['sandboxes'],
  operationId: 'findTemplate',
  summary: 'Whether this key can create sandboxes from a template or a snapshot of this name',
  params: z.object({ name: z.string() }),
  response: {
    200: z.object({ templateID: z.string(), public: z.boolean() }).describe('It can.'),
    '4XX': restErrorSchema.describe('404: there is no such template.'),
    '5XX': restErrorSchema.describe('503: try again.'),
  },
};

export function registerTemplateRoutes(app: FastifyInstance, { config, snapshots }: Services): void {
  app
    .withTypeProvider<ZodTypeProvider>()
    .get('/templates/aliases/:name', { schema }, async ({ params, owner, keyName }) => {
      const snapshot = config().templates.has(params.name)
        ? undefined
        : await snapshots.find({ owner, keyName }, params.name);
      const template = config().templates.get(snapshot?.template ?? params.name);
      // The SDKs take a 403 to mean that the template exists, so one that the key may not use is not found either.
      if (!template || whyTemplateDenied(template, policyOf(config(), keyName))) {
        throw new SandboxError('not_found', `There is no template ${quoteForMessage(params.name)}.`);
      }
      return { templateID: snapshot ? snapshotIdOf(snapshot, keyName) : template.name, public: false };
    });
}
