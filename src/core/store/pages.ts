// Pages of the lists that lua/includes/page.lua reads.
import { z } from 'zod';

/** A page with a narrow filter takes this many calls at most, each of which holds Redis for a few milliseconds. */
const MAX_CALLS_PER_PAGE = 50;

export interface PageQuery {
  limit: number;
  cursor?: string;
}

export interface TimeRange {
  /** This is the earliest time to list. */
  since?: string;
  /** This is the first time not to list. */
  until?: string;
}

export interface ScoreRange {
  from?: string;
  below?: string;
}

export interface Page<Row> {
  rows: Row[];
  nextCursor: string | null;
}

export function toScoreRange({ since, until }: TimeRange): ScoreRange {
  const toMicros = (time: string): string => `${Math.max(0, Date.parse(time))}000`;
  return { from: since && toMicros(since), below: until && toMicros(until) };
}

/** Calls the script until it has found a row, so that a caller seldom gets an empty page that is not the last. */
export async function readPage<Row>(
  rowSchema: z.ZodType<Row>,
  { limit, cursor }: PageQuery,
  call: (query: PageQuery) => Promise<unknown>,
): Promise<Page<Row>> {
  const replySchema = z.tuple([z.string().nullable(), z.array(rowSchema)]);
  for (let calls = 1; ; calls++) {
    const [nextCursor, rows] = replySchema.parse(await call({ limit, cursor }));
    if (rows.length > 0 || nextCursor === null || calls === MAX_CALLS_PER_PAGE) return { rows, nextCursor };
    cursor = nextCursor;
  }
}
