// The checks of imports at run time need no container, so they run here in the host's Python and Node.
import { spawnSync } from 'node:child_process';
import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import Module from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { GUEST_DIR } from '../../../src/core/contract/guest-dir.js';
import { ImportRules } from '../../../src/core/policy/imports/rules.js';
import { packageFile } from '../../../src/core/system/package-files.js';
import { resumeMessageFor } from '../../../src/worker/executions/waiting-interpreter.js';
import { withImportCheck } from '../../../src/worker/import-check.js';
import { SEEDED } from '../../support/property.js';

type Texts = Record<string, string>;

interface Outcome {
  stdout: string;
  stderr: string;
}

const GUEST = packageFile('src/guest');
const DRIVERS = `${GUEST}/drivers`;
const ALLOWED = ['datetime', 'importlib', 'warnings', 'multiprocessing', 'library', 'path', 'worker_threads'];
const RULES = ImportRules.of({ deny: ['*', 'named'], allow: ALLOWED }) ?? expect.unreachable();
const DENIAL = `This code ${RULES.describeDenial('os', '*')}`;
/** The tests of tracebacks need the version from which a frame can be left out. */
const HAS_PYTHON = spawnSync('python3', ['-c', 'import sys; assert sys.version_info >= (3, 11)']).status === 0;

function checkedEnv(env: Texts = {}): Texts {
  const entries = Object.entries(withImportCheck(env, RULES));
  return Object.fromEntries(entries.map(([name, value]) => [name, value.replace(GUEST_DIR, GUEST)]));
}

/** Runs a command in a new folder with the files. A waiting interpreter is resumed with the variables in `resumeWith`. */
function run([program = '', ...args]: string[], files: Texts, env: Texts, resumeWith: Texts = {}): Outcome {
  const cwd = mkdtempSync(join(tmpdir(), 'fumehood-imports-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, content] of Object.entries({ ...files, gate: resumeMessageFor([], resumeWith) })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  }
  const gate = openSync(join(cwd, 'gate'), 'r');
  const { stdout, stderr } = spawnSync(program, args, {
    cwd,
    env: { PATH: process.env.PATH, PYTHONDONTWRITEBYTECODE: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe', gate, 'pipe'],
    encoding: 'utf8',
    timeout: 60_000,
  });
  closeSync(gate);
  return { stdout, stderr: stderr.replaceAll(cwd, '') };
}

/** Each sample has encoded rules, a module, and the pattern that denies it in an api, or null. */
function sampleVerdicts(): [string, string, string | null][] {
  const pattern = fc.string({ unit: fc.constantFrom(...'ab*'), minLength: 1, maxLength: 5 });
  const patterns = fc.array(pattern, { minLength: 1, maxLength: 3 });
  const module = fc.string({ unit: fc.constantFrom(...'ab'), minLength: 1, maxLength: 4 });
  return fc.sample(fc.tuple(patterns, patterns, module), SEEDED).map(([allow, deny, name]) => {
    const rules = ImportRules.of({ allow, deny }) ?? expect.unreachable();
    return [rules.encoded, name, rules.findDenial(name) ?? null];
  });
}

describe.skipIf(!HAS_PYTHON)('Python', () => {
  const LIBRARY = 'import os\nexec("import os", {})\ndef later():\n    return __import__("o" + "s").sep';
  const python = (code: string, files: Texts = {}): Outcome =>
    run(
      ['python3', 'main.py'],
      { 'main.py': code, 'site-packages/library.py': LIBRARY, 'site-packages/other.py': '', ...files },
      checkedEnv({ PYTHONPATH: 'site-packages' }),
    );

  it.each([
    'import os.path',
    'from os import sep',
    '__import__("o" + "s")',
    '__import__("os", globals(), locals(), [], 0)',
    'import importlib; importlib.import_module("os.path")',
    'import importlib; importlib.import_module(".path", package="os")',
    'import importlib; importlib.__import__(name="os")',
    'exec("import os", {})',
    'eval("__import__(\'os\')")',
    'import helper',
    'import library; import os',
  ])('refuses %s, with none of our frames', (code) => {
    const { stderr } = python(code, { 'helper.py': 'import os', 'os.py': '' });
    expect(stderr).toContain(`\nImportError: ${DENIAL}\n`);
    expect(stderr).not.toMatch(/fumehood|drivers/);
  });

  it('checks what -c runs', () => {
    expect(run(['python3', '-c', 'import os'], {}, checkedEnv()).stderr).toContain(DENIAL);
  });

  it('lets libraries, C code and helper processes import what they need', () => {
    const code = [
      'import library, datetime, multiprocessing',
      'if __name__ == "__main__":',
      '    print(library.later(), datetime.datetime.strptime("2020", "%Y").year)',
      '    child = multiprocessing.get_context("spawn").Process(target=print, args=["child"])',
      '    child.start()',
      '    child.join()',
    ];
    const { stdout, stderr } = python(code.join('\n'));
    expect([stdout.split('\n').sort(), stderr]).toEqual([['', '/ 2020', 'child'], '']);
  });

  it("lets a star deny none of the caller's files, which a name does", () => {
    const files = { 'pkg/a.py': 'from . import b', 'pkg/b.py': 'print("b")', 'named.py': '' };
    const { stdout, stderr } = python('from __future__ import annotations\nimport pkg.a, pkg.b\nimport named', files);
    expect([stdout, stderr]).toEqual(['b\n', expect.stringContaining(RULES.describeDenial('named', 'named'))]);
    expect(python('import other').stderr).toContain('imports "other"');
  });

  it('changes neither the warnings nor the traceback of an allowed import', () => {
    const files = {
      'main.py': 'import helper',
      'helper.py': 'import warnings\nwarnings.warn("old", DeprecationWarning, stacklevel=2)\nimport datetime.absent',
    };
    const plain = run(['python3', 'main.py'], files, {});
    expect(plain.stderr).toMatch(/main\.py:1: DeprecationWarning.*ModuleNotFoundError/s);
    expect(run(['python3', 'main.py'], files, checkedEnv())).toEqual(plain);
  });

  it("still runs the caller's sitecustomize", () => {
    expect(python('', { 'site-packages/sitecustomize.py': 'print("ran")' })).toEqual({ stdout: 'ran\n', stderr: '' });
  });

  it('refuses a preloaded module in a waiting interpreter, but only if rules come with the program', () => {
    const env = { PYTHONPATH: `${DRIVERS}/python-waiting:${DRIVERS}/python`, FUMEHOOD_PRELOAD: 'json' };
    const files = { 'main.py': 'import json\nprint("imported")' };
    expect(run(['python3', 'main.py'], files, env, checkedEnv()).stderr).toContain('imports "json"');
    expect(run(['python3', 'main.py'], files, env)).toEqual({ stdout: 'imported\n', stderr: '' });
  });

  it('screens a cell by the rules that come with it', () => {
    const code = [
      'from fumehood_kernel.imports import screen_cell',
      `rules = {"FUMEHOOD_IMPORT_RULES": "${RULES.encoded}"}`,
      'for cell, env in [("1\\ndef f():\\n  import os", rules), ("import later", rules), ("(", rules), ("import os", {})]:',
      '    print((screen_cell(cell, env, str) or {}).get("value"))',
      'import os',
    ];
    const env = { PYTHONPATH: `${DRIVERS}/kernels/python:${DRIVERS}/python` };
    expect(run(['python3', 'main.py'], { 'main.py': code.join('\n') }, env)).toEqual({
      stdout: `Line 3 ${RULES.describeDenial('os', '*')} Nothing was run.\nNone\nNone\nNone\n`,
      stderr: '',
    });
  });

  it('reads any rules as an api does', () => {
    const samples = sampleVerdicts();
    const code = [
      'import json',
      'from fumehood_imports.rules import Rules',
      'print(json.dumps([[rules, name, Rules(rules).find_denial(name)] for rules, name, _ in json.load(open("in"))]))',
    ];
    const env = { PYTHONPATH: `${DRIVERS}/python` };
    const { stdout } = run(['python3', '-c', code.join('\n')], { in: JSON.stringify(samples) }, env);
    expect(JSON.parse(stdout)).toEqual(samples);
  });
});

describe('Node', () => {
  const FILES = {
    'helper.js': 'require("os")',
    'src/own.js': 'console.log("own")',
    'node_modules/other/index.js': '',
    'node_modules/library/index.js': 'require("os"); exports.load = (load) => load("os").EOL',
  };
  const node = (code: string, main: string = 'main.js'): Outcome =>
    run([process.execPath, main], { ...FILES, [main]: code }, checkedEnv({ NODE_PATH: 'src' }));

  it.each([
    'require("o" + "s")',
    'require("node:os")',
    'eval("require(\'os\')")',
    'require("./helper")',
    'require("library"); require("os")',
    'process.getBuiltinModule("os")',
    'new (require("worker_threads").Worker)("require(\'os\')", { eval: true })',
  ])('refuses %s, with none of our frames', (code) => {
    const { stderr } = node(code);
    expect(stderr).toContain(DENIAL);
    expect(stderr).toContain('ERR_IMPORT_DENIED');
    expect(stderr).not.toContain('drivers');
  });

  it.skipIf(!('registerHooks' in Module)).each(['import "node:os"', 'await import("o" + "s")'])(
    'refuses %s, and names the file',
    (code) => {
      const { stderr } = node(code, 'main.mjs');
      expect(stderr).toContain(`${DENIAL}\n    at file:///main.mjs`);
      expect(stderr).not.toContain('drivers');
    },
  );

  it("lets a library import what it needs, and the caller's code its own files", () => {
    const { stdout, stderr } = node('require("library").load(require); require("path/posix"); require("own")');
    expect([stdout, stderr]).toEqual(['own\n', '']);
    expect(node('require("other")').stderr).toContain('imports "other"');
  });

  it('checks what -e runs, and not what Node loads for it', () => {
    const { stdout, stderr } = run([process.execPath, '-e', 'console.log("ran"); require("os")'], {}, checkedEnv());
    expect([stdout, stderr]).toEqual(['ran\n', expect.stringContaining(DENIAL)]);
  });

  it('checks in a waiting interpreter and its threads, but only if rules come with the program', () => {
    const env = { NODE_OPTIONS: `--no-warnings --require=${DRIVERS}/node-waiting.cjs` };
    const files = {
      'main.js':
        'try { require("os") } catch ({ code }) { console.log(code) }\nnew (require("worker_threads").Worker)("./helper.js")',
      'helper.js': 'require("os")',
    };
    expect(run([process.execPath, 'main.js'], files, env, checkedEnv())).toEqual({
      stdout: 'ERR_IMPORT_DENIED\n',
      stderr: expect.stringContaining(DENIAL),
    });
    expect(run([process.execPath, 'main.js'], files, env)).toEqual({ stdout: '', stderr: '' });
  });

  it('reads any rules as an api does', () => {
    const { Rules } = Module.createRequire(import.meta.url)(`${DRIVERS}/node-imports/rules.cjs`);
    const samples = sampleVerdicts();
    const verdicts = samples.map(([rules, name]) => [rules, name, new Rules(rules).findDenial(name)?.pattern ?? null]);
    expect(verdicts).toEqual(samples);
  });
});
