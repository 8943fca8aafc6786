import { z } from 'zod';

export const cursorSchema = z
  .string()
  .regex(/^\d{1,16}$/, 'must be the nextCursor of the page before.')
  .optional();

/** Every value in a query string is text, so this converts it to a number first. */
export function queryIntegerSchema(min: number, max: number): z.ZodType<number> {
  return z.coerce
    .number({ error: `must be a whole number from ${min} to ${max}.` })
    .int()
    .min(min)
    .max(max);
}

export const PAGE_FIELDS = { limit: queryIntegerSchema(1, 200).default(50), cursor: cursorSchema };
