import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Problem } from '../../../src/core/contract/problems.js';
import { LANGUAGES } from '../../../src/core/languages/index.js';
import { decodeContent } from '../../../src/core/planning/bytes.js';
import { normalizeWorkPath } from '../../../src/core/planning/input-files.js';
import { fencedBlocks } from '../../../src/core/planning/markdown.js';
import { extractSource } from '../../../src/core/planning/source.js';
import { sameOutput } from '../../../src/worker/executions/output/compare.js';
import { bytes, SEEDED } from '../../support/property.js';

const stringOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 20, size: 'max' });

it('gets back any code that was fenced, among any prose, at any indentation', () => {
  const lines = fc.array(fc.constantFrom('x = 1', '', '    deeper', '```', '```js', '~~~', 'a ``` b', '\u2028'), {
    maxLength: 6,
  });
  const block = fc.record({
    lines,
    fence: fc.constantFrom('````', '~~~~'),
    tag: fc.constantFrom('', 'python', 'c++'),
    indent: fc.constantFrom('', '  ', '      '),
  });
  const prose = fc.constantFrom('', 'Run `x`, or ```y```:\n', '\n\n');
  fc.assert(
    fc.property(fc.array(fc.tuple(prose, block)), (parts) => {
      let text = '';
      const expected = [];
      for (const [proseBefore, fenced] of parts) {
        const { lines: code, fence, tag, indent } = fenced;
        text += proseBefore + [fence + tag, ...code, fence].map((line) => `${indent}${line}\n`).join('');
        expected.push({ tag, code: code.map((line) => `${line}\n`).join('') });
      }
      expect([...fencedBlocks(text)]).toEqual(expected);
    }),
    SEEDED,
  );
});

it('leaves source alone unless it opens with a fence, and only ever refuses with a problem', () => {
  fc.assert(
    fc.property(
      stringOf('```', '~~~', '`', '\n', ' ', 'py', 'x'),
      fc.constantFrom('source', 'markdown'),
      (text, format) => {
        expect(extractSource(`x${text}`, 'source', LANGUAGES).code).toBe(`x${text}`);
        try {
          expect(extractSource(text, format, LANGUAGES).code.length).toBeLessThanOrEqual(text.length);
        } catch (error) {
          expect(error).toBeInstanceOf(Problem);
        }
      },
    ),
    SEEDED,
  );
});

it('decodes base64 in either alphabet and with any white space, and refuses a stray character', () => {
  fc.assert(
    fc.property(
      bytes({ maxLength: 200 }),
      fc.constantFrom('base64', 'base64url'),
      fc.constantFrom('', '\n', '\r\n', ' '),
      (data, alphabet, gap) => {
        const text = data.toString(alphabet).replace(/.{7}/g, `$&${gap}`);
        expect(decodeContent(text, 'base64', 'f')).toEqual(data);
        for (const stray of ['*', '=A', 'é']) {
          expect(() => decodeContent(text + stray, 'base64', 'f')).toThrow('f: is not valid base64');
        }
      },
    ),
    SEEDED,
  );
});

it('accepts only paths that stay in the working directory', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom('..', '.', '', 'a', 'b', '/tmp/work', '...'), { maxLength: 6 }), (names) => {
      let path: string;
      try {
        path = normalizeWorkPath(names.join('/'), 'f');
      } catch (error) {
        expect(error).toBeInstanceOf(Problem);
        return;
      }
      for (const name of path.split('/')) expect(name).not.toBeOneOf(['', '.', '..']);
    }),
    SEEDED,
  );
});

it('compares output as a judge would', () => {
  const lines = fc.array(fc.constantFrom('a', ' a', 'a b', '', 'b'), { maxLength: 4 });
  const whiteSpace = fc.tuple(fc.constantFrom('\n', '\r\n', '\r', ' \t\n'), fc.constantFrom('', '\n', ' \r\n\n'));
  fc.assert(
    fc.property(lines, lines, whiteSpace, (one, other, [lineEnd, end]) => {
      expect(sameOutput(Buffer.from(one.join(lineEnd) + end), one.join('\n'), { mode: 'lines' })).toBe(true);
      expect(sameOutput(Buffer.from(one.join(lineEnd) + end), other.join('\n'), { mode: 'lines' })).toBe(
        one.join('\n').trimEnd() === other.join('\n').trimEnd(),
      );
    }),
    SEEDED,
  );
});
