// The templates of the languages that are defined by data.
import { mergeLimits } from '../contract/limits.js';
import { bash } from '../languages/bash.js';
import type { LanguageDefinition } from '../languages/definition.js';
import { EXTRA_DEFINITIONS } from '../languages/extra/index.js';
import { findLanguage } from '../languages/index.js';
import type { Language } from '../languages/language.js';
import { BASH } from './built-in-templates.js';
import { type ImageRecipe, NO_PACKAGES, type OperatorTemplate } from './template.js';

/** A language that is defined by data adds its packages to the image of `bash`, which every worker has already. */
const LANGUAGE_BASE: ImageRecipe = {
  name: 'language-base',
  kind: 'packages',
  packages: NO_PACKAGES,
  run: [
    // A slim image has no folder for manual pages, and the set-up of Debian's Java links some into it.
    'mkdir -p /usr/share/man/man1',
    // Docker's own Debian image keeps none of apt's downloads, but another base would keep hundreds of megabytes.
    `printf '%s\\n' 'Dir::Cache::pkgcache "";' 'Dir::Cache::srcpkgcache "";' 'APT::Keep-Downloaded-Packages "false";' >/etc/apt/apt.conf.d/99no-cache`,
  ],
  parent: BASH.recipe,
};

export function languageTemplateOf(definition: LanguageDefinition, language: Language): OperatorTemplate {
  const { name, description = `Runs ${name}.`, apt = [], conda, setup = [], limits } = definition;
  const packages = { ...NO_PACKAGES, apt };
  return {
    ...BASH,
    name,
    description,
    baseDescription: description,
    // Only its own packages are listed, so that no hint sends a caller here for a tool that `bash` has too.
    packages,
    recipe: { name, kind: 'packages', packages, conda, run: setup, parent: LANGUAGE_BASE },
    languages: [language, bash],
    limits: mergeLimits({}, limits),
    // Warm containers for every language would take much of a worker's memory, so these pools fill only while in use.
    pool: { min: 0 },
    essential: false,
  };
}

export const EXTRA_TEMPLATES: readonly OperatorTemplate[] = EXTRA_DEFINITIONS.flatMap((definition) => {
  const language = findLanguage(definition.name);
  return language ? { ...languageTemplateOf(definition, language), isExtra: true } : [];
});
