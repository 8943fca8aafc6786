// A fork must be impossible to tell from a new interpreter. Each request goes to a worker that forks and to one with no
// pool, and the two results must be the same.
import { expect, it } from 'vitest';
import { NO_POOL, useServer } from '../../support/deployment.js';
import { BUBBLEWRAP, useForkingServer } from '../../support/forks.js';
import { observable, type Program } from './interpreter-programs.js';

/** This prints how many MiB the program could fill before it was killed. */
const FILL_MEMORY = 'kept = []\nwhile True: kept.append(b"x" * (1 << 20)); print(len(kept))';
/** A new interpreter's own figures vary by a part of this, with what the page cache holds. */
const MEMORY_TOLERANCE_MB = 4;

interface Comparisons {
  template: string;
  same: Program[];
  anew: Program[];
  /** This code makes a new interpreter import all that the template preloads. */
  imports: string;
  /** This expression gives a tuple of random values, one from each source. */
  randomValues: string;
}

/** Declares the tests, and returns the forking server for any more. */
export function compareForksWithNewInterpreters({ template, same, anew, imports, randomValues }: Comparisons) {
  const forking = useForkingServer(template);
  const plain = useServer({ env: BUBBLEWRAP, only: [template], config: NO_POOL });
  const runBoth = (request: object, isFork = true) =>
    Promise.all([forking.run(request, { isFork }), plain.client.run({ template, ...request })]);

  it.each(same)('has the same %s', async (_name, code, more) => {
    const [forked, fresh] = await runBoth({ code, ...more });
    expect(observable(forked)).toEqual(observable(fresh));
  });

  it.each(anew)('starts anew for %s', async (_name, code, more) => {
    const [forked, fresh] = await runBoth({ code, ...more }, false);
    expect(observable(forked)).toEqual(observable(fresh));
  });

  it('has randomness of its own', async () => {
    const values: string[] = [];
    for (let turn = 0; turn < 3; turn++) {
      const { stdout, stderr } = await forking.run({ code: `${imports}\nprint(*${randomValues}, sep="\\n")` });
      expect(stderr).toBe('');
      values.push(...(stdout ?? '').trim().split('\n'));
    }
    expect(new Set(values).size).toBe(values.length);
    expect(values.length).toBeGreaterThanOrEqual(9);
  });

  it('has as much memory to fill, and is charged as much', async () => {
    const filled = await runBoth({ code: `${imports}\n${FILL_MEMORY}`, limits: { timeoutMs: 120_000 } });
    expect(filled.map(({ status }) => status)).toEqual(['out_of_memory', 'out_of_memory']);
    const [forkedMb, freshMb] = filled.map(({ stdout }) => Number(stdout?.trim().split('\n').at(-1)));
    expect(Math.abs(forkedMb - freshMb)).toBeLessThanOrEqual(MEMORY_TOLERANCE_MB);

    const [forked, fresh] = await runBoth({ code: imports, limits: { timeoutMs: 120_000 } });
    expect(Number(forked.peakMemoryBytes) / Number(fresh.peakMemoryBytes)).toSatisfy(
      (ratio) => ratio > 0.8 && ratio < 1.2,
    );
  });

  return { forking, runBoth };
}
