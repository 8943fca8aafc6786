import { bash } from './bash.js';
import { c } from './c.js';
import { cpp } from './cpp.js';
import { defineLanguage } from './definition.js';
import { EXTRA_DEFINITIONS } from './extra/index.js';
import { go } from './go.js';
import { java } from './java.js';
import { javascript } from './javascript.js';
import type { Language } from './language.js';
import { python } from './python.js';
import { rust } from './rust.js';
import { typescript } from './typescript.js';

/** These have code and Dockerfiles of their own, and the config file can't replace them. */
export const CORE_LANGUAGES: readonly Language[] = [python, javascript, typescript, bash, c, cpp, go, rust, java];

/** These are the built-in languages. A deployment's `config.languages` has the operator's too. */
export const LANGUAGES: readonly Language[] = [...CORE_LANGUAGES, ...EXTRA_DEFINITIONS.map(defineLanguage)];

export const LANGUAGE_NAMES = LANGUAGES.map(({ name }) => name);

/** Pass `config.languages` wherever there is a config. Letter case and surrounding white space don't matter. */
export function findLanguage(nameOrAlias: string, languages: readonly Language[] = LANGUAGES): Language | undefined {
  const normalized = nameOrAlias.trim().toLowerCase();
  return languages.find(({ name, aliases }) => name === normalized || aliases.includes(normalized));
}

export function listNames(languages: readonly Language[]): string {
  return languages.map(({ name }) => name).join(', ');
}
