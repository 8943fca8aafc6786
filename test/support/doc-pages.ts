import { readdirSync, readFileSync } from 'node:fs';

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export function read(path: string) {
  return readFileSync(path, 'utf8');
}

/** The rows of the table whose first heading is `heading`, with no backticks. */
export function table(path: string, heading: string) {
  const text =
    read(path)
      .split('\n\n')
      .find((block) => block.startsWith(`| ${heading} |`)) ?? '';
  return text
    .trim()
    .split('\n')
    .slice(2)
    .map((row) =>
      row
        .split('|')
        .slice(1, -1)
        .map((cell) => cell.trim().replaceAll('`', '')),
    );
}

export function blocks(path: string, tag: string) {
  return [...read(path).matchAll(new RegExp(`^\`\`\`${tag}\n(.*?)\n\`\`\`$`, 'gms'))].map(([, text]) => text);
}
