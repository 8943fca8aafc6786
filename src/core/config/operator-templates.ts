import { dirname, resolve } from 'node:path';
import { mergeLimits } from '../contract/limits.js';
import { findLanguage, LANGUAGES, listNames } from '../languages/index.js';
import type { Language } from '../languages/language.js';
import type { ConfigIssues } from './config-issues.js';
import type { TemplateEntry } from './file-schema.js';
import { resolveHomeFiles } from './home-files.js';
import type { ResolvedLanguages } from './operator-languages.js';
import { type ImageRecipe, joinPackages, NO_PACKAGES, type OperatorTemplate } from './template.js';
import { resolveFolders } from './template-folders.js';

/**
 * Returns the built-in and the languages' templates, merged with those in the config file. An entry can build on any of
 * the former, or on an entry that comes before it in the file.
 */
export function resolveTemplates(
  entries: Record<string, TemplateEntry>,
  { languages, templates: predefined }: ResolvedLanguages,
  configDir: string,
  issues: ConfigIssues,
): Map<string, OperatorTemplate> {
  const templates = new Map<string, OperatorTemplate>();
  for (const template of predefined) {
    const { name } = template;
    templates.set(name, { ...template, languages: withLanguagesNaming(name, template.languages, languages) });
  }
  for (const [name, entry] of Object.entries(entries)) {
    const parent = findParent(name, entry, templates, issues);
    // An entry with an image of its own inherits nothing that describes the contents of its parent's image.
    const imageParent = hasOwnImage(entry) ? undefined : parent;
    const root = entry.root ?? parent?.root ?? false;
    const recipe = resolveRecipe(name, entry, parent && recipeWithoutRoot(parent), configDir, issues);
    const listed = findListedLanguages(name, entry, languages, issues) ?? parent?.languages ?? [];
    templates.set(name, {
      name,
      description: entry.description ?? defaultDescription(entry, imageParent),
      baseDescription: entry.description ?? imageParent?.baseDescription ?? '',
      packages: joinPackages(imageParent?.packages ?? NO_PACKAGES, entry),
      recipe: root ? addSystemCopy(name, recipe, parent) : recipe,
      root,
      languages: withLanguagesNaming(name, listed, languages),
      env: { ...parent?.env, ...entry.env },
      limits: mergeLimits(parent?.limits ?? {}, entry.limits),
      preload: imageParent?.preload ?? [],
      pool: { ...parent?.pool, ...entry.pool },
      sandbox: entry.sandbox || entry.root ? { ...parent?.sandbox, ...entry.sandbox } : parent?.sandbox,
      warmsContext: parent?.warmsContext ?? false,
      runtime: entry.runtime ?? parent?.runtime,
      network: {
        allow: entry.network?.allow ?? parent?.network.allow ?? [],
        secrets: entry.network?.secrets ?? parent?.network.secrets ?? [],
      },
      files: resolveHomeFiles(name, entry.files, parent?.files ?? [], configDir, issues),
      folders: resolveFolders(name, entry.folders ?? [], parent?.folders ?? [], issues),
      start: resolveStart(name, entry, parent, issues),
      instructions: entry.instructions ?? parent?.instructions,
      essential: templates.get(name)?.essential ?? false,
      isExtra: false,
    });
  }
  return templates;
}

function findListedLanguages(
  name: string,
  entry: TemplateEntry,
  known: readonly Language[],
  issues: ConfigIssues,
): Language[] | undefined {
  return entry.languages?.flatMap((text, index) => {
    const language = findLanguage(text, known);
    if (language) return language;
    const message = `must be one of: ${listNames(known)}.`;
    issues.add(['templates', name, 'languages', index], message, ['languages', text.trim().toLowerCase()]);
    return [];
  });
}

/** One of the operator's languages joins the template that it names, so that the template need not list it too. */
function withLanguagesNaming(name: string, listed: readonly Language[], known: readonly Language[]): Language[] {
  const naming = known.filter((language) => language.template === name && !LANGUAGES.includes(language));
  return [...new Set([...listed, ...naming])];
}

function hasOwnImage(entry: TemplateEntry): boolean {
  return Boolean(entry.image || entry.dockerfile);
}

function findParent(
  name: string,
  entry: TemplateEntry,
  known: ReadonlyMap<string, OperatorTemplate>,
  issues: ConfigIssues,
): OperatorTemplate | undefined {
  if (entry.from == null) return findImplicitParent(name, entry, known);
  if (known.has(entry.from)) return known.get(entry.from);
  const message = `must be a template that stands above it: ${[...known.keys()].join(', ')}.`;
  issues.add(['templates', name, 'from'], message, ['templates', entry.from]);
  return undefined;
}

/** Without `from`, an entry extends the built-in template of the same name, or else the one that suits its packages. */
function findImplicitParent(
  name: string,
  entry: TemplateEntry,
  known: ReadonlyMap<string, OperatorTemplate>,
): OperatorTemplate | undefined {
  const sameName = known.get(name);
  // A name such as "base" or "sql" may be an operator's own choice. So an entry with an image or packages replaces a
  // sandbox's or an extra language's template of its name, and doesn't extend it.
  const isReplaceable = sameName?.sandbox || sameName?.isExtra;
  const replacesBuiltIn = isReplaceable && (hasOwnImage(entry) || entry.pip || entry.npm || entry.apt);
  if (sameName && !replacesBuiltIn) return sameName;
  if (hasOwnImage(entry)) return undefined;
  if (entry.pip) return known.get('python');
  if (entry.npm) return known.get('node');
  if (entry.apt || entry.run) return known.get('bash');
  return undefined;
}

/** The copy for a writable system must be made last, so a template builds on its parent's image without it. */
function recipeWithoutRoot({ recipe }: OperatorTemplate): ImageRecipe {
  return recipe.kind === 'root' ? recipe.parent : recipe;
}

/** A template that adds nothing to a parent with root shares its image. */
function addSystemCopy(name: string, recipe: ImageRecipe, parent: OperatorTemplate | undefined): ImageRecipe {
  if (parent?.root && recipeWithoutRoot(parent) === recipe) return parent.recipe;
  return { name, kind: 'root', parent: recipe };
}

function resolveRecipe(
  name: string,
  entry: TemplateEntry,
  parent: ImageRecipe | undefined,
  configDir: string,
  issues: ConfigIssues,
): ImageRecipe {
  if (entry.image && entry.dockerfile) issues.add(['templates', name], 'has both image and dockerfile. Keep one.');
  let recipe = parent;
  if (entry.image) recipe = { name, kind: 'registry', reference: entry.image };
  if (entry.dockerfile) {
    const dockerfile = resolve(configDir, entry.dockerfile);
    recipe = { name, kind: 'dockerfile', dockerfile, context: dirname(dockerfile), parent };
  }
  if (!recipe) {
    if (entry.from == null)
      issues.add(['templates', name], 'needs one of: pip, npm, apt, run, from, dockerfile, image.');
    // This placeholder is never pulled, because the file is refused. It lets entries that name this template be
    // checked.
    return { name, kind: 'registry', reference: '' };
  }
  const packages = joinPackages(NO_PACKAGES, entry);
  const run = entry.run ?? [];
  const addsAnything = addedPackages(entry).length > 0 || run.length > 0;
  return addsAnything ? { name, kind: 'packages', packages, run, parent: recipe } : recipe;
}

function resolveStart(
  name: string,
  { start, readyPort }: TemplateEntry,
  parent: OperatorTemplate | undefined,
  issues: ConfigIssues,
): OperatorTemplate['start'] {
  if (readyPort && !start) {
    issues.add(['templates', name, 'readyPort'], 'needs a start command beside it.', ['templates', name, 'start']);
  }
  return start ? { command: start, readyPort: readyPort ?? undefined } : parent?.start;
}

function addedPackages({ pip, npm, apt }: TemplateEntry): string[] {
  return [pip, npm, apt].flatMap((names) => names ?? []);
}

function defaultDescription(entry: TemplateEntry, parent: OperatorTemplate | undefined): string {
  const inherited = parent?.description ?? '';
  const added = addedPackages(entry);
  return `${inherited}${added.length > 0 ? ` Also has ${added.join(', ')}.` : ''}`.trim();
}
