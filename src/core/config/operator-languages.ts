// Resolves the config file's `languages` section, and merges it with the built-in languages.
import { defineLanguage, type LanguageDefinition } from '../languages/definition.js';
import { CORE_LANGUAGES, findLanguage, LANGUAGES } from '../languages/index.js';
import type { Language } from '../languages/language.js';
import { BUILT_IN_TEMPLATES } from './built-in-templates.js';
import type { ConfigIssues } from './config-issues.js';
import type { ConfigFile } from './file-schema.js';
import type { LanguageEntry } from './language-schema.js';
import { EXTRA_TEMPLATES, languageTemplateOf } from './language-templates.js';
import type { OperatorTemplate } from './template.js';

const IMAGE_FIELDS = ['description', 'apt', 'conda', 'setup', 'limits'] as const;

export interface ResolvedLanguages {
  /** The built-in languages come first, without those that the operator has replaced. */
  languages: readonly Language[];
  /** These are the templates that exist before the `templates` section is read. */
  templates: readonly OperatorTemplate[];
}

/** An entry replaces the extra language of its name, so a release that adds a language breaks no config file. */
export function resolveLanguages(file: ConfigFile, issues: ConfigIssues): ResolvedLanguages {
  const entries = file.languages ?? {};
  const isKept = ({ name }: { name: string }): boolean => !Object.hasOwn(entries, name);
  const languages = LANGUAGES.filter((language) => CORE_LANGUAGES.includes(language) || isKept(language));
  const templates = [...BUILT_IN_TEMPLATES, ...EXTRA_TEMPLATES.filter(isKept)];
  for (const [name, entry] of Object.entries(entries)) {
    checkNames(name, entry, languages, issues);
    const definition = toDefinition(name, entry);
    const language = defineLanguage(definition);
    languages.push(language);
    if (entry.template != null) continue;
    if (templates.some((template) => template.name === name) && !findLanguage(name, CORE_LANGUAGES)) {
      issues.add(['languages', name], 'has the name of a built-in template. Choose another, or give it a template.');
    }
    templates.push(languageTemplateOf(definition, language));
  }
  const templateNames = new Set([...templates.map(({ name }) => name), ...Object.keys(file.templates ?? {})]);
  for (const [name, entry] of Object.entries(entries)) checkTemplate(name, entry, templateNames, issues);
  return { languages, templates };
}

function checkNames(name: string, { aliases }: LanguageEntry, known: readonly Language[], issues: ConfigIssues): void {
  const check = (text: string, ...path: PropertyKey[]): void => {
    const other = findLanguage(text, known);
    if (other) issues.add(['languages', name, ...path], `already stands for ${other.name}. Choose another name.`);
  };
  check(name);
  for (const [index, alias] of (aliases ?? []).entries()) check(alias, 'aliases', index);
}

function checkTemplate(name: string, entry: LanguageEntry, known: ReadonlySet<string>, issues: ConfigIssues): void {
  const { template } = entry;
  if (template == null) return;
  if (!known.has(template)) {
    const message = `must be one of: ${[...known].join(', ')}.`;
    issues.add(['languages', name, 'template'], message, ['templates', template], ['languages', template]);
  }
  for (const field of IMAGE_FIELDS.filter((each) => entry[each] != null)) {
    issues.add(['languages', name, field], `has no effect beside template. Change the template "${template}" instead.`);
  }
}

function toDefinition(name: string, entry: LanguageEntry): LanguageDefinition {
  return {
    name,
    aliases: entry.aliases ?? undefined,
    filename: entry.filename,
    template: entry.template ?? undefined,
    description: entry.description ?? undefined,
    apt: entry.apt ?? undefined,
    conda: entry.conda ?? undefined,
    setup: entry.setup ?? undefined,
    limits: entry.limits ?? undefined,
    version: entry.version,
    env: entry.env ?? undefined,
    build: entry.build ?? undefined,
    run: entry.run,
  };
}
