// What a model is told about templates.
import type { Template } from '../client/index.js';
import type { ToolContext } from './tool.js';

/** The tools work without the catalog, so nothing waits long for it. */
const CATALOG_WAIT_MS = 5000;

export function templatesFor({ client }: Pick<ToolContext, 'client'>): Promise<Template[]> {
  return client.templates({ signal: AbortSignal.timeout(CATALOG_WAIT_MS) });
}

function describe({ name, languages, description, instructions }: Template & { instructions?: string | null }): string {
  const names = languages.map((language) => language.name).join(', ');
  return [`${name}${names && ` (${names})`}:`, description, instructions].filter(Boolean).join(' ');
}

export function listOf(templates: readonly Template[]): string {
  return templates.length > 0 ? `\n\nTemplates:\n${templates.map((each) => `- ${describe(each)}`).join('\n')}` : '';
}

/** For an answer, since some clients cut a tool's description short. */
export async function aboutTemplate(name: string, context: ToolContext): Promise<string | undefined> {
  const template = (await templatesFor(context).catch(() => [])).find((each) => each.name === name);
  return template && describe(template);
}
