// Fetches the caller's templates, and describes them for a model.
import type { Template } from '../../client/index.js';
import type { ToolContext } from './tool.js';

/** The tools work without the list of templates, so they do not wait long for it. */
const FETCH_TIMEOUT_MS = 5000;
/** A key can build a thousand templates, and a tool's description goes into every request to a model. */
const MAX_DESCRIBED = 50;

/**
 * Resolves to an empty list if the call fails. An MCP client lists the tools only once, so an error at that
 * moment would leave it with no tools for good.
 */
export function fetchTemplates({ client }: Pick<ToolContext, 'client'>): Promise<Template[]> {
  return client.templates({ signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) }).catch(() => []);
}

export function describeTemplate({ name, languages, description, network, instructions }: Template): string {
  const languageNames = languages.map((language) => language.name).join(', ');
  const heading = languageNames ? `${name} (${languageNames}):` : `${name}:`;
  const hosts = network.allow.length > 0 ? `Its default hosts: ${network.allow.join(', ')}.` : undefined;
  return [heading, description, hosts, instructions?.trim()].filter(Boolean).join(' ');
}

export function describeTemplates(templates: readonly Template[]): string {
  const lines = templates.slice(0, MAX_DESCRIBED).map((template) => `- ${describeTemplate(template)}`);
  return lines.length > 0 ? `\n\nTemplates:\n${lines.join('\n')}` : '';
}

/** Tools repeat a template's description in their results, because some clients cut a tool's own description short. */
export async function fetchTemplate(name: string, context: ToolContext): Promise<Template | undefined> {
  const templates = await fetchTemplates(context);
  return templates.find((template) => template.name === name);
}
