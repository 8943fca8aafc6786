// Tests that no requested limit and no default can exceed a maximum.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { sandboxSizeOf } from '../../../src/core/config/template.js';
import { LIMIT_NAMES, type PartialLimits } from '../../../src/core/contract/limits.js';
import { Problem } from '../../../src/core/contract/problems.js';
import { planExecution } from '../../../src/core/planning/plan.js';
import { SEEDED } from '../../support/property.js';

const HOST = { cpus: 8, memoryMb: 16_384 };

function limitsUnder(file: object, limits: PartialLimits = {}) {
  const config = parseConfig(stringify(file), 'f.yaml');
  return planExecution({ language: 'c', code: '1', limits }, config, policyOf(config, 'a'), () => HOST).limits;
}

describe.each([
  ['a policy', { keys: { a: { limits: { totalTimeoutMs: 2000 } } } }],
  ['the deployment', { limits: { max: { totalTimeoutMs: 2000 } } }],
])('where %s bounds the total time', (_whose, file) => {
  it.each(['totalTimeoutMs', 'timeoutMs'])('a longer %s is refused', (name) => {
    expect(() => limitsUnder(file, { [name]: 600_000 })).toThrow(
      `limits.${name}: 600000 is above the maximum. Ask for 2000 or less.`,
    );
  });

  it('the defaults are lowered to it', () => {
    expect(limitsUnder(file)).toMatchObject({ timeoutMs: 2000, totalTimeoutMs: 2000 });
  });
});

it("lowers the operator's own default times to the maximum total", () => {
  const limits = { max: { totalTimeoutMs: 2000 }, default: { timeoutMs: 5000, totalTimeoutMs: 9000 } };
  expect(limitsUnder({ limits })).toMatchObject({ timeoutMs: 2000, totalTimeoutMs: 2000 });
});

it('stretches a maximum total time that was not given to the longest case', () => {
  const hour = { timeoutMs: 3_600_000 };
  expect(limitsUnder({ limits: { max: hour } }, hour)).toMatchObject({ ...hour, totalTimeoutMs: 3_600_000 });
});

it('keeps every limit under both maximums, and gives exactly what was asked or refuses', () => {
  const partialLimits = fc.record(
    {
      timeoutMs: fc.integer({ min: 1, max: 600_000 }),
      totalTimeoutMs: fc.integer({ min: 1, max: 600_000 }),
      cpuMs: fc.integer({ min: 1, max: 600_000 }),
      memoryMb: fc.integer({ min: 16, max: 4096 }),
      stackMb: fc.integer({ min: 1, max: 1024 }),
      cpus: fc.integer({ min: 1, max: 40 }).map((tenths) => tenths / 10),
      pids: fc.integer({ min: 8, max: 1024 }),
      diskMb: fc.integer({ min: 1, max: 300 }),
      artifactBytes: fc.integer({ min: 0, max: 1 << 25 }),
      outputBytes: fc.integer({ min: 1, max: 1 << 22 }),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(partialLimits, partialLimits, fc.boolean(), (maximums, requested, isInPolicy) => {
    const file = isInPolicy ? { keys: { a: { limits: maximums } } } : { limits: { max: maximums } };
    expect(() => limitsUnder(file)).not.toThrow();
    for (const request of [{}, ...Object.entries(requested).map(([name, value]) => ({ [name]: value }))]) {
      try {
        const limits = limitsUnder(file, request);
        expect(limits).toMatchObject(request);
        for (const name of LIMIT_NAMES)
          expect(limits[name] ?? Infinity, name).toBeLessThanOrEqual(maximums[name] ?? Infinity);
      } catch (error) {
        if (!(error instanceof Problem && error.code === 'limit_out_of_range')) throw error;
      }
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 100 });
});

describe("a sandbox's size", () => {
  const max = { memoryMb: 512, cpus: 1, pids: 100, diskMb: 20 };
  const sizeUnder = (file: object) => {
    const config = parseConfig(stringify(file), 'f.yaml');
    return sandboxSizeOf(config.templates.get('base'), config.sandboxes, HOST);
  };

  it('is capped by limits.max by default', () => {
    const size = sizeUnder({ limits: { max } });
    for (const [name, maximum] of Object.entries(max)) expect(size[name], name).toBeLessThanOrEqual(maximum);
  });

  it('is what the operator wrote for sandboxes', () => {
    expect(sizeUnder({ limits: { max }, sandboxes: { memoryMb: 1024 } })).toMatchObject({ memoryMb: 1024, cpus: 1 });
  });
});
