// The fields that describe an image in the config file, which templates and languages share.
import { z } from 'zod';
import { argumentSchema, boundedList } from '../contract/fields.js';

/** A template's name goes into its image's tag, and so does that of a language with a template of its own. */
export function imageNameSchema(kind: 'template' | 'language'): z.ZodString {
  return z
    .string()
    .regex(
      /^(?=.{1,48}$)[a-z0-9]+(?:[-_][a-z0-9]+)*$/,
      `is no ${kind} name: use up to 48 small letters, digits and single hyphens.`,
    );
}

export const packagesSchema = boundedList(
  z.string().regex(/^[^\s-][^\0\r\n]{0,255}$/, 'is no package name: options and empty names are not allowed.'),
  256,
).nullish();

/** A step is one line of a Dockerfile, which may have 65,535 bytes even if every character has to be escaped. */
const stepSchema = argumentSchema.trim().min(1).max(8192);
export const stepsSchema = z.preprocess(
  (value) => (typeof value === 'string' ? [value] : value),
  boundedList(stepSchema, 64).nullish(),
);
