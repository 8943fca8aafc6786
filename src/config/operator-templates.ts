import { dirname, resolve } from 'node:path';
import { overlay } from '../contract/limits.js';
import { BUILT_IN_TEMPLATES } from './built-in-templates.js';
import { EntryError } from './entry-error.js';
import type { TemplateEntry } from './file-schema.js';
import { homeFilesOf } from './home-files.js';
import type { Recipe, Template } from './template.js';

/** The built-in templates with the operator's laid over them. An entry can build on any that stands above it. */
export function resolveTemplates(entries: Record<string, TemplateEntry>, configDir: string): Map<string, Template> {
  const templates = new Map(BUILT_IN_TEMPLATES.map((template) => [template.name, template]));
  for (const [name, entry] of Object.entries(entries)) {
    const parent = parentOf(name, entry, templates);
    templates.set(name, {
      name,
      description: entry.description ?? describe(entry, parent),
      recipe: recipeOf(name, entry, parent, configDir),
      languages: entry.languages ?? parent?.languages ?? [],
      env: { ...parent?.env, ...entry.env },
      limits: overlay(parent?.limits ?? {}, entry.limits),
      // Another image may not have them.
      preload: entry.image || entry.dockerfile ? [] : (parent?.preload ?? []),
      pool: { ...parent?.pool, ...entry.pool },
      sandbox: entry.sandbox ? { ...parent?.sandbox, ...entry.sandbox } : parent?.sandbox,
      warmsContext: parent?.warmsContext ?? false,
      runtime: entry.runtime ?? parent?.runtime,
      network: {
        allow: entry.network?.allow ?? parent?.network.allow ?? [],
        secrets: entry.network?.secrets ?? parent?.network.secrets ?? [],
      },
      files: homeFilesOf(name, entry.files, parent?.files ?? [], configDir),
      start: startOf(name, entry, parent),
      instructions: entry.instructions ?? parent?.instructions,
      essential: templates.get(name)?.essential ?? false,
    });
  }
  return templates;
}

function parentOf(name: string, entry: TemplateEntry, known: ReadonlyMap<string, Template>): Template | undefined {
  if (entry.from == null) {
    const namesake = known.get(name);
    // Config files had templates named "base" before one was built in, and they must keep their meaning.
    const replaces = namesake?.sandbox && (entry.image || entry.dockerfile || entry.pip || entry.npm || entry.apt);
    if (namesake && !replaces) return namesake;
    if (entry.image || entry.dockerfile) return undefined;
    return known.get(entry.pip ? 'python' : entry.npm ? 'node' : entry.apt ? 'bash' : '');
  }
  if (known.has(entry.from)) return known.get(entry.from);
  throw new EntryError(
    ['templates', name, 'from'],
    `must be a template that stands above it: ${[...known.keys()].join(', ')}.`,
  );
}

function recipeOf(name: string, entry: TemplateEntry, parent: Template | undefined, configDir: string): Recipe {
  if (entry.image && entry.dockerfile)
    throw new EntryError(['templates', name], 'has both image and dockerfile. Keep one.');
  let recipe = parent?.recipe;
  if (entry.image) recipe = { name, kind: 'registry', reference: entry.image };
  if (entry.dockerfile) {
    const dockerfile = resolve(configDir, entry.dockerfile);
    recipe = { name, kind: 'dockerfile', dockerfile, context: dirname(dockerfile), parent: parent?.recipe };
  }
  if (!recipe) throw new EntryError(['templates', name], 'needs one of: pip, npm, apt, from, dockerfile, image.');
  const packages = { apt: entry.apt ?? [], pip: entry.pip ?? [], npm: entry.npm ?? [] };
  return addedPackages(entry).length > 0 ? { name, kind: 'packages', packages, parent: recipe } : recipe;
}

function startOf(name: string, { start, readyPort }: TemplateEntry, parent: Template | undefined): Template['start'] {
  if (readyPort && !start) throw new EntryError(['templates', name, 'readyPort'], 'needs a start command beside it.');
  return start ? { command: start, readyPort: readyPort ?? undefined } : parent?.start;
}

function addedPackages({ pip, npm, apt }: TemplateEntry): string[] {
  return [pip, npm, apt].flatMap((names) => names ?? []);
}

function describe(entry: TemplateEntry, parent: Template | undefined): string {
  const inherited = entry.image || entry.dockerfile ? '' : (parent?.description ?? '');
  const added = addedPackages(entry);
  return `${inherited}${added.length > 0 ? ` Also has ${added.join(', ')}.` : ''}`.trim();
}
