// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These texts have a Dockerfile's variables.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { BuildStep } from '../../../src/core/contract/builds.js';
import { INITIAL_STATE, InvalidStepError, planBuild } from '../../../src/core/planning/build-plan.js';
import { expandVariables } from '../../../src/core/planning/variables.js';
import { SEEDED } from '../../support/property.js';

const HASH = 'a'.repeat(64);
const step = (type: BuildStep['type'], ...args: string[]): BuildStep => ({ type, args, filesHash: HASH });
const lastActionOf = (...steps: BuildStep[]) => planBuild(steps, INITIAL_STATE).steps.at(-1)?.action;

it.each([
  ['$A/${A}x/$Ax', 'a/ax/'],
  ['${NONE:-$A} ${A:-no} ${A:+yes} ${NONE:+no}.', 'a a yes .'],
  ['\\$A $(id) `id` $ $1 }', '$A $(id) `id` $ $1 }'],
  ['$NESTED', '$A'],
])('expands %s', (text, expected) => {
  expect(
    expandVariables(
      text,
      new Map([
        ['A', 'a'],
        ['NESTED', '$A'],
      ]),
      100,
    ),
  ).toBe(expected);
});

it('gives back any text whose dollar signs are escaped', () => {
  const text = fc.string({ unit: fc.constantFrom('$', '{', '}', 'A', ':-', '\\', ' ') });
  fc.assert(
    fc.property(text, (each) => expandVariables(each.replaceAll('$', '\\$'), new Map([['A', 'a']]), 100) === each),
    SEEDED,
  );
});

it.each([
  [['src/**/*.py', 'lib'], '/src', '/app/lib'],
  [['./a.txt', '.'], '/a.txt', '/app/'],
  [['.', '/'], '/', '/'],
  [['*.txt', '../$DIR/'], '/', '/data/'],
  [['a', '~/b'], '/a', '/home/user/b'],
])('copies %j', (args, source, target) => {
  expect(lastActionOf(step('ENV', 'DIR', 'data'), step('WORKDIR', 'app'), step('COPY', ...args))).toMatchObject({
    source,
    target,
  });
});

it("runs in its user's home until there is a workdir, and gives programs only the variables that persist", () => {
  expect(lastActionOf(step('RUN', 'a', 'root'))).toEqual({ kind: 'run', command: 'a', user: 'root', cwd: '/root' });
  expect(lastActionOf(step('RUN', 'a', 'root'), step('RUN', 'b'))).toMatchObject({ user: 'user', cwd: '/home/user' });
  expect(
    lastActionOf(step('USER', 'app:app'), step('WORKDIR', '/a'), step('WORKDIR', 'b'), step('RUN', 'c')),
  ).toMatchObject({ user: 'app', cwd: '/a/b' });
  const { state, steps } = planBuild(
    [step('ENV', 'TOKEN', 'secret'), { ...step('ENV', 'A', 'b'), persist: true }],
    INITIAL_STATE,
  );
  expect([state.buildEnv, state.env, steps[0].title]).toEqual([{ TOKEN: 'secret', A: 'b' }, { A: 'b' }, 'ENV TOKEN']);
});

it.each([
  [[step('ENV', 'A')], 'It must have a value'],
  [[step('ENV', 'A=', 'b')], 'no variable name'],
  [[step('ENV', '__proto__', 'b')], '__proto__'],
  [[step('ENV', 'A', 'xx'), ...Array(20).fill(step('ENV', 'A', '$A$A$A$A'))], 'over 65536 characters'],
  [[step('USER', 'a\nroot')], 'no name for a user'],
  [[step('COPY', '../a', 'b')], 'outside'],
  [[step('COPY', 'a', 'b', '', 'u+s')], 'no mode'],
  [[{ type: 'COPY', args: ['a', 'b'] }], 'no filesHash'],
  [[step('WORKDIR', '$NONE')], 'path is empty'],
])('refuses bad steps, case %#', (steps, message) => {
  expect(() => planBuild(steps, INITIAL_STATE)).toThrow(message);
});

it('plans any steps, or refuses them by number', () => {
  const word = fc.string({ unit: fc.constantFrom('a', '/', '..', '$', 'HOME', '*', '~', ':', '0', ' ') });
  const anyStep = fc.tuple(
    fc.constantFrom('RUN', 'COPY', 'ENV', 'WORKDIR', 'USER'),
    fc.array(word, { minLength: 1, maxLength: 4 }),
  );
  fc.assert(
    fc.property(fc.array(anyStep), (steps) => {
      try {
        const { state } = planBuild(
          steps.map(([type, args]) => step(type, ...args)),
          INITIAL_STATE,
        );
        expect(state.workdir ?? '/').toMatch(/^\//);
      } catch (error) {
        expect(error).toBeInstanceOf(InvalidStepError);
        expect(steps[error.step - 1][0]).toMatch(/^[A-Z]+$/);
      }
    }),
    SEEDED,
  );
});

it('expands nested defaults, and refuses what it would have to leave as it is', () => {
  const expand = (text: string) => expandVariables(text, new Map(Object.entries({ V: '1.2', E: '' })), 100);
  expect(['${U:-${V}}', '${U-x}${E-y}${E+z}', '${V:+a${U:-b}c}}'].map(expand)).toEqual(['1.2', 'xz', 'abc}']);
  for (const text of ['${V#1}', '${V', '${U:-x', '${}', '${a.b}'])
    expect(() => expand(text)).toThrow('Braces may hold');
});

it('gives an ARG to the steps, and neither to the start command nor to a template that is built on this one', () => {
  const base = { ...INITIAL_STATE, buildEnv: { MODE: 'base' } };
  const { steps, state } = planBuild(
    [
      { type: 'ENV', args: ['TOKEN', 'secret', 'MODE', 'arg'], persist: false },
      { type: 'ENV', args: ['FROM_SDK', '$MODE'] },
    ],
    base,
  );
  expect(steps[1].env).toEqual({ TOKEN: 'secret', MODE: 'arg', FROM_SDK: 'arg' });
  expect(state.buildEnv).toEqual({ MODE: 'base', FROM_SDK: 'arg' });
});
