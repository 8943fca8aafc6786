import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DEFAULT_CONFIG, parseConfig, policyOf } from '../../../src/core/config/config.js';
import { DEFAULT_LIMITS } from '../../../src/core/contract/limits.js';
import { planExecution } from '../../../src/core/planning/plan.js';
import { hintsForTime } from '../../../src/worker/executions/limit-hints.js';
import { sameOutput } from '../../../src/worker/executions/output/compare.js';
import { SEEDED } from '../../support/property.js';

const plan = (fields: object, config = DEFAULT_CONFIG) =>
  planExecution({ language: 'python', code: '', ...fields }, config, policyOf(config, 'k'), () => ({
    cpus: 2,
    memoryMb: 8192,
  }));
const within = (floatTolerance: number | undefined, actual: string, expected: string) =>
  sameOutput(Buffer.from(actual), expected, { mode: 'tokens', floatTolerance });

describe('comparing', () => {
  it.each([
    [0.1, '1.1', '1', true],
    [0.1, '1.11', '1', false],
    [1e-6, '1000000.5', '1e6', true],
    [1e-6, '0.0000005', '-0', true],
    [1e-6, '0x10', '16', false],
    [1e-6, 'nan', '1', false],
    [1e-6, 'nan', 'nan', true],
    [1e-6, '1', '1e999', false],
    [1e-6, '1e999', '1', false],
    [1e-6, '1 2', '1', false],
    [1e-6, '', '0', false],
    [1e-6, 'yes', 'YES', false],
    [undefined, '1.0', '1', false],
  ])('at a tolerance of %s, %o against %o is %s', (tolerance, actual, expected, isSame) => {
    expect(within(tolerance, actual, expected)).toBe(isSame);
  });

  it('takes the same words in any spacing, and no other words', () => {
    const words = fc.array(fc.stringMatching(/^[a-c0-2.é]{1,3}$/), { maxLength: 4 });
    const space = fc.stringMatching(/^[ \t\r\n]{1,3}$/);
    fc.assert(
      fc.property(words, words, space, (some, others, gap) => {
        expect(within(undefined, gap + some.join(gap), some.join(' '))).toBe(true);
        expect(within(undefined, some.join(gap), others.join(' '))).toBe(some.join() === others.join());
      }),
      SEEDED,
    );
  });

  it('tells a byte that is not UTF-8 from the replacement character, if it is exact', () => {
    expect(sameOutput(Buffer.of(0xff), '\uFFFD', { mode: 'exact' })).toBe(false);
  });
});

it.each([
  [{ compare: { mode: 'exact' } }, 'compare: it applies to cases'],
  [
    { cases: [{}], compare: { mode: 'exact', floatTolerance: 1 } },
    'compare.floatTolerance: it needs the mode "tokens"',
  ],
  [{ checker: { language: 'bash', code: '' } }, 'checker: it judges cases'],
  [{ cases: [{}], compare: {}, checker: { language: 'bash', code: '' } }, 'Send only one of the two'],
  [{ cases: [{}], checker: { language: 'cobol', code: '' } }, 'checker.language: "cobol" is not a language'],
  [{ cases: [{}, { stdin: 'x'.repeat(2 ** 25) }], checker: { language: 'bash', code: '' } }, 'cases[1]: its input'],
  [{ limits: { cpuMs: 2 ** 32 } }, 'limits.cpuMs: 4294967296 is above the maximum'],
])('refuses a request that cannot be judged, case %#', (fields, message) => {
  expect(() => plan(fields)).toThrow(message);
});

it('gives a limit on CPU time enough wall time, unless the caller has set that', () => {
  expect(plan({}).limits).not.toHaveProperty('cpuMs');
  expect(plan({ limits: { cpuMs: 1000 } }).limits.timeoutMs).toBe(10_000);
  expect(plan({ limits: { cpuMs: 50_000 } }).limits).toMatchObject({ timeoutMs: 150_000, totalTimeoutMs: 150_000 });
  expect(plan({ limits: { cpuMs: 5000, cpus: 0.5 } }).limits.timeoutMs).toBe(30_000);
  expect(plan({ limits: { cpuMs: 500_000 } }).limits.timeoutMs).toBe(600_000);
  expect(plan({ limits: { cpuMs: 2000 }, cases: Array(50).fill({}) }).limits.totalTimeoutMs).toBe(500_000);
  expect(plan({ cases: Array(50).fill({}) }).limits.totalTimeoutMs).toBe(120_000);
  expect(plan({}, parseConfig('limits: { default: { cpuMs: 9000 } }', 'f')).limits.timeoutMs).toBe(27_000);
  expect(plan({}, parseConfig('limits: { max: { cpuMs: 9000 } }', 'f')).limits.timeoutMs).toBe(10_000);
  expect(plan({ limits: { cpuMs: 5000, timeoutMs: 100 } }).limits.timeoutMs).toBe(100);
});

it('leaves half of the memory beside the default stack', () => {
  expect(plan({ language: 'bash', limits: { memoryMb: 100 } }).limits.stackMb).toBe(50);
  expect(plan({ language: 'bash', limits: { memoryMb: 100, stackMb: 90 } }).limits.stackMb).toBe(90);
});

it.each(['limits: { max: { cpuMs: 2000 } }', 'keys: { k: { limits: { cpuMs: 2000 } } }'])(
  'holds a request with no limit on CPU time to %s',
  (yaml) => {
    const config = parseConfig(yaml, 'f');
    expect(plan({}, config).limits.cpuMs).toBe(2000);
    expect(() => plan({ limits: { cpuMs: 2001 } }, config)).toThrow('Ask for 2000 or less');
  },
);

it.each([
  ['had half of a core', { cpuMs: 500, coreWaitMs: 500 }, 1, true],
  ['slept', { cpuMs: 10, coreWaitMs: 5 }, 1, false],
  ['had its threads wait for each other', { cpuMs: 990, coreWaitMs: 800 }, 1, false],
  ['was held to its own cap', { cpuMs: 100, coreWaitMs: 900 }, 0.1, false],
])('says whether a program that %s was starved', (_what, measured, cpus, isStarved) => {
  const run = { timeoutMs: 1000, report: { timedOut: true, wallMs: 1000, ...measured } };
  const hints = hintsForTime(run as never, { ...DEFAULT_LIMITS, timeoutMs: 1000, cpus });
  expect(hints.map(({ code }) => code)).toEqual(isStarved ? ['time_limit', 'starved'] : ['time_limit']);
});

it("leaves an operator's default for CPU time off a checker, and holds it to the maximum", () => {
  const config = parseConfig('limits: { default: { cpuMs: 1000 }, max: { cpuMs: 60000 } }', 'f.yaml');
  const { limits, checker } = plan({ cases: [{}], checker: { language: 'python', code: '' } }, config);
  expect([limits.cpuMs, checker.limits.cpuMs]).toEqual([1000, 60_000]);
});
