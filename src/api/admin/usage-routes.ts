// Usage by day, for a caller's own key and for all keys.
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { DAY_MS, type UsageRow, usageRowSchema } from '../../core/contract/admin/usage.js';
import type { UsageFilter } from '../../core/store/daily-usage.js';
import { sendStream } from '../executions/execution-reply.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, pageResponse, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { ADMIN_PROBLEMS, adminOperation, KEY_FILTER } from './route-parts.js';

/** A page has whole days, and ends with the one that takes it to this many rows. */
const PAGE_ROWS = 1000;
const COLUMNS = usageRowSchema.keyof().options;
const OWN_PROBLEMS = problemResponses('invalid_request', ...AUTHENTICATED_ROUTE_PROBLEMS);

const daySchema = z.iso.date({ error: 'must be a date, such as 2027-03-01.' }).optional();

const USAGE_FIELDS = {
  since: daySchema.describe('The first day to list. Default: 30 days in all.'),
  until: daySchema.describe('The last day to list. Default: today.'),
  format: z
    .enum(['json', 'csv'])
    .optional()
    .describe('CSV has all the rows, and no pages. `Accept: text/csv` does the same.'),
  cursor: z
    .string()
    .regex(/^\d{1,6}-\d{1,6}$/, 'must be the nextCursor of the page before.')
    .optional(),
};
type UsageFields = z.infer<z.ZodObject<typeof USAGE_FIELDS>>;

const usagePage = pageResponse('usage', usageRowSchema);
const USAGE_RESPONSE = { ...usagePage, content: { ...usagePage.content, 'text/csv': { schema: z.string() } } };

export function registerOwnUsageRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  const schema = {
    tags: ['usage'],
    operationId: 'getUsage',
    summary: 'What this key has used on each day, the latest first',
    querystring: z.strictObject(USAGE_FIELDS),
    response: { 200: USAGE_RESPONSE, ...OWN_PROBLEMS },
  };
  app.get(
    '/v1/usage',
    { schema },
    ({ owner, query }, reply): Promise<void> => sendUsage({ ...query, owner }, reply, services),
  );
}

export function registerAdminUsageRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  const schema = {
    ...adminOperation(
      'getAllUsage',
      'What each key has used on each day, the latest first. Revoked keys are listed too',
    ),
    querystring: z.strictObject({ ...KEY_FILTER, ...USAGE_FIELDS }),
    response: { 200: USAGE_RESPONSE, ...ADMIN_PROBLEMS },
  };
  app.get('/v1/admin/usage', { schema }, ({ query }, reply) => sendUsage(query, reply, services));
}

/** A cursor is the numbers of the first and the last day that are left. */
async function sendUsage(query: UsageFields & UsageFilter, reply: FastifyReply, { usage }: Services): Promise<void> {
  const [cursorFirst, cursorLast] = query.cursor?.split('-').map(Number) ?? [];
  const days = await usage.daysBetween(cursorFirst ?? dayNumberOf(query.since), cursorLast ?? dayNumberOf(query.until));
  const wantsCsv = query.format ? query.format === 'csv' : /^text\/csv\b/i.test(reply.request.headers.accept ?? '');
  if (wantsCsv) {
    async function* lines(): AsyncGenerator<string> {
      yield `${COLUMNS.join()}\r\n`;
      for (const day of days) yield (await usage.read(day, query)).map(toCsvLine).join('');
    }
    reply.type('text/csv; charset=utf-8').header('content-disposition', 'attachment; filename="usage.csv"');
    return sendStream(lines(), reply);
  }
  const rows: UsageRow[] = [];
  for (const day of days) {
    if (rows.length >= PAGE_ROWS) return reply.send({ usage: rows, nextCursor: `${days.at(-1)}-${day}` });
    rows.push(...(await usage.read(day, query)));
  }
  return reply.send({ usage: rows, nextCursor: null });
}

function dayNumberOf(date: string | undefined): number | undefined {
  return date === undefined ? undefined : Date.parse(date) / DAY_MS;
}

/** No field needs quoting, or could pass for a formula: a key's name starts with a letter or a digit, and has no comma. */
function toCsvLine(row: UsageRow): string {
  return `${COLUMNS.map((column) => row[column]).join()}\r\n`;
}
