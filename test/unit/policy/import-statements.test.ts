// These tests cover the code that finds imports in Python, JavaScript and TypeScript source.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { findJavaScriptImports } from '../../../src/core/policy/imports/javascript.js';
import { findPythonImports } from '../../../src/core/policy/imports/python.js';
import { pythonTokens } from '../../../src/core/policy/imports/python-tokens.js';
import { SEEDED } from '../../support/property.js';

function textOf(...pieces: string[]): fc.Arbitrary<string> {
  return fc.string({ unit: fc.constantFrom(...pieces), maxLength: 8 });
}

describe('in Python', () => {
  const modulesOf = (source: string): string[] => Array.from(findPythonImports(source), ({ module }) => module);

  it.each([
    ['import a.b.c as d, e, f as g', ['a', 'e', 'f']],
    ['from a.b import c, d', ['a']],
    ['from a import (\n  b,\n  c,\n)\nimport d', ['a', 'd']],
    ['from a import *; import b', ['a', 'b']],
    ['if x: import a\ntry: from b import c\nfinally: d, e = 1, 2', ['a', 'b']],
    ['import \\\r\n  a, \\\n  b\rimport c', ['a', 'b', 'c']],
    ['\ufeffimport é', ['é']],
    ['from . import a\nfrom .b import c\nfrom ..d.e import f\nfrom.import g', []],
    ['raise a from b\nimport c\nx = yield from d; import e', ['c', 'e']],
    ['important = reimport = 1 # import a', []],
    ['"""\nimport a\n"""\nr"\\" import b"\n\'\\\nimport c\'', []],
    ['f"{x["import a"]} {y:\'>{z}} {w:#x} {{ \\{"\'"} {d[1:"}"]}"; import b', ['b']],
    ['f"""{\n  x # it\'s """\n}\nimport a"""\nif"{":import b', ['b']],
    ['"unclosed\nimport a', ['a']],
  ])('%j imports %j', (source, modules) => expect(modulesOf(source)).toEqual(modules));

  it('finds every import, at its place, and none in any string or comment around it', () => {
    const text = textOf('import x', '\n', ';', '#', '"', "'", '"""', '\\', '{', '}', ':');
    const quote = fc.constantFrom('"', "'", '"""', "'''");
    const escaped = (content: string, mark: string): string =>
      content.replace(mark.length === 1 ? /["'\\\n]/g : /["'\\]/g, '\\$&');
    const { literal } = fc.letrec<{ literal: string }>((tie) => ({
      literal: fc.oneof(
        { maxDepth: 3 },
        fc
          .tuple(fc.constantFrom('', 'r', 'b', 'Rb'), quote, text)
          .map(([prefix, mark, content]) => prefix + mark + escaped(content, mark) + mark),
        fc
          .tuple(fc.constantFrom('f', 'rF', 't'), quote, text, tie('literal'), fc.constantFrom('', '!r', ':#x', ':{w}'))
          .map(([prefix, mark, content, inner, format]) => {
            const around = escaped(content, mark).replace(/[{}]/g, '$&$&');
            return `${prefix}${mark}${around}{ ${inner}${format}}${around}${mark}`;
          }),
      ),
    }));
    const noise = fc.oneof(
      literal.map((each) => `v = ${each}; `),
      text.map((each) => `#${each.replaceAll('\n', '')}\n`),
    );
    const statement = fc.constantFrom('import NAME', 'import NAME.y as z', 'from NAME.y import (a,\n b)');
    fc.assert(
      fc.property(fc.array(fc.tuple(noise, statement), { maxLength: 4 }), (parts) => {
        const source = parts.map(([before, each], index) => before + each.replace('NAME', `m${index}`)).join('\n');
        const expected = parts.map((_, index) => ({ module: `m${index}`, offset: source.indexOf(`m${index}`) }));
        expect([...findPythonImports(source)]).toEqual(expected);
      }),
      { ...SEEDED, numRuns: 1000 },
    );
  });

  it('only ever moves forward, on any text', () =>
    fc.assert(
      fc.property(fc.array(textOf(...'f"\'{}:\\\n\r#( é'), { maxLength: 5 }), (parts) => {
        let previous = -1;
        for (const { offset, text } of pythonTokens(parts.join(''))) {
          expect(offset).toBeGreaterThan(previous);
          expect(text).not.toBe('');
          previous = offset;
        }
      }),
      { ...SEEDED, numRuns: 1000 },
    ));

  it.each(['f"{', 'f"{a:{'])('gives up on %j, nested without end, and does not overflow the stack', (opening) => {
    expect(modulesOf(`import a\n${opening.repeat(100_000)}\nimport b`)).toEqual(['a']);
  });
});

describe('in JavaScript and TypeScript', () => {
  const modulesOf = (source: string, isTypeScript: boolean = false, hasJsx: boolean = false): string[] =>
    Array.from(findJavaScriptImports(source, { isTypeScript, hasJsx }), ({ module }) => module);

  it.each([
    ['import a from "a"; import * as b from \'b\'\nimport c, { d as e } from "c"; import "d"', ['a', 'b', 'c', 'd']],
    ['export * from "a"; export { b } from "b"; export default "c"; export const from = "d"', ['a', 'b']],
    ['import from from "a"; import type from "b"; import type, { c } from "c"', ['a', 'b', 'c']],
    ['require("node:fs/promises"); require(`@scope/pkg/sub`); import("a.b/c", {})', ['fs', '@scope/pkg', 'a.b']],
    ['require /* why */ (\n"a")', ['a']],
    ['import "./a"; import "/b"; import "#c"; import "file:///d"; import "@/e"; require("..")', []],
    ['x.require("a"); x?.import("b"); require("c" + d); require.resolve("e"); Array.from("f")', []],
    ['require("a name is needed")', []],
    ['// require("a")\n/* import "b" */ \'require("c")\'; /import "d"/; if (x) /require("e")/.test(y)', []],
    [`\`require("a") \${require("b")} import "c"\``, ['b']],
    ['a / b; require("c"); d / e', ['c']],
  ])('%j imports %j', (source, modules) => expect(modulesOf(source)).toEqual(modules));

  it.each([
    ['import type A from "a"; import type { B } from "b"; export type { C } from "c"', []],
    ['import { type A, type B as C, } from "a"; import { type D, e } from "d"; import { type } from "f"', ['d', 'f']],
    ['import a = require("a"); import type B = require("b")', ['a']],
    ['let a: import("a").A; type B = typeof import("b"); await import("c")', ['c']],
  ])('the TypeScript %j imports %j', (source, modules) => expect(modulesOf(source, true)).toEqual(modules));

  it('passes over the text of JSX', () => {
    expect(modulesOf('const p = <p>import "a" isn\'t {require("b")}</p>', true, true)).toEqual(['b']);
  });

  it('finds every import, at its place, and none in any string, template or comment around it', () => {
    const text = textOf('import "x"', "require('x')", '\n', '"', "'", '`', '${', '}', '\\', '//', '/*');
    const noise = fc.oneof(
      text.map((each) => JSON.stringify(each)),
      text.map((each) => `\`${each.replace(/[`$\\]/g, '\\$&')}\${{ a: ${JSON.stringify(each)} }}\``),
      text.map((each) => `// ${each.replaceAll('\n', '')}\n`),
      text.map((each) => `/* ${each.replaceAll('*', '')} */`),
    );
    const statement = fc.constantFrom('import NAME', 'import a, { b } from NAME', 'require(NAME)', 'import(NAME)');
    fc.assert(
      fc.property(fc.array(fc.tuple(noise, statement), { maxLength: 4 }), (parts) => {
        const source = parts.map(([before, each], at) => `${before};${each.replace('NAME', `"m${at}"`)};`).join('');
        const expected = parts.map((_, index) => ({ module: `m${index}`, offset: source.indexOf(`"m${index}`) }));
        expect([...findJavaScriptImports(source, { isTypeScript: false, hasJsx: false })]).toEqual(expected);
      }),
      SEEDED,
    );
  });
});
