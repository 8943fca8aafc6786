// Runs each extra language under its template's default limits.
import { describe, expect, it } from 'vitest';
import { EXTRA_DEFINITIONS } from '../../../src/core/languages/extra/index.js';
import { hintCodes } from '../../support/client.js';
import { useServer } from '../../support/deployment.js';
import { table } from '../../support/doc-pages.js';
import { allOutputOf, filesOf, timeToStart } from '../languages/toolchains.js';
import { COMPILED } from './compiled.js';
import { INTERPRETED } from './interpreted.js';
import { GREETING } from './programs.js';

const NAMES = EXTRA_DEFINITIONS.map(({ name }) => name);
const PROGRAMS = { ...INTERPRETED, ...COMPILED };

/** Each of these means something to one of the runtimes, or to a shell. */
const ARGUMENTS = [
  ...['--', '--version', '--help', '-h', '-v', '-e', '1', '-g', 'Tk', '--args', '--encoding=x', '-extra', '-noshell'],
  ...['+RTS', '-s', '--DRT-gcopt=help', '@main', '*', '$HOME', 'two words', `it's "quoted"`, '', 'back\\slash'],
];

const server = useServer({ only: NAMES, env: { FUMEHOOD_WORKER_CPUS: '2' } });

function echoOf(args: string[], lines: string[]) {
  return [GREETING, ...args.map((arg) => `[${arg}]`), ...lines.map((line) => `<${line}>`), ''].join('\n');
}

it('lists each language with the version that the manual gives, and keeps no container warm for it', async () => {
  const { languages } = await server.client.json('/v1/languages');
  const documented = new Map(table('docs/languages.md', 'Extra language').map(([name, , version]) => [name, version]));
  expect(languages.map(({ name }) => name)).toEqual(NAMES);
  for (const { name, version } of languages) {
    const series = /\d+(?:\.\d+)*/.exec(documented.get(name) ?? '')?.[0];
    expect(`${version}.`.startsWith(`${series}.`), `${name} is ${version}`).toBe(true);
    expect(await server.service.metric(`fumehood_pool_target{template="${name}"}`)).toBe(0);
  }
});

describe.each(NAMES)('%s', (language) => {
  const programs = PROGRAMS[language];
  const isCompiled = language in COMPILED;
  const run = (code: string, more = {}) => server.client.run({ language, code, ...more });

  it.concurrent('gets its arguments unchanged', async ({ expect }) => {
    // A runtime may stop reading options at "--" or at a plain word, so each argument also gets a turn at being first.
    const lists = [ARGUMENTS, ...ARGUMENTS.map((first) => [first, 'next'])];
    const execution = await run(programs.echoes, { cases: lists.map((args) => ({ args })) });
    expect(
      execution.cases.map(({ stdout, stderr }) => stdout + stderr),
      allOutputOf(execution),
    ).toEqual(lists.map((args) => echoOf(args, [])));
    expect(execution, allOutputOf(execution)).toMatchObject({
      status: 'succeeded',
      hints: [],
      compile: isCompiled ? { exitCode: 0, output: '' } : null,
    });
  });

  it.concurrent('reads stdin', async ({ expect }) => {
    const lines = ['1 2', '', "it's", 'last'];
    const execution = await run(programs.echoes, { stdin: `${lines.join('\n')}\n` });
    expect(execution, allOutputOf(execution)).toMatchObject({ status: 'succeeded', stdout: echoOf([], lines) });
  });

  it.concurrent('keeps non-ASCII text in its source, arguments, stdin and stdout', async ({ expect }) => {
    const execution = await run(programs.echoes, { args: ['ñandú 日本 🎉'], stdin: 'Ελλάδα 한국 🚀\n' });
    expect(execution, allOutputOf(execution)).toMatchObject({
      status: 'succeeded',
      stdout: echoOf(['ñandú 日本 🎉'], ['Ελλάδα 한국 🚀']),
    });
  });

  it.concurrent('reports a compile error in the words of the toolchain', async ({ expect }) => {
    const [code, message] = programs.malformed;
    const execution = await run(code);
    expect(execution).toMatchObject({ status: isCompiled ? 'compile_error' : 'failed', hints: [] });
    expect(isCompiled ? execution.compile.output : execution.stderr).toMatch(message);
  });

  it.concurrent('reports a runtime error, and keeps the output', async ({ expect }) => {
    const [code, message] = programs.crashes;
    const execution = await run(code);
    expect(execution, allOutputOf(execution)).toMatchObject({ status: 'failed', stdout: 'before\n', hints: [] });
    expect(execution.exitCode).not.toBe(0);
    expect(execution.stderr).toMatch(message);
  });

  it.concurrent('is stopped in time, and keeps the output', async ({ expect }) => {
    const execution = await run(programs.loops, { limits: { timeoutMs: timeToStart(server.service, 3000) } });
    expect(execution, allOutputOf(execution)).toMatchObject({ status: 'timed_out', stdout: 'before\n' });
  });

  it.concurrent('says that it ran out of memory', async ({ expect }) => {
    const execution = await run(programs.hoards, { limits: { timeoutMs: 60_000 } });
    expect(hintCodes(execution), allOutputOf(execution)).toEqual(['memory_limit']);
  });

  for (const [style, program] of Object.entries(programs.asWritten)) {
    it.concurrent(`runs code with ${style}`, async ({ expect }) => {
      const { code, files } = typeof program === 'string' ? { code: program, files: {} } : program;
      const execution = await run(code, { files: filesOf(files) });
      expect(execution, allOutputOf(execution)).toMatchObject({ status: 'succeeded', stdout: '42\n' });
    });
  }

  const { lacks, recurses, stack } = programs;
  if (lacks) {
    it.concurrent('names a missing package', async ({ expect }) => {
      const execution = await run(lacks[0]);
      expect(execution.hints, allOutputOf(execution)).toEqual([
        { code: 'missing_package', message: expect.stringContaining(`"${lacks[1]}" is not in the template`) },
      ]);
    });
  }

  if (recurses && stack !== 'fixed') {
    it.concurrent('recurses a million calls deep', async ({ expect }) => {
      const execution = await run(recurses, { stdin: '1000000\n' });
      expect(execution, allOutputOf(execution).slice(0, 500)).toMatchObject({
        status: 'succeeded',
        stdout: '1000000\n',
      });
    });
  }

  if (recurses && stack !== 'heap') {
    it.concurrent('says that an endless recursion overran its stack', async ({ expect }) => {
      const execution = await run(recurses, { stdin: '2000000000\n', limits: { timeoutMs: 60_000 } });
      expect(execution.status).toBe('failed');
      expect(hintCodes(execution), allOutputOf(execution).slice(0, 500)).toContain('stack_overflow');
    });
  }

  if (recurses && stack === 'heap') {
    it.concurrent('runs out of memory in an endless recursion', async ({ expect }) => {
      const execution = await run(recurses, { stdin: '2000000000\n', limits: { timeoutMs: 60_000 } });
      expect(execution.status, allOutputOf(execution).slice(0, 500)).toBe('out_of_memory');
    });
  }

  if (recurses && stack === 'limited') {
    it.concurrent('has only the stack that the request gives it', async ({ expect }) => {
      const execution = await run(recurses, { stdin: '1000000\n', limits: { stackMb: 4 } });
      expect(hintCodes(execution), allOutputOf(execution).slice(0, 500)).toContain('stack_overflow');
    });
  }
});

it('runs SQL on a database that the request sends as db.sqlite', async () => {
  const made = await server.client.run({
    language: 'sql',
    code: "CREATE TABLE t AS SELECT 42 AS n;\nVACUUM INTO 'made.sqlite';",
    artifacts: ['made.sqlite'],
  });
  const files = [{ path: 'db.sqlite', content: made.artifacts[0].content, encoding: 'base64' }];
  expect((await server.client.run({ language: 'sql', code: 'SELECT n FROM t;', files })).stdout).toBe('42\n');
});

it.each([
  ['kotlin', 'class Main'],
  ['scala', 'object Main'],
  ['erlang', '-module(main).'],
])('says that a program in %s has no main function', async (language, code) => {
  expect(await server.client.run({ language, code })).toMatchObject({
    status: 'compile_error',
    compile: { output: expect.stringContaining('the program needs a') },
  });
});
