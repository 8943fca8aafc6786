import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { auditCategorySchema, auditEntrySchema } from '../../core/contract/admin/audit.js';
import { timeSchema } from '../../core/contract/fields.js';
import { PAGE_FIELDS } from '../http/query.js';
import { pageResponse } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { ADMIN_PROBLEMS, adminOperation, KEY_FILTER } from './route-parts.js';

const schema = {
  ...adminOperation('listAudit', 'The audit log, newest first'),
  querystring: z.strictObject({
    ...KEY_FILTER,
    category: auditCategorySchema.optional(),
    since: timeSchema.optional().describe('The earliest time to list.'),
    until: timeSchema.optional().describe('The first time not to list.'),
    ...PAGE_FIELDS,
  }),
  response: { 200: pageResponse('audit', auditEntrySchema), ...ADMIN_PROBLEMS },
};

export function registerAuditRoute(app: FastifyInstance, { audit }: Services): void {
  app.withTypeProvider<ZodTypeProvider>().get('/v1/admin/audit', { schema }, ({ query }) => audit.list(query));
}
