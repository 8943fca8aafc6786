// Schemas for the kinds of field that requests and the config file share.
import { z } from 'zod';

/** This is Linux's limit on one argument or environment variable, less the terminating NUL. */
const MAX_ARGUMENT_BYTES = 128 * 1024 - 1;

/** JSON can express half of a surrogate pair, which has no UTF-8 form. Encoding it would silently alter the data. */
export const textSchema = z
  .string()
  .refine((value) => value.isWellFormed(), 'holds half of a surrogate pair. Send whole characters.');

export const argumentSchema = textSchema
  .refine((value) => !value.includes('\0'), 'must not hold a NUL. Send such data in stdin or files.')
  .refine(
    (value) => Buffer.byteLength(value) <= MAX_ARGUMENT_BYTES,
    `is over ${MAX_ARGUMENT_BYTES} bytes, the most that Linux allows. Send it in stdin or files.`,
  );

/** A date alone stands for the start of that day in UTC. */
export const timeSchema = z.union([z.iso.datetime({ offset: true }), z.iso.date()], {
  error: 'must be a date or a time with its zone, such as 2027-03-01 or 2027-03-01T09:00:00Z.',
});

/** Checks the length before it validates the items, so that a list of millions is cheap to refuse. */
export function boundedList<T extends z.ZodType>(item: T, max: number, min: number = 0): z.ZodType<z.output<T>[]> {
  return z.preprocess((value, context) => {
    if (Array.isArray(value) && value.length > max) context.addIssue(`has ${value.length} items. Send at most ${max}.`);
    return value;
  }, z.array(item).min(min).max(max));
}

/** Accepts at most `max` strings by name. A null entry is dropped, because null means absent in every field. */
export function boundedRecord(name: z.ZodString, value: z.ZodString, max: number): z.ZodType<Record<string, string>> {
  return z.preprocess(
    (input, context) => {
      if (typeof input !== 'object' || input === null || Array.isArray(input)) return input;
      const count = Object.keys(input).length;
      if (count > max) context.addIssue(`has ${count} entries. Send at most ${max}.`);
      // zod would silently drop this name.
      if (Object.hasOwn(input, '__proto__')) context.addIssue('must not use the name "__proto__".');
      if (count > max) return input;
      return Object.fromEntries(Object.entries(input).filter(([, entryValue]) => entryValue !== null));
    },
    z.record(name, value),
  );
}

const variableNameSchema = textSchema.regex(
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it goes into openapi.yaml, and not every reader knows \0
  /^[^=\x00]{1,256}$/,
  'is no variable name: use 1 to 256 characters, and no "=".',
);

export const environmentSchema = boundedRecord(variableNameSchema, argumentSchema, 256).superRefine(
  (variables, context) => {
    for (const [name, value] of Object.entries(variables)) {
      const spareBytes = MAX_ARGUMENT_BYTES - Buffer.byteLength(value);
      // `argumentSchema` has already reported a value that is too long by itself.
      if (spareBytes < 0 || spareBytes > Buffer.byteLength(name)) continue;
      context.addIssue({
        code: 'custom',
        path: [name],
        message: `is, with its name, over ${MAX_ARGUMENT_BYTES} bytes. Send it in stdin or files.`,
      });
    }
  },
);
