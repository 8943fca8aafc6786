import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { all, hintCodes, textOf } from '../../support/client.js';
import { useServer } from '../../support/deployment.js';

const server = useServer();

describe('output', () => {
  it('keeps a character whose bytes come 50 ms apart, in the result and in the stream', async () => {
    const { id, stdout } = await server.client.python(
      'import os, time\nfor byte in "€".encode(): os.write(1, bytes([byte])); time.sleep(0.05)',
    );
    expect(stdout).toBe('€');
    expect(textOf(await all(server.client.events(id)))).toBe('€');
  });

  it('keeps 100,000 such characters, written a byte at a time', async () => {
    const code = 'import os\nfor byte in "€".encode() * 100_000: os.write(1, bytes([byte]))';
    const { id, stdout } = await server.client.python(code, { limits: { outputBytes: 300_000, timeoutMs: 120_000 } });
    expect(stdout === '€'.repeat(100_000)).toBe(true);
    expect(textOf(await all(server.client.events(id))) === stdout).toBe(true);
  });

  it('gives invalid bytes as U+FFFD, or exactly in base64', async () => {
    const code = "printf '\\xff\\xfe\\x00'; printf '\\xff' >&2";
    expect(await server.client.bash(code)).toMatchObject({
      stdout: '\uFFFD\uFFFD\0',
      stdoutBytes: 3,
      stderr: '\uFFFD',
    });
    expect(await server.client.bash(code, { outputEncoding: 'base64' })).toMatchObject({
      stdout: '//4A',
      stderr: '/w==',
      outputEncoding: 'base64',
    });
  });

  it.each([
    [99, false],
    [100, false],
    [101, true],
  ])('flags %i bytes against a cap of 100: %s', async (length, truncated) => {
    const execution = await server.client.python(
      `import sys\nfor each in sys.stdout, sys.stderr: each.write("x" * ${length})`,
      { limits: { outputBytes: 100 } },
    );
    const kept = truncated ? `${'x'.repeat(50)}\n[… 1 byte omitted …]\n${'x'.repeat(50)}` : 'x'.repeat(length);
    expect(execution).toMatchObject({
      stdout: kept,
      stdoutBytes: length,
      stdoutTruncated: truncated,
      stderr: kept,
      stderrBytes: length,
      stderrTruncated: truncated,
    });
    expect(hintCodes(execution)).toEqual(truncated ? ['output_truncated'] : []);
  });

  it('breaks no emoji at either cut', async () => {
    const { stdout } = await server.client.python('print("😀" * 1000, end="")', { limits: { outputBytes: 22 } });
    expect(stdout).toBe('😀😀\n[… 3984 bytes omitted …]\n😀😀');
  });

  it('ends in END after 500 KB, with many at once', async () => {
    const programs = [
      { language: 'python', code: 'import os, sys\nsys.stdout.write("x" * 500_000 + "END")\nos._exit(0)' },
      { language: 'javascript', code: 'process.stdout.write("x".repeat(500_000) + "END"); process.exit(0)' },
      { language: 'bash', code: 'head -c 500000 /dev/zero | tr "\\0" x; printf END' },
    ];
    const requests = [1000, 65_536, 400_000, 600_000].flatMap((outputBytes) =>
      [...programs, ...programs].map((each) => ({ ...each, limits: { outputBytes } })),
    );
    for (const { stdout, stdoutBytes, status } of await Promise.all(
      requests.map((request) => server.client.run(request)),
    )) {
      expect([status, stdoutBytes, stdout?.slice(-4)]).toEqual(['succeeded', 500_003, 'xEND']);
    }
  });

  it('takes a million one-byte writes, in few events', async () => {
    const code = 'import os\nfor n in range(1_000_000): os.write(1 + n % 2, b"x")';
    const execution = await server.client.python(code, { limits: { outputBytes: 4 << 20, timeoutMs: 150_000 } });
    expect(execution).toMatchObject({
      status: 'succeeded',
      stdoutBytes: 500_000,
      stderrBytes: 500_000,
      stdoutTruncated: false,
    });
    // Each batch has an event or two for each stream, and there are at most 40 batches in a second.
    expect((await all(server.client.events(execution.id))).length).toBeLessThan(
      20 + (execution.timing?.totalMs ?? 0) / 6,
    );
  });

  it('counts a flood of 1 GB without carrying it', async () => {
    const execution = await server.client.bash('yes | head -c 1000000000; printf END', {
      limits: { timeoutMs: 150_000, outputBytes: 10 },
    });
    expect(execution).toMatchObject({
      status: 'succeeded',
      stdoutBytes: 1_000_000_003,
      stdout: 'y\ny\ny\n[… 999999993 bytes omitted …]\ny\nEND',
    });
  });

  it.each([
    ['python', 'print("kept")\nwhile True: pass'],
    ['javascript', 'console.log("kept"); for (;;);'],
    ['bash', 'echo kept; while :; do :; done'],
  ])('keeps an unflushed line when %s runs out of time', async (language, code) => {
    // Under emulation, Node takes several seconds to start.
    const timeoutMs = server.service.profile.vm ? 20_000 : 2500;
    const execution = await server.client.run({ language, code, limits: { timeoutMs } });
    expect(execution).toMatchObject({
      status: 'timed_out',
      timedOut: true,
      oomKilled: false,
      exitCode: null,
      signal: 'SIGKILL',
      stdout: 'kept\n',
    });
    expect(hintCodes(execution)).toEqual(['time_limit']);
  });
});

describe('stdin', () => {
  it('is exactly what was sent, every time', async () => {
    const results = await Promise.all(Array.from({ length: 30 }, () => server.client.bash('cat', { stdin: 'hello' })));
    expect(results.map(({ stdout }) => stdout)).toEqual(Array(30).fill('hello'));
  });

  it('may go unread', async () => {
    expect(await server.client.bash('exit 0', { stdin: 'x'.repeat(1 << 20) })).toMatchObject({
      status: 'succeeded',
      hints: [],
    });
    expect((await server.client.bash('echo still here')).stdout).toBe('still here\n');
  });

  it('carries 900 KB there and back', async () => {
    const stdin = `\uFEFF${'é\r\n\0😀'.repeat(100_000)}`;
    expect((await server.client.bash('cat', { stdin, limits: { outputBytes: 1 << 20 } })).stdout === stdin).toBe(true);
  });

  it('carries any bytes as base64', async () => {
    const stdin = randomBytes(900_000).toString('base64');
    const { stdout } = await server.client.bash('cat', {
      stdin,
      stdinEncoding: 'base64',
      outputEncoding: 'base64',
      limits: { outputBytes: 1 << 20 },
    });
    expect(stdout === stdin).toBe(true);
  });

  it('ends at once when there is none', async () => {
    expect((await server.client.bash('wc -c; wc -c </dev/stdin')).stdout).toBe('0\n0\n');
  });
});

describe('size', () => {
  it('runs 300 KB of source', async () => {
    expect((await server.client.python(`n = 0\n${'n += 1 # padding....\n'.repeat(15_000)}print(n)`)).stdout).toBe(
      '15000\n',
    );
  });

  it('refuses a 200 KB argument or variable, and takes the longest that Linux does', async () => {
    const value = 'x'.repeat(200_000);
    expect((await server.client.refusal({ language: 'bash', code: '', args: ['a', value] })).detail).toMatch(
      /^args\[1\]: is over 131071 bytes.*stdin or files/,
    );
    expect((await server.client.refusal({ language: 'bash', code: '', env: { BIG: value } })).detail).toMatch(
      /^env\.BIG: is over/,
    );
    expect(
      (await server.client.refusal({ language: 'bash', code: '', env: { V: value.slice(0, 131_070) } })).detail,
    ).toMatch(/^env\.V: is, with its name, over/);
    const longest = { args: [value.slice(0, 131_071)], env: { V: value.slice(0, 131_069) } };
    expect(
      (await server.client.python('import os, sys; print(len(sys.argv[1]), len(os.environ["V"]))', longest)).stdout,
    ).toBe('131071 131069\n');
  });
});
