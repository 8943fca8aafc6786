import { describe, expect, it } from 'vitest';
import { executionOf } from '../../support/client.js';
import { builtImages, useServer } from '../../support/deployment.js';
import { engine } from '../../support/engines.js';

const server = useServer();

describe('a run', () => {
  it.each([
    ['python', 'print(sum(range(101)))'],
    ['javascript', 'console.log([...Array(101).keys()].reduce((a, b) => a + b))'],
    ['bash', 'echo $(( 100 * 101 / 2 ))'],
  ])('gives 5050 in %s', async (language, code) => {
    expect(await server.client.run({ language, code })).toMatchObject({
      status: 'succeeded',
      language,
      exitCode: 0,
      signal: null,
      timedOut: false,
      oomKilled: false,
      stdout: '5050\n',
      stdoutBytes: 5,
      stdoutTruncated: false,
      stderr: '',
      attempts: 1,
      hints: [],
      error: null,
    });
  });

  it('says what ran it, under which limits, and hands the metadata back', async () => {
    const metadata = { trace: 'abc', 名前: '✓' };
    const execution = await server.client.python('pass', { metadata, limits: { timeoutMs: 7000, memoryMb: 100 } });
    expect(execution.metadata).toEqual(metadata);
    expect(execution.isolation).toMatchObject({
      engine: engine.name,
      image: builtImages().templates.python.digest,
      egress: [],
    });
    expect(execution.limits).toEqual({
      timeoutMs: 7000,
      totalTimeoutMs: 120_000,
      memoryMb: 100,
      stackMb: 128,
      cpus: 1,
      pids: 64,
      diskMb: 49,
      artifactBytes: 10_485_760,
      outputBytes: 65_536,
    });
    expect(Date.parse(execution.expiresAt ?? '') - Date.parse(execution.finishedAt ?? '')).toBe(3_600_000);
  });

  it('passes arguments and variables as text, through no shell', async () => {
    const args = ['', 'two words', '$(id)', '"; exit 1', '-c', '日本語\n'];
    const env = { PLAIN: 'a=b', EMPTY: '', ODD: '$HOME `id`\n', 'lower.case': 'x' };
    const code = `import json, os, sys\nprint(json.dumps([sys.argv[1:], {n: os.environ[n] for n in ${JSON.stringify(Object.keys(env))}}]))`;
    expect(JSON.parse((await server.client.python(code, { args, env })).stdout ?? '')).toEqual([args, env]);
  });

  it('still finds the interpreter when the request sets PATH', async () => {
    expect((await server.client.bash('echo $PATH', { env: { PATH: '/nowhere' } })).stdout).toBe('/nowhere\n');
  });

  it('works in /tmp/work, with HOME at /tmp', async () => {
    expect((await server.client.bash('pwd -P; echo $HOME; id -un')).stdout).toBe('/tmp/work\n/tmp\nuser\n');
  });

  it('reports a failure as a 200, with the exit code and the traceback', async () => {
    const execution = await server.client.python('print("before")\n1 / 0');
    expect(execution).toMatchObject({ status: 'failed', exitCode: 1, signal: null, stdout: 'before\n', hints: [] });
    expect(execution.stderr).toMatch(/main\.py", line 2.*ZeroDivisionError/s);
  });

  it('reports a signal by name', async () => {
    expect(await server.client.python('import ctypes; ctypes.string_at(0)')).toMatchObject({
      status: 'failed',
      exitCode: null,
      signal: 'SIGSEGV',
    });
  });

  it('measures wall time, CPU time and memory apart', async () => {
    const code = 'import time\ndata = b"x" * (80 << 20)\nwhile time.process_time() < 0.3: pass\ntime.sleep(0.5)';
    const { timing, peakMemoryBytes } = await server.client.python(code);
    expect(timing?.cpuMs).toBeGreaterThan(250);
    expect(timing?.runMs).toBeGreaterThan((timing?.cpuMs ?? 0) + 450);
    expect(timing?.totalMs).toBeGreaterThanOrEqual(Math.floor(timing?.runMs ?? 0));
    expect(peakMemoryBytes).toBeGreaterThan(80 << 20);
    expect(peakMemoryBytes).toBeLessThan(110 << 20);
  });

  it.each([
    ['python', 16, 'print(1)'],
    ['bash', 16, 'echo 1'],
  ])('runs %s under the smallest limits', async (language, memoryMb, code) => {
    const limits = { memoryMb, cpus: 0.1, pids: 8, diskMb: 1, outputBytes: 2 };
    expect(await server.client.run({ language, code, limits })).toMatchObject({ status: 'succeeded', stdout: '1\n' });
  });
});

describe('without waiting', () => {
  it('answers 202 with a location, and null for the whole outcome', async () => {
    const response = await server.client.post({ language: 'bash', code: 'echo later' }, { prefer: 'respond-async' });
    const queued = await executionOf(response, 202);
    expect(response.headers.get('location')).toBe(`/v1/executions/${queued.id}`);
    expect(queued).toMatchObject({
      status: 'queued',
      exitCode: null,
      stdout: null,
      timedOut: null,
      timing: null,
      hints: null,
      finishedAt: null,
      attempts: 0,
    });
    expect(await server.client.ended(queued.id)).toMatchObject({
      status: 'succeeded',
      stdout: 'later\n',
      createdAt: queued.createdAt,
    });
  });

  it('waits as long as Prefer: wait allows', async () => {
    const slow = await executionOf(
      await server.client.post(
        { language: 'bash', code: 'sleep 300', limits: { timeoutMs: 300_000 } },
        { prefer: 'wait=1' },
      ),
      202,
    );
    expect((await server.client.get(slow.id, 100)).finishedAt).toBeNull();
    await server.client.cancel(slow.id);
    expect(
      (await server.client.run({ language: 'bash', code: 'echo quick' }, { prefer: 'respond-async, wait=120' })).stdout,
    ).toBe('quick\n');
  });
});

describe('the catalog', () => {
  it('lists the languages that can run, with the versions that really do', async () => {
    const { languages } = await server.client.json('/v1/languages');
    const python = languages.find(({ name }) => name === 'python');
    expect(languages.map(({ name }) => name)).toEqual(expect.arrayContaining(['python', 'javascript', 'bash']));
    expect(python).toMatchObject({
      image: builtImages().templates.python.digest,
      defaultLimits: { memoryMb: 256 },
      maxLimits: { memoryMb: 4096 },
    });
    expect((await server.client.python('import platform; print(platform.python_version())')).stdout).toBe(
      `${python.version}\n`,
    );
  });

  it('lists only the templates that are installed', async () => {
    const { templates } = await server.client.json('/v1/templates');
    expect(templates.map(({ name }) => name).sort()).toEqual(['bash', 'node', 'python']);
  });
});
