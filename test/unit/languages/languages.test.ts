import { expect, it } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { EXTRA_DEFINITIONS } from '../../../src/core/languages/extra/index.js';
import { findLanguage, LANGUAGES } from '../../../src/core/languages/index.js';
import { translationUnits } from '../../../src/core/languages/sources.js';
import { table } from '../../support/doc-pages.js';

it.each(
  Object.entries({ TS: 'typescript', 'C++': 'cpp', cc: 'cpp', cxx: 'cpp', Golang: 'go', rs: 'rust', ' Java ': 'java' }),
)('takes %s for %s', (alias, name) => expect(findLanguage(alias)?.name).toBe(name));

it('gives no two languages the same name', () => {
  const names = LANGUAGES.flatMap(({ name, aliases }) => [name, ...aliases]);
  expect(new Set(names).size).toBe(names.length);
});

it.each(LANGUAGES)('has a built-in template for $name, with Bash beside it', (language) => {
  const template = DEFAULT_CONFIG.templates.get(language.template);
  expect(template?.languages).toEqual(expect.arrayContaining([language, findLanguage('bash')]));
});

it('compiles the main file first, and no source that it includes', () => {
  const code = '#include "./table.c"\n#include "main"\n// #include "list.c"\n';
  const paths = ['main', 'list.c', 'list.h', 'table.c', 'lib/tree.c'];
  expect(translationUnits({ main: 'main', code, paths }, /\.c$/)).toEqual(['main', 'list.c', 'lib/tree.c']);
});

it.each(EXTRA_DEFINITIONS)('finds $name by the extension of its file, as `fumehood run` does', ({ name, filename }) => {
  expect(findLanguage(filename.split('.').at(-1))?.name).toBe(name);
});

it('has each extra language in the manual, with its aliases, its file and whether it has a build', () => {
  const rows = table('docs/languages.md', 'Extra language');
  expect(rows.map(([name, aliases, , file, build]) => [name, aliases, file, build !== ''])).toEqual(
    EXTRA_DEFINITIONS.map(({ name, aliases = [], filename, build }) => [name, aliases.join(', '), filename, !!build]),
  );
});
