/** This matches \$, $NAME, the start of a reference in braces up to its operator or its end, and a closing brace. */
const TOKEN = /\\\$|\$([A-Za-z_]\w*)|\$\{(?:([A-Za-z_]\w*)(\}|:?[-+]))?|\}/g;

interface OpenReference {
  name: string;
  operator: string;
  textBefore: string;
}

function unsupportedReference(): RangeError {
  return new RangeError(
    'Braces may hold only NAME, NAME:-default or NAME:+other, with or without the colon. Write \\$ for a dollar sign.',
  );
}

/**
 * Expands $NAME, ${NAME}, ${NAME:-default} and ${NAME:+alternative} as a Dockerfile does, and \$ to a plain dollar sign.
 * No shell is involved, so $(…) and backticks stay as they are. It throws a RangeError for anything else in braces, and
 * past `maxLength` characters.
 */
export function expandVariables(text: string, variables: ReadonlyMap<string, string>, maxLength: number): string {
  let addedLength = 0;
  const lookUp = (name: string): string => {
    const value = variables.get(name) ?? '';
    addedLength += value.length;
    if (addedLength > maxLength) throw new RangeError(`A value is over ${maxLength} characters with its variables.`);
    return value;
  };
  const close = ({ name, operator, textBefore }: OpenReference, word: string): string => {
    const isSet = operator.startsWith(':') ? Boolean(variables.get(name)) : variables.has(name);
    if (operator.endsWith('+')) return textBefore + (isSet ? word : '');
    return textBefore + (isSet ? lookUp(name) : word);
  };

  const open: OpenReference[] = [];
  let expanded = '';
  let position = 0;
  for (const match of text.matchAll(TOKEN)) {
    const [token, bare, braced, operator = '}'] = match;
    const name = bare ?? braced;
    expanded += text.slice(position, match.index);
    position = match.index + token.length;
    if (token === '\\$') {
      expanded += '$';
    } else if (token === '}') {
      const reference = open.pop();
      expanded = reference ? close(reference, expanded) : expanded + token;
    } else if (name === undefined) {
      throw unsupportedReference();
    } else if (operator === '}') {
      expanded += lookUp(name);
    } else {
      open.push({ name, operator, textBefore: expanded });
      expanded = '';
    }
  }
  if (open.length > 0) throw unsupportedReference();
  return expanded + text.slice(position);
}
