// The filters of a list of executions, as a query string has them.
import { z } from 'zod';
import { type ExecutionSummary, statusSchema } from '../../core/contract/execution.js';
import { timeSchema } from '../../core/contract/fields.js';
import { Problem, quoteForMessage } from '../../core/contract/problems.js';
import { findLanguage, listNames } from '../../core/languages/index.js';
import type { Language } from '../../core/languages/language.js';
import type { ListQuery } from '../../core/store/execution-records.js';
import { PAGE_FIELDS } from '../http/query.js';

const METADATA_PREFIX = 'metadata.';
const MAX_METADATA_FILTERS = 16;

export const METADATA_FILTER_DOCS =
  'Each further parameter `metadata.NAME=VALUE` keeps only the executions that have that pair.';

export const FILTER_FIELDS = {
  status: statusSchema.optional(),
  language: z.string().max(64).optional().describe('A name or an alias.'),
  since: timeSchema.optional().describe('The earliest creation to list.'),
  until: timeSchema.optional().describe('The first creation not to list.'),
  ...PAGE_FIELDS,
};

type Filters = z.infer<z.ZodObject<typeof FILTER_FIELDS>>;

/** Returns a schema that takes these fields and any `metadata.NAME`, and refuses all else. */
export function withMetadataFilters<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$loose> {
  const fieldNames = [...Object.keys(shape), `${METADATA_PREFIX}NAME`].join(', ');
  return z.looseObject(shape).superRefine((query, context) => {
    const others = Object.entries(query).filter(([name]) => !Object.hasOwn(shape, name));
    if (others.length > MAX_METADATA_FILTERS) context.addIssue(`has over ${MAX_METADATA_FILTERS} filters by metadata.`);
    for (const [name, value] of others) {
      if (!name.startsWith(METADATA_PREFIX)) {
        context.addIssue(`unknown field ${quoteForMessage(name)}. The fields are: ${fieldNames}.`);
      } else if (typeof value !== 'string') {
        context.addIssue(`has ${quoteForMessage(name)} more than once.`);
      }
    }
  });
}

export function toListQuery(query: Filters, languages: readonly Language[]): ListQuery {
  const { status, since, until, limit, cursor } = query;
  const language = query.language === undefined ? undefined : findLanguage(query.language, languages);
  if (query.language !== undefined && !language) {
    throw new Problem('invalid_request', `language: must be one of: ${listNames(languages)}.`);
  }
  const metadata = Object.entries(query)
    .filter(([name]) => name.startsWith(METADATA_PREFIX))
    .map(([name, value]): [string, string] => [name.slice(METADATA_PREFIX.length), String(value)]);
  return { status, language: language?.name, since, until, metadata, limit, cursor };
}

export function hasFilter({ status, language, since, until, metadata }: ListQuery): boolean {
  return Boolean(status || language || since || until || metadata?.length);
}

/** This does for a batch's executions what lua/executions/list.lua does for single ones. */
export function matchesFilters(execution: ExecutionSummary, query: ListQuery): boolean {
  const { status = execution.status, language = execution.language, since, until, metadata = [] } = query;
  const createdAt = Date.parse(execution.createdAt);
  const isInRange = (!since || createdAt >= Date.parse(since)) && (!until || createdAt < Date.parse(until));
  const hasMetadata = metadata.every(([name, value]) => execution.metadata[name] === value);
  return execution.status === status && execution.language === language && isInRange && hasMetadata;
}
