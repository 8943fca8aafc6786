// These tests check which template the hint for a missing package names.
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { planExecution } from '../../../src/core/planning/plan.js';
import type { FinishedRun } from '../../../src/worker/executions/cases.js';
import { hintsForRuns } from '../../../src/worker/executions/hints.js';

const config = parseConfig(
  stringify({
    templates: {
      charts: { pip: ['Spacy>=3.8', 'z3_solver[all]==4.13', 'PyJWT'], apt: ['python3-gi', 'ffmpeg'] },
      web: { npm: ['@scope/tool@2', 'lodash'] },
      numbers: { from: 'gcc', apt: ['libgmp-dev', 'libboost-all-dev'] },
      'no-python': { from: 'charts', pip: ['rich'], languages: ['bash'] },
      online: { pip: ['scrapy'], network: { allow: ['a.test'] } },
      guarded: { pip: ['numba'], runtime: 'runsc' },
    },
    keys: { narrow: { templates: ['python'] }, wide: { hosts: ['a.test'] }, plain: { runtime: 'runc' } },
  }),
  'f.yaml',
);

/** Returns the template that the hint names, or the command that would install one. */
function suggested(language: string, stderr: string, { key = 'any', absent = [] as string[] } = {}) {
  const templates = [...config.templates.values()].filter(({ name }) => !absent.includes(name));
  const installed = new Map(templates.map(({ name, packages }) => [name, packages]));
  const host = () => ({ cpus: 2, memoryMb: 4096 });
  const plan = planExecution({ language, code: '1' }, config, policyOf(config, key), host, { installed });
  const report = { exitCode: 1, stdout: { bytes: Buffer.alloc(0) }, stderr: { bytes: Buffer.from(stderr) } };
  const [hint] = hintsForRuns([{ run: plan.runs[0], report } as FinishedRun], plan, false);
  expect(hint.code).toBe('missing_package');
  return /"template": "(.+?)"/.exec(hint.message)?.[1] ?? /fumehood images build .*/.exec(hint.message)?.[0];
}

const noModule = (name: string) => `ModuleNotFoundError: No module named '${name}'`;

it.each([
  ['python', noModule('spacy'), 'charts'],
  ['python', noModule('z3'), 'charts'],
  ['python', noModule('jwt'), 'charts'],
  ['python', noModule('gi'), 'charts'],
  ['python', noModule('PIL'), 'python-data'],
  ['python', noModule('sklearn'), 'python-data'],
  ['javascript', "Error: Cannot find module 'lodash/fp'", 'web'],
  ['javascript', "Cannot find package '@scope/tool' imported from", 'web'],
  ['bash', 'main.sh: line 1: ffprobe: command not found', 'charts'],
  ['bash', 'main.sh: line 1: Rscript: command not found', 'r'],
  ['c', 'fatal error: gmp.h: No such file or directory\n    1 | #include <gmp.h>', 'numbers'],
  ['cpp', 'fatal error: boost/any.hpp: No such file or directory', 'numbers'],
  ['python', noModule('torch'), undefined],
  ['python', noModule('ffmpeg'), undefined],
  ['python', noModule('spacy.typo'), undefined],
  ['python', noModule('rich'), undefined],
  ['bash', 'main.sh: line 1: numpy: command not found', undefined],
])('in %s, %j leads to %s', (language, stderr, template) => expect(suggested(language, stderr)).toBe(template));

it('prefers a template that is installed, and otherwise says how to install one', () => {
  expect(suggested('python', noModule('pandas'), { absent: ['python-data'] })).toBe('code-interpreter-v1');
  expect(
    suggested('python', noModule('pandas'), {
      absent: ['python-data', 'code-interpreter-v1', 'code-interpreter-full'],
    }),
  ).toBe('fumehood images build python-data');
});

it('names only a template that the key may use, with its runtime and its network', () => {
  expect(suggested('python', noModule('pandas'), { key: 'narrow' })).toBeUndefined();
  expect(suggested('python', noModule('scrapy'), { key: 'wide' })).toBe('online');
  expect(suggested('python', noModule('scrapy'), { key: 'any' })).toBeUndefined();
  expect(suggested('python', noModule('numba'), { key: 'any' })).toBe('guarded');
  expect(suggested('python', noModule('numba'), { key: 'plain' })).toBeUndefined();
});
