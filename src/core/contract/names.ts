// Snapshots and built templates are named as E2B's are: "key/name:tag", where only the name is required.
export const DEFAULT_TAG = 'default';

const NAME_PATTERN = /^(?:([\w.-]+)\/)?([\w-]{1,128})(?::([\w.-]{1,128}))?$/;
export const TAG_PATTERN = /^[\w.-]{1,128}$/;

export interface ParsedName {
  /** This is the name of an API key. */
  namespace: string | undefined;
  name: string;
  tag: string | undefined;
}

/** Returns undefined for a text that is no name. Letter case does not matter. */
export function parseName(text: string): ParsedName | undefined {
  const [, namespace, name, tag] = NAME_PATTERN.exec(text.trim().toLowerCase()) ?? [];
  return name ? { namespace, name, tag } : undefined;
}

/** This is as `parseName`, but it also returns undefined for a name that is another key's. */
export function parseOwnName(text: string, keyName: string): ParsedName | undefined {
  const parsed = parseName(text);
  return parsed?.namespace === undefined || parsed.namespace === keyName.toLowerCase() ? parsed : undefined;
}
