import { bash } from './bash.js';
import { javascript } from './javascript.js';
import type { Language } from './language.js';
import { python } from './python.js';

export const LANGUAGES: readonly Language[] = [python, javascript, bash];

export const LANGUAGE_NAMES = LANGUAGES.map(({ name }) => name);

export function findLanguage(nameOrAlias: string): Language | undefined {
  const wanted = nameOrAlias.trim().toLowerCase();
  return LANGUAGES.find(({ name, aliases }) => name === wanted || aliases.includes(wanted));
}
