// Git's quoting of a path in a patch. Here a path is a string with one character for each byte.

const ESCAPES: Record<string, string> = {
  '\x07': 'a',
  '\b': 'b',
  '\t': 't',
  '\n': 'n',
  '\v': 'v',
  '\f': 'f',
  '\r': 'r',
  '"': '"',
  '\\': '\\',
};
const CHARACTERS = Object.fromEntries(Object.entries(ESCAPES).map(([character, letter]) => [letter, character]));

export function quotePath(path: string): string {
  const escaped = path.replace(
    /[^ -~]|["\\]/g,
    (character) => `\\${ESCAPES[character] ?? character.charCodeAt(0).toString(8).padStart(3, '0')}`,
  );
  return escaped === path ? path : `"${escaped}"`;
}

/** This accepts more than git writes, so compare `quotePath` of the result with the text. */
export function unquotePath(text: string): string {
  if (!text.startsWith('"')) return text;
  return text
    .slice(1, -1)
    .replace(
      /\\([0-3][0-7]{2}|.)/g,
      (_escape, code: string) => CHARACTERS[code] ?? String.fromCharCode(Number.parseInt(code, 8)),
    );
}

export function toBytes(path: string): Buffer {
  return Buffer.from(path, 'latin1');
}

export function toText(path: string): string {
  return toBytes(path).toString();
}

/** Returns the folders above a path, from the top down. */
export function ancestorsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}
