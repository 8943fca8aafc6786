// Chooses the language and the template for a request, which may name either, both, or only tag its fenced code.
import type { Config } from '../config/config.js';
import type { Template } from '../config/template.js';
import { Problem, quoteForMessage } from '../contract/problems.js';
import type { ExecutionRequest } from '../contract/request.js';
import { findLanguage, listNames } from '../languages/index.js';
import type { Language } from '../languages/language.js';
import { extractSource } from './source.js';

export interface Toolchain {
  /** This is undefined only if the request has a `command`, and names a template but no language. */
  language: Language | undefined;
  template: Template;
  /** The source, without any Markdown fence or BOM. */
  code: string | undefined;
}

function requireLanguage(name: string, field: string, { languages }: Config): Language {
  const language = findLanguage(name, languages);
  if (language) return language;
  throw new Problem(
    'unknown_language',
    `${field}: ${quoteForMessage(name)} is not a language here. Use one of: ${listNames(languages)}.`,
  );
}

function requireTemplate(name: string, { templates }: Config): Template {
  const template = templates.get(name.trim().toLowerCase());
  if (template) return template;
  throw new Problem(
    'unknown_template',
    `template: there is no ${quoteForMessage(name)}. Use one of: ${[...templates.keys()].join(', ')}.`,
  );
}

function candidateLanguages(
  language: Language | undefined,
  template: Template | undefined,
  config: Config,
): readonly Language[] {
  if (language) return [language];
  return template?.languages.length ? template.languages : config.languages;
}

function languageNotInTemplate(language: Language | undefined, template: Template): Problem {
  const available = listNames(template.languages);
  return new Problem(
    'invalid_request',
    available
      ? `language: the template "${template.name}" has no ${language?.name}. Use one of: ${available}.`
      : `command: is required, because the template "${template.name}" ${template.tree ? 'has no language' : 'lists no languages in the config file'}.`,
  );
}

/** The language is the one that the request names, or else the fence's tag, or else the template's first language. */
export function chooseToolchain(request: ExecutionRequest, config: Config, built?: Template): Toolchain {
  if (request.code == null && !request.command) {
    throw new Problem('invalid_request', 'code: is required, unless there is a command. Send the source to run.');
  }
  let language = request.language == null ? undefined : requireLanguage(request.language, 'language', config);
  const namedTemplate = built ?? (request.template == null ? undefined : requireTemplate(request.template, config));
  const candidates = candidateLanguages(language, namedTemplate, config);
  const source = request.code == null ? undefined : extractSource(request.code, request.format ?? 'source', candidates);
  if (source?.tag) {
    language ??= namedTemplate
      ? findLanguage(source.tag, config.languages)
      : requireLanguage(source.tag, "code: the fence's tag", config);
  }
  if (source) language ??= namedTemplate?.languages[0];

  const template = namedTemplate ?? (language && requireTemplate(language.template, config));
  if (!template) {
    throw new Problem('invalid_request', `language: is required. Give one of: ${listNames(config.languages)}.`);
  }
  const templateHasLanguage = template.languages.some(({ name }) => name === language?.name);
  if (!request.command && !templateHasLanguage) throw languageNotInTemplate(language, template);
  return { language, template, code: source?.code };
}
