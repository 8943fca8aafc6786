// These tests cover a policy's `imports`, from the config file to the plan and the hint.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { Problem } from '../../../src/core/contract/problems.js';
import type { ExecutionRequest } from '../../../src/core/contract/request.js';
import { type ExecutionPlan, planExecution } from '../../../src/core/planning/plan.js';
import { ImportRules } from '../../../src/core/policy/imports/rules.js';
import { findDenyingPattern } from '../../../src/core/policy/patterns.js';
import { compileStarPattern } from '../../../src/core/system/wildcard.js';
import type { FinishedRun } from '../../../src/worker/executions/cases.js';
import { hintsForRuns } from '../../../src/worker/executions/hints.js';
import { cellVariablesWithImportCheck, withImportCheck } from '../../../src/worker/import-check.js';
import { blocks } from '../../support/doc-pages.js';
import { SEEDED } from '../../support/property.js';

const config = parseConfig(
  stringify({
    templates: { furnished: { from: 'python', files: { 'lib/tools.py': '' } } },
    keys: {
      denying: { imports: { deny: ['os', 'fs', '@aws-sdk/*', 'npm:socket.io'], allow: ['@aws-sdk/types'] } },
      listing: { imports: { deny: ['*', 'secret'], allow: ['math', 'json'] } },
    },
  }),
  'f.yaml',
);

function plan(key: string, request: ExecutionRequest): ExecutionPlan {
  return planExecution(request, config, policyOf(config, key), () => ({ cpus: 2, memoryMb: 4096 }));
}

/** Returns the message with which the request is denied, or undefined if it is accepted. */
function denialOf(key: string, request: ExecutionRequest): string | undefined {
  try {
    plan(key, request);
    return undefined;
  } catch (error) {
    if (error instanceof Problem && error.code === 'policy_denied') return error.message;
    throw error;
  }
}

function python(code: string, files: Record<string, string> = {}): ExecutionRequest {
  return { language: 'python', code, files: Object.entries(files).map(([path, content]) => ({ path, content })) };
}

describe('the config file', () => {
  it.each([
    ['{ allow: [os] }', 'imports: has only exceptions, and denies nothing'],
    ['{ deny: [os.path] }', 'deny[0]: must be a top-level module, so write "os". If it is an npm package, write "npm:'],
    ['{ deny: ["node:fs"] }', 'so write "fs".'],
    ['{ deny: [fs/promises] }', 'so write "fs".'],
    ['{ deny: ["npm:lodash"] }', 'so write "lodash".'],
    ['{ deny: ["@scope/pkg/sub"] }', 'so write "@scope/pkg".'],
    ['{ deny: ["@scope"] }', 'write "@scope/*"'],
    ['{ deny: [os sys] }', 'must be the name of a top-level module'],
    ['{ deny: [""] }', 'must be the name of a top-level module'],
  ])('points at the mistake in %s', (rules, message) => {
    expect(() => parseConfig(`keys:\n  a:\n    imports: ${rules}`, 'f.yaml')).toThrow(message);
  });

  it("takes the manual's example, which gives the manual's message", () => {
    const manual = parseConfig(blocks('docs/policy.md', 'yaml').find((text) => text.includes('imports:')) ?? '', 'f');
    const message = blocks('docs/policy.md', 'text').find((text) => text.startsWith('code: '));
    const request = python('import os\nimport subprocess');
    const host = { cpus: 2, memoryMb: 4096 };
    expect(() => planExecution(request, manual, policyOf(manual, 'default'), () => host)).toThrow(
      new Problem('policy_denied', message ?? ''),
    );
  });
});

it('decides between allow and deny as the rules for commands do', () => {
  const patterns = fc.array(fc.string({ unit: fc.constantFrom(...'ab*'), minLength: 1, maxLength: 5 }));
  const modules = fc.string({ unit: fc.constantFrom(...'ab'), minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(fc.record({ allow: patterns, deny: patterns }), modules, (rules, module) => {
      const expected = findDenyingPattern(rules, (pattern) => (compileStarPattern(pattern)(module) ? 0 : undefined));
      expect(ImportRules.of(rules)?.findDenial(module)).toBe(expected);
    }),
    SEEDED,
  );
});

describe('the screen', () => {
  it.each<[ExecutionRequest, string]>([
    [python('```python\nimport math\n\nfrom os.path import join\n```'), 'code: line 3 imports "os"'],
    [{ ...python('import os'), filename: 'script' }, 'code: line 1 imports "os"'],
    [python('import a', { 'lib/a.py': '\r\n\r\nimport os' }), 'files: line 3 of "lib/a.py" imports "os"'],
    [{ template: 'python', command: ['python3', 'a.py'], files: [{ path: 'a.py', content: 'import os' }] }, '"a.py"'],
    [python('import os', { 'os.py': '' }), 'code: line 1 imports "os"'],
    [{ language: 'js', code: '\nrequire("node:fs/promises")' }, 'code: line 2 imports "fs"'],
    [{ language: 'js', code: 'import "socket.io/client"' }, 'imports "socket.io"'],
    [{ language: 'ts', code: 'import s from "@aws-sdk/client-s3/x"' }, 'rule "@aws-sdk/*"'],
    [
      { language: 'bash', code: ':', cases: [{}], checker: { language: 'python', code: 'import os' } },
      'checker.code: line 1 imports "os"',
    ],
  ])('denies %j', (request, words) => expect(denialOf('denying', request)).toContain(words));

  it.each<ExecutionRequest>([
    python('import osmnx, math'),
    python('1', { 'notes.txt': 'import os', 'a.d.ts': 'import "fs"', 'node_modules/a/a.js': 'require("fs")' }),
    { language: 'bash', code: 'import os' },
    { language: 'ts', code: 'import "@aws-sdk/types"; import type { Stats } from "fs"' },
  ])('accepts %j', (request) => expect(denialOf('denying', request)).toBeUndefined());

  it('says what a list allows, and never denies what may be an own file by a star', () => {
    expect(denialOf('listing', python('import helper'))).toContain('Import only: your own files, json, math.');
    const files = { 'helper.py': 'from . import x', 'src/pkg/mod.py': 'import helper' };
    expect(
      denialOf('listing', python('from __future__ import annotations\nimport helper, pkg', files)),
    ).toBeUndefined();
    expect(denialOf('listing', python('open("made.py", "w").close()\nimport made'))).toBeUndefined();
    expect(denialOf('listing', { ...python('import tools'), template: 'furnished' })).toBeUndefined();
    expect(denialOf('listing', { ...python('import secret'), template: 'furnished' })).toContain('rule "secret"');
  });

  it('stops at its limits, and never reads half a name', () => {
    const filler = (bytes: number): string => `${'#'.repeat(bytes - 1)}\n`;
    const limit = 256 * 1024;
    expect(denialOf('denying', python(`${filler(limit - 10)}import os\n${filler(limit)}`))).toContain('line 2');
    expect(denialOf('denying', python(`${filler(limit - 9)}import osmnx\n`))).toBeUndefined();
    expect(denialOf('denying', python(filler(limit), { 'a.py': 'import os' }))).toBeUndefined();
    const others = (count: number): string => Array.from({ length: count }, (_, at) => `import m${at}\n`).join('');
    expect(denialOf('denying', python(`${others(255)}import os`))).toContain('line 256');
    expect(denialOf('denying', python(`${others(256)}import os`))).toBeUndefined();
  });
});

describe("a process's variables", () => {
  const { importRules } = plan('listing', python('1'));

  it('are untouched for a key with no rules', () => {
    const env = { PYTHONPATH: 'src' };
    expect(withImportCheck(env, plan('other', python('import os')).importRules)).toEqual(env);
    expect(cellVariablesWithImportCheck(env, undefined)).toEqual(env);
  });

  it("keep the check, whatever the caller's are", () => {
    const env = { PYTHONPATH: 'src', NODE_OPTIONS: '', FUMEHOOD_IMPORT_RULES: '' };
    expect(withImportCheck(env, importRules)).toEqual({
      PYTHONPATH: '/.fumehood/drivers/python-imports:src',
      NODE_OPTIONS: '--require=/.fumehood/drivers/node-imports/check.cjs',
      FUMEHOOD_IMPORT_RULES: '-secret +math +json -*',
    });
  });

  it("leave a kernel's search path alone, unless its cell sets one", () => {
    expect(cellVariablesWithImportCheck({ NODE_OPTIONS: '--a' }, importRules)).toEqual({
      NODE_OPTIONS: '--require=/.fumehood/drivers/node-imports/check.cjs --a',
      FUMEHOOD_IMPORT_RULES: '-secret +math +json -*',
    });
  });
});

it('gives a hint only for a module that the key may not import', () => {
  const hintsFor = (key: string, module: string): unknown => {
    const planned = plan(key, python('1'));
    const stderr = `ImportError: This code imports "${module}", which is denied by this key's rule "os".`;
    const report = { exitCode: 1, stdout: { bytes: Buffer.alloc(0) }, stderr: { bytes: Buffer.from(stderr) } };
    return hintsForRuns([{ run: planned.runs[0], report } as FinishedRun], planned, false);
  };
  expect(hintsFor('denying', 'os')).toEqual([
    { code: 'import_denied', message: expect.stringMatching(/^The program imports "os".*Do without it\.$/) },
  ]);
  expect([hintsFor('denying', 'math'), hintsFor('other', 'os')]).toEqual([[], []]);
});
