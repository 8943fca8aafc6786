const REFERENCE = /\\\$|\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::([-+])([^{}]*))?\})/g;

/**
 * Expands $NAME, ${NAME}, ${NAME:-default} and ${NAME:+alternative} as a Dockerfile does, and \$ to a plain dollar sign.
 * No shell is involved, so $(…) and backticks stay as they are. It throws a RangeError past `maxLength` characters.
 */
export function expandVariables(text: string, variables: ReadonlyMap<string, string>, maxLength: number): string {
  let addedLength = 0;
  return text.replace(REFERENCE, (_reference, bare?: string, braced?: string, operator?: string, word: string = '') => {
    const name = bare ?? braced;
    if (name === undefined) return '$';
    let value = variables.get(name) ?? '';
    const usesWord = operator === '-' ? value === '' : operator === '+' && value !== '';
    if (usesWord) value = expandVariables(word, variables, maxLength);
    addedLength += value.length;
    if (addedLength > maxLength) throw new RangeError(`A value is over ${maxLength} characters with its variables.`);
    return value;
  });
}
