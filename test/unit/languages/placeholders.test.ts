import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/core/contract/limits.js';
import { defineLanguage } from '../../../src/core/languages/definition.js';
import { EXTRA_DEFINITIONS } from '../../../src/core/languages/extra/index.js';
import { fillText, findPlaceholderMistake, PLACEHOLDERS_OF } from '../../../src/core/languages/placeholders.js';
import { table } from '../../support/doc-pages.js';
import { SEEDED } from '../../support/property.js';

const LIMITS = { ...DEFAULT_LIMITS, memoryMb: 512, stackMb: 2, cpus: 1.5 };

function argvOf(run: string[], paths = ['main.x']) {
  const language = defineLanguage({ name: 'x', filename: 'main.x', version: ['x'], run });
  return language.run({ main: paths[0], code: '', paths }, LIMITS);
}

it('fills in the limits and the folders, in any letter case', () => {
  const run = ['-m{{memoryMb}}', '{{ CPUS }}/{{stackbytes}}/{{stackWords}}', '{{memoryBytesHex}}', '{{program}}.dll'];
  expect(argvOf(run)).toEqual(['-m512', '2/2097152/262144', '20000000', '/tmp/.build/main.dll']);
  expect(argvOf(['{{jvmFlags}}'])).toEqual(expect.arrayContaining(['-Xss2m', '-XX:ActiveProcessorCount=2']));
});

it('gives the other files with the same extension, or no argument if there are none', () => {
  const run = ['x', '{{otherSources}}', '{{main}}'];
  expect(argvOf(run, ['start', 'a.x', 'b.txt', 'c/d.x'])).toEqual(['x', 'a.x', 'c/d.x', 'start']);
  expect(argvOf(run)).toEqual(['x', 'main.x']);
});

const trickyText = fc
  .array(fc.oneof(fc.string(), fc.constantFrom('{{', '}}', '{{main}}', '{{cpus}}', '{{constructor}}', '$&', ' ')))
  .map((pieces) => pieces.join(''));

it("passes any file's name on as it is, and as one argument", () => {
  fc.assert(
    fc.property(trickyText, (name) => {
      fc.pre(name !== '');
      expect(argvOf(['x', '{{main}}'], [name])).toEqual(['x', name]);
    }),
    SEEDED,
  );
});

it("never puts a file's name inside an argument, and leaves no placeholder in one that it accepts", () => {
  fc.assert(
    fc.property(trickyText, (argument) => {
      const filled = argvOf([argument], ['\0name']);
      for (const each of filled) expect(each === '\0name' || !each.includes('\0')).toBe(true);
      if (!findPlaceholderMistake(argument, 'run'))
        expect(filled.join()).not.toMatch(/\{\{(main|cpus|constructor)\}\}/);
    }),
    SEEDED,
  );
});

it("leaves a shell's and awk's braces alone", () => {
  const script = `awk '{print}' "\${1}" {{ a b }}`;
  expect([findPlaceholderMistake(script, 'run'), fillText(script, {})]).toEqual([undefined, script]);
});

it.each(EXTRA_DEFINITIONS)("holds $name to the rules of an operator's language", ({ build = [], run, env = {} }) => {
  const mistakes = [
    ...build.map((argument, index) => findPlaceholderMistake(argument, 'build', build.slice(0, index))),
    ...run.map((argument, index) => findPlaceholderMistake(argument, 'run', run.slice(0, index))),
    ...Object.values(env).map((value) => findPlaceholderMistake(value, 'env')),
  ];
  expect(mistakes.filter(Boolean)).toEqual([]);
});

it('has each placeholder in the manual, with the fields that take it', () => {
  const documented = table('docs/languages.md', 'Placeholder').flatMap(([names, fields]) =>
    names.split(', ').flatMap((name) => fields.split(', ').map((field) => `${field} ${name}`)),
  );
  const actual = Object.entries(PLACEHOLDERS_OF).flatMap(([field, names]) =>
    names.map((name) => `${field} {{${name}}}`),
  );
  expect(documented.sort()).toEqual(actual.sort());
});
