// Writes a request as a call in curl, Python and TypeScript. Each reads the key from the environment. Each is printable
// ASCII, so that what is pasted is what was seen, and no terminal acts on a part of it.

export const SNIPPET_KINDS = ['curl', 'python', 'typescript'] as const;
export type SnippetKind = (typeof SNIPPET_KINDS)[number];

const INDENT = '  ';

function hex(code: number, digits: number): string {
  return code.toString(16).padStart(digits, '0');
}

function toAsciiJson(value: unknown, indent?: string): string {
  return JSON.stringify(value, null, indent).replace(/[^\n -~]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`);
}

/** JSON's escapes are Python's too, but Python would not join the two halves of a character beyond U+FFFF. */
function toPythonString(text: string): string {
  return JSON.stringify(text).replace(/[^ -~]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`;
  });
}

interface Syntax {
  indent: string;
  quote(text: string): string;
  name(text: string): string;
  constant(value: unknown): string;
  /** This joins the quoted lines of one string. */
  join(lines: string[], margin: string): string;
}

const PYTHON_CONSTANTS = new Map<unknown, string>([
  [true, 'True'],
  [false, 'False'],
  [null, 'None'],
]);

const PYTHON: Syntax = {
  indent: INDENT + INDENT,
  quote: toPythonString,
  name: toPythonString,
  constant: (value) => PYTHON_CONSTANTS.get(value) ?? String(value),
  join: (lines, margin) => `(\n${lines.map((line) => `${margin}${PYTHON.indent}${line}\n`).join('')}${margin})`,
};

const TYPESCRIPT: Syntax = {
  indent: INDENT,
  quote: (text) => toAsciiJson(text),
  name: (text) => {
    // In a literal, this name would set the object's prototype.
    if (text === '__proto__') return '["__proto__"]';
    return /^[a-z]\w*$/i.test(text) ? text : toAsciiJson(text);
  },
  constant: String,
  join: (lines, margin) => lines.join(` +\n${margin}${INDENT}`),
};

/** A longer string stays on one line, because a compiler can't take a sum of many thousands of parts. */
const MAX_JOINED_LINES = 200;

function toLiteral(value: unknown, syntax: Syntax, margin = ''): string {
  if (typeof value === 'string') {
    const lines = value.split(/(?<=\n)/);
    return lines.length > 1 && lines.length <= MAX_JOINED_LINES
      ? syntax.join(lines.map(syntax.quote), margin)
      : syntax.quote(value);
  }
  if (typeof value !== 'object' || value === null) return syntax.constant(value);
  const inner = margin + syntax.indent;
  const [open, close] = Array.isArray(value) ? ['[', ']'] : ['{', '}'];
  const items = Object.entries(value).map(([name, item]) => {
    const label = Array.isArray(value) ? '' : `${syntax.name(name)}: `;
    return `\n${inner}${label}${toLiteral(item, syntax, inner)},`;
  });
  return items.length > 0 ? `${open}${items.join('')}\n${margin}${close}` : `${open}${close}`;
}

/** A shell expands nothing in a quoted here-document, and no line of JSON can be the word that ends it. */
function toCurl(request: object, origin: string): string {
  const url = `'${`${origin}/v1/executions`.replaceAll("'", "'\\''")}'`;
  return `curl -sS ${url} \\
  -H "Authorization: Bearer $FUMEHOOD_API_KEY" \\
  -H 'Content-Type: application/json' \\
  --data-binary @- <<'END'
${toAsciiJson(request, INDENT)}
END
`;
}

function toPython(request: object, origin: string): string {
  return `import json
import os
from urllib.request import Request, urlopen

request = ${toLiteral(request, PYTHON)}
headers = {
    "Authorization": "Bearer " + os.environ["FUMEHOOD_API_KEY"],
    "Content-Type": "application/json",
}
url = ${toPythonString(`${origin}/v1/executions`)}
with urlopen(Request(url, json.dumps(request).encode(), headers)) as reply:
    execution = json.load(reply)
print(execution["status"], execution["stdout"])
`;
}

function toTypeScript(request: object, origin: string): string {
  return `import { Fumehood } from "fumehood/client";

const fumehood = new Fumehood({
  url: ${toAsciiJson(origin)},
  apiKey: process.env.FUMEHOOD_API_KEY,
});
const execution = await fumehood.run(${toLiteral(request, TYPESCRIPT)});
console.log(execution.status, execution.stdout);
`;
}

/** `request` must hold only what JSON can. */
export function toSnippet(kind: SnippetKind, request: object, origin: string): string {
  return { curl: toCurl, python: toPython, typescript: toTypeScript }[kind](request, origin);
}
