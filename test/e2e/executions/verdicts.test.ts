import { describe, expect, it } from 'vitest';
import type { Execution } from '../../../src/core/contract/execution.js';
import { hintCodes } from '../../support/client.js';
import { deploy, NO_POOL, useServer } from '../../support/deployment.js';

const server = useServer();
const statuses = ({ cases }: Execution) => cases?.map(({ status }) => status);
const BURN = `
import os, signal, time
def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
`;

describe('limits.cpuMs', () => {
  it('stops a program that computes, and not one that sleeps for longer', async () => {
    const execution = await server.client.python(`${BURN}\nexec(input())`, {
      cases: ['burn(1000)', 'time.sleep(3)', 'burn(0.05)'].map((stdin) => ({ stdin })),
      limits: { cpuMs: 2000, timeoutMs: 100_000 },
    });
    expect(statuses(execution)).toEqual(['timed_out', 'succeeded', 'succeeded']);
    expect(execution).toMatchObject({ timedOut: true, signal: 'SIGKILL', limits: { cpuMs: 2000 } });
    expect(hintCodes(execution)).toEqual(['cpu_time_limit']);
  });

  it.each([
    ['that are waited for', '', 'os.wait()'],
    ['that have detached', '', 'time.sleep(0.2)'],
    ['that nobody can wait for', 'signal.signal(signal.SIGCHLD, signal.SIG_IGN)', 'time.sleep(0.2)'],
  ])('counts children %s', async (_kind, setUp, afterFork) => {
    const code = `${BURN}\n${setUp}
while True:
    if os.fork() == 0:
        os.setsid()
        burn(0.1)
        os._exit(0)
    ${afterFork}`;
    const execution = await server.client.python(code, { limits: { cpuMs: 700, timeoutMs: 100_000 } });
    expect([execution.status, hintCodes(execution)]).toEqual(['timed_out', ['cpu_time_limit']]);
  });

  it('fails a program that passed the limit, however soon it ended', async () => {
    const cases = Array(20).fill({ expectedStdout: '' });
    const execution = await server.client.python('pass', { cases, limits: { cpuMs: 1 } });
    expect(statuses(execution)).toEqual(Array(20).fill('timed_out'));
  });

  it('does not charge a program a write for each line', async () => {
    const code = 'import sys; print(sys.stdout.write_through)';
    const outputs = [await server.client.python(code, { limits: { cpuMs: 5000 } }), await server.client.python(code)];
    expect(outputs.map(({ stdout }) => stdout)).toEqual(['False\n', 'True\n']);
  });

  it('gives Python the same hash seed each time', async () => {
    const request = { cases: [{}, {}], limits: { cpuMs: 5000 } };
    const { cases } = await server.client.python('print(hash("a"))', request);
    expect(cases[0].stdout).toMatch(/^-?\d+\n$/);
    expect(cases[1].stdout).toBe(cases[0].stdout);
  });

  it('leaves a sleeper to the wall time', async () => {
    const execution = await server.client.bash('sleep 100', { limits: { cpuMs: 5000, timeoutMs: 1000 } });
    expect(execution).toMatchObject({ status: 'timed_out', hints: [{ code: 'time_limit' }] });
  });
});

describe("an operator's maximum for CPU time", () => {
  const capped = useServer({ config: `${NO_POOL}\nlimits: { max: { cpuMs: 60000 } }` });

  it('does not make a program buffer its output', async () => {
    expect(await capped.client.python('import sys; print(sys.stdout.write_through)')).toMatchObject({
      stdout: 'True\n',
      limits: { cpuMs: 60_000, timeoutMs: 10_000 },
    });
  });
});

it('says that a program was starved, when others have had its core', async () => {
  const code = 'import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\nprint()\nwhile True: pass';
  const rivals = await Promise.all(
    [1, 2].map(() => server.client.begin({ language: 'python', code, limits: { timeoutMs: 100_000 } })),
  );
  const execution = await server.client.python(code, { limits: { timeoutMs: 2000 } });
  await Promise.all(rivals.map((id) => server.client.cancel(id)));
  expect([execution.status, execution.hints?.map((hint) => hint.code)]).toEqual([
    'timed_out',
    ['time_limit', 'starved'],
  ]);
});

describe('limits.stackMb', () => {
  const search = `
const seen = new Uint8Array(1e6 + 1);
function visit(node) {
  seen[node] = 1;
  return node < 1e6 && !seen[node + 1] ? 1 + visit(node + 1) : 0;
}
console.log(visit(0));`;
  const limits = { timeoutMs: 100_000 };

  it('holds a million calls by default, and overflows when it is small', async () => {
    expect(await server.client.run({ language: 'js', code: search, limits })).toMatchObject({ stdout: '1000000\n' });
    const small = await server.client.run({ language: 'js', code: search, limits: { ...limits, stackMb: 2 } });
    expect([small.status, hintCodes(small)]).toEqual(['failed', ['stack_overflow']]);
  });

  it.each([
    ['javascript', 'const f = () => f() + 1; f()', {}],
    ['javascript', 'const f = () => f() + 1; f()', { memoryMb: 128 }],
    ['python', 'def f(): f()\nf()', {}],
    ['bash', 'f() { f; }; f', { stackMb: 4 }],
  ])('explains endless recursion in %s: %s %o', async (language, code, own) => {
    const execution = await server.client.run({ language, code, limits: { ...limits, ...own } });
    expect([execution.status, hintCodes(execution)]).toEqual(['failed', ['stack_overflow']]);
  });

  it("leaves Node's options fit to pass to a worker thread", async () => {
    const code = 'new (require("worker_threads").Worker)("console.log(1)", { eval: true, execArgv: process.execArgv })';
    expect(await server.client.run({ language: 'js', code })).toMatchObject({ status: 'succeeded', stdout: '1\n' });
  });

  it('does not blame the stack for another crash', async () => {
    const execution = await server.client.python('import ctypes; ctypes.string_at(0)');
    expect(execution).toMatchObject({ signal: 'SIGSEGV', hints: [] });
  });

  it('is what the program sees, and it may raise it', async () => {
    const code = `
import resource as r
print(r.getrlimit(r.RLIMIT_STACK)[0] >> 20)
r.setrlimit(r.RLIMIT_STACK, (r.RLIM_INFINITY, r.RLIM_INFINITY))`;
    for (const [own, stackMb] of [
      [{}, 128],
      [{ stackMb: 3 }, 3],
      [{ memoryMb: 100 }, 128],
    ] as const) {
      const execution = await server.client.python(code, { limits: own });
      expect(execution).toMatchObject({ status: 'succeeded', stdout: `${stackMb}\n`, limits: { stackMb } });
    }
  });
});

it('compares as it is told to, and hands back the names of cases', async () => {
  const cases = [
    { name: 'spaces', stdin: '1.0  2\n', expectedStdout: '1.0\n2' },
    { name: 'close', stdin: '1.0001\n', expectedStdout: '1' },
    { stdin: 'a\r\n', expectedStdout: 'a\n' },
  ];
  const passed = async (compare?: object) =>
    (await server.client.bash('cat', { cases, compare })).cases?.map((each) => each.passed);
  expect(await passed()).toEqual([false, false, true]);
  expect(await passed({ mode: 'exact' })).toEqual([false, false, false]);
  expect(await passed({ mode: 'tokens' })).toEqual([true, false, true]);
  expect(await passed({ floatTolerance: 0.001 })).toEqual([true, true, true]);
  const stopped = await server.client.bash('cat', { cases, stopOnFailure: true });
  expect(stopped.cases?.map(({ name }) => name)).toEqual(['spaces', 'close', undefined]);
  expect(stopped).not.toHaveProperty('name');
});

describe('a checker', () => {
  const sameAsExpected = { language: 'bash', code: 'cmp "$2" "$3"' };

  it('gets the input, the output and the expected output, only for a case that exited well', async () => {
    const execution = await server.client.bash('read n; echo "é$n"; exit $((n == 3))', {
      cases: [{ stdin: '1', expectedStdout: 'x' }, { stdin: '2' }, { stdin: '3' }],
      checker: {
        language: 'python',
        code: 'import sys\ntexts = [open(p).read() for p in sys.argv[1:]]\nprint(texts)\nsys.exit(texts[0] != "1")',
      },
    });
    expect(execution.cases?.map(({ status, passed, checkerOutput }) => [status, passed, checkerOutput])).toEqual([
      ['succeeded', true, "['1', 'é1\\n', 'x']\n"],
      ['wrong_output', false, "['2', 'é2\\n', '']\n"],
      ['failed', false, undefined],
    ]);
  });

  it('can be in a language that is built', async () => {
    const checker = { language: 'ts', code: 'const code: number = process.argv.length - 5; process.exit(code)' };
    expect(await server.client.bash('true', { cases: [{}], checker })).toMatchObject({ status: 'succeeded' });
  });

  it("is out of the program's reach, and so is the expected output", async () => {
    const secret = ['the', 'hidden', 'answer'].join('-');
    const code = `
import glob, os
needles = [b'hidden' + b'-answer', b'cm' + b'p "$2"']
paths = [os.path.join(folder, name) for top in ('/tmp', '/home', '/dev/shm') for folder, _, names in os.walk(top) for name in names]
paths += glob.glob('/proc/[0-9]*/cmdline') + glob.glob('/proc/[0-9]*/environ')
for path in paths:
    try:
        if any(needle in open(path, 'rb').read() for needle in needles): print(path)
    except OSError: pass
for name in ('expected.txt', 'output.txt'): open(name, 'w').close()
open('main.sh', 'w').write('exit 0')`;
    const cases = Array(2).fill({ expectedStdout: secret });
    const execution = await server.client.python(code, { cases, checker: sameAsExpected, env: { BASH_ENV: '/x' } });
    expect(execution.cases?.map(({ status, stdout }) => [status, stdout])).toEqual(Array(2).fill(['wrong_output', '']));
  });

  it('sees the whole output of a late case, of which little is kept', async () => {
    const execution = await server.client.bash('head -c 3000000 /dev/zero | tr "\\0" a', {
      cases: Array(4).fill({}),
      checker: { language: 'bash', code: 'test "$(wc -c <"$2")" = 3000000' },
      limits: { outputBytes: 4_000_000 },
    });
    expect(statuses(execution)).toEqual(Array(4).fill('succeeded'));
    expect(execution.cases?.at(-1)).toMatchObject({ stdoutTruncated: true, stdoutBytes: 3_000_000 });
  });

  it('never passes output that is over the limit', async () => {
    const checker = { language: 'bash', code: 'true' };
    const execution = await server.client.bash('seq 100', { cases: [{}], checker, limits: { outputBytes: 16 } });
    expect(execution.status).toBe('wrong_output');
  });

  it.each([
    [{ language: 'ts', code: 'const = ;' }, 'could not be built'],
    [{ language: 'python', code: 'x = "a" * 2**30' }, 'MiB of memory'],
  ])('ends the execution in error if it gives no verdict: %o', async (checker, cause) => {
    expect(await server.client.bash('true', { cases: [{}], checker })).toMatchObject({
      status: 'error',
      error: { code: 'checker_failed', retryable: false, message: expect.stringContaining(cause) },
    });
  });

  it("is held to its key's maximum of CPU time", async () => {
    const { client } = await deploy({
      only: ['bash'],
      config: 'keys: { default: { limits: { cpuMs: 500 } } }',
    }).serve();
    const { error } = await client.bash('true', {
      cases: [{}],
      checker: { language: 'bash', code: 'while :; do :; done' },
    });
    expect(error).toMatchObject({ code: 'checker_failed', message: expect.stringContaining('500 ms of CPU time') });
  });

  it('is stopped by a cancel', async () => {
    const checker = { language: 'bash', code: 'sleep 100' };
    const id = await server.client.begin({ language: 'bash', code: 'echo', cases: [{}], checker });
    await server.client.cancel(id);
    expect((await server.client.ended(id)).status).toBe('cancelled');
  });
});
