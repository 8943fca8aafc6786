// Builders for the `response` part of a route's schema.
import { z } from 'zod';
import { PROBLEM_CONTENT_TYPE, PROBLEM_STATUS, type ProblemCode, problemSchema } from '../../core/contract/problems.js';

export interface ResponseDescription<Schema, Type extends string> {
  description: string;
  content: Record<Type, { schema: Schema }>;
}

type ProblemResponse = ResponseDescription<typeof problemSchema, typeof PROBLEM_CONTENT_TYPE>;

export function jsonResponse<Schema>(
  description: string,
  schema: Schema,
): ResponseDescription<Schema, 'application/json'> {
  return { description, content: { 'application/json': { schema } } };
}

/** A list is an object with its items under their name. */
export function pageResponse<Name extends string, Item extends z.ZodType>(
  name: Name,
  item: Item,
): ResponseDescription<
  z.ZodObject<Record<Name, z.ZodArray<Item>> & { nextCursor: z.ZodNullable<z.ZodString> }>,
  'application/json'
> {
  const items = { [name]: z.array(item) } as Record<Name, z.ZodArray<Item>>;
  return jsonResponse(
    'A page. Go on until nextCursor is null.',
    z.object({ ...items, nextCursor: z.string().nullable() }),
  );
}

/** Returns one response for each HTTP status that these codes have, described by the codes that share it. */
export function problemResponses(...codes: ProblemCode[]): Record<number, ProblemResponse> {
  const responses: Record<number, ProblemResponse> = {};
  for (const code of codes) {
    const status = PROBLEM_STATUS[code];
    const description = codes.filter((other) => PROBLEM_STATUS[other] === status).join(', ');
    responses[status] = { description, content: { [PROBLEM_CONTENT_TYPE]: { schema: problemSchema } } };
  }
  return responses;
}

/** Any route that needs an API key can answer with these. */
export const AUTHENTICATED_ROUTE_PROBLEMS: ProblemCode[] = [
  'unauthorized',
  'rate_limited',
  'store_unavailable',
  'shutting_down',
];
