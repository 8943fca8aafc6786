// The names in a policy's `imports`. Each is a top-level module of Python's, or a package or built-in module of Node's.
import { z } from 'zod';
import { boundedList } from '../contract/fields.js';

/** A container gets all of a key's names in one variable, and Linux limits a variable to 128 KiB. */
const MAX_NAME_LENGTH = 128;
const MAX_NAMES = 256;
/** `os.path` and `socket.io` look alike, so this prefix says that a dot is part of an npm package's name. */
const NPM_PREFIX = 'npm:';
const NAME_WITH_SUBPATH = /^(@[\w.*-]+\/[\w.*-]+|[\w*][\w.*-]*)(\/.*)?$/;

function whyNoModuleName(text: string): string | undefined {
  if (/^@[\w.-]+$/.test(text)) return `is only a scope. For all of its packages, write "${text}/*".`;
  const prefix = [NPM_PREFIX, 'node:'].find((each) => text.startsWith(each)) ?? '';
  const name = NAME_WITH_SUBPATH.exec(text.slice(prefix.length))?.[1];
  if (!name) return 'must be the name of a top-level module, such as os, child_process or "@scope/name".';
  const needsPrefix = name.includes('.') && !name.startsWith('@');
  if (needsPrefix && prefix !== NPM_PREFIX) {
    const [topLevel] = name.split('.');
    return `must be a top-level module, so write "${topLevel}". If it is an npm package, write "${NPM_PREFIX}${name}".`;
  }
  const expected = needsPrefix ? NPM_PREFIX + name : name;
  return text === expected ? undefined : `must be only a top-level name, so write "${expected}".`;
}

const importNameSchema = z
  .string()
  .trim()
  .max(MAX_NAME_LENGTH)
  .superRefine((text, context) => {
    const message = whyNoModuleName(text);
    if (message) context.addIssue({ code: 'custom', message });
  })
  .overwrite((text) => (text.startsWith(NPM_PREFIX) ? text.slice(NPM_PREFIX.length) : text));

const importNamesSchema = boundedList(importNameSchema, MAX_NAMES).nullish();

export const importRulesSchema = z.strictObject({ allow: importNamesSchema, deny: importNamesSchema }).nullish();
