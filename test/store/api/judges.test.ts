// The published clients are in the agents suite. These are the parts of the two protocols that those never use.
import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { unpackAdditionalFiles } from '../../../src/api/compat/judge0/additional-files.js';
import { HELLO, startRig } from '../rig.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');
const BASH = { source_code: 'echo', language_id: 46 };

async function startJudge0(config?: string) {
  const rig = await startRig({ config });
  const call = async (path: string, body?: object, method = body ? 'POST' : 'GET') => {
    const headers = { 'x-auth-token': rig.client.key };
    const response = await fetch(`${rig.api.url}/compat/judge0${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    return [response.status, await response.json()];
  };
  return { ...rig, call };
}

describe('Judge0', () => {
  it('takes numbers as text and nulls, waits if asked, and gives plain text by default', async () => {
    const { call, worker } = await startJudge0();
    const body = { source_code: 'cat', language_id: '46', stdin: 'é', cpu_time_limit: '0.5', memory_limit: '128000' };
    const waiting = call('/submissions?wait=True', {
      ...body,
      callback_url: null,
      compiler_options: '',
      enable_network: 'false',
      own: 1,
    });
    const { attempt, finish } = await worker.start();
    expect(JSON.parse(await worker.attempts.readInput(attempt))).toMatchObject({
      stdin: 'é',
      limits: { cpuMs: 500, memoryMb: 125 },
    });
    await finish({ stdout: base64('é') });
    const [status, submission] = await waiting;
    expect([status, submission]).toEqual([
      201,
      {
        token: expect.stringMatching(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/),
        status: { id: 3, description: 'Accepted' },
        stdout: 'é',
        ...Object.fromEntries(['stderr', 'compile_output', 'message', 'time', 'memory'].map((name) => [name, null])),
      },
    ]);

    const path = `/submissions/${submission.token}`;
    expect(await call(`${path}?fields=stdout,language_id&base64_encoded=true`)).toEqual([
      200,
      { stdout: base64('é'), language_id: 46 },
    ]);
    expect(await call(`${path}?fields=source_code`)).toEqual([400, { error: expect.stringContaining('is not kept') }]);
    expect((await call(path, undefined, 'DELETE'))[0]).toBe(200);
    expect((await call(path))[0]).toBe(404);
  });

  it('says so when the output is no text, and still gives the token', async () => {
    const { call, worker } = await startJudge0();
    const waiting = call('/submissions?wait=true', BASH);
    await (await worker.start()).finish({ stdout: '/w==' });
    const [status, { token, error }] = await waiting;
    expect([status, error]).toEqual([201, expect.stringContaining('base64_encoded=true')]);
    expect(await call(`/submissions/${token}`)).toEqual([400, { error }]);
  });

  it('answers for each submission of a batch, and takes none of one that the queue has no room for', async () => {
    const { call, client } = await startJudge0('quotas: { eachKey: { queuedExecutions: 3 } }');
    const submissions = [
      BASH,
      { ...BASH, language_id: 77 },
      {},
      { ...BASH, command_line_arguments: 'a; b' },
      { ...BASH, max_file_size: 1 },
    ];
    const [status, outcomes] = await call('/submissions/batch', { submissions });
    expect([status, outcomes.map(Object.keys)]).toEqual([
      201,
      [['token'], ['language_id'], ['source_code'], ['command_line_arguments'], ['max_file_size']],
    ]);
    expect((await call('/submissions/batch', { submissions: [{}] }))[0]).toBe(422);
    expect((await call('/submissions/batch', { submissions: Array(21).fill(BASH) }))[0]).toBe(400);
    expect(await call('/submissions/batch', { submissions: Array(3).fill(BASH) })).toEqual([
      503,
      { error: expect.stringContaining('queuedExecutions') },
    ]);
    expect((await client.json('/v1/executions')).executions).toHaveLength(1);

    const notASubmission = (await client.submit(HELLO)).id.replace(/^ex_(.{8})(.{4})/, '$1-$2-4000-8000-');
    expect(await call(`/submissions/batch?fields=status_id&tokens=x,${outcomes[0].token},${notASubmission}`)).toEqual([
      200,
      { submissions: [null, { status_id: 1 }, null] },
    ]);
  });

  it("takes the key in each of its places, lowers its own defaults to the key's maximums, and shows no other key a submission", async () => {
    const { api, client, call, newKey } = await startJudge0(
      'keys: { default: { limits: { cpuMs: 100, outputBytes: 2048 } } }',
    );
    const [, { token }] = await call('/submissions', BASH);
    const statusWith = async (query: string, headers = {}) =>
      (await fetch(`${api.url}/compat/judge0/submissions/${token}?${query}`, { headers })).status;
    expect(await statusWith(`X-Auth-Token=${client.key}`)).toBe(200);
    expect(await statusWith('', { 'x-rapidapi-key': client.key })).toBe(200);
    expect(await statusWith('', { authorization: `Basic ${base64(`any:${client.key}`)}` })).toBe(200);
    expect(await statusWith('')).toBe(401);
    expect(await statusWith('', { 'x-auth-token': (await newKey('other')).key })).toBe(404);
    expect(await call(`/submissions/${token}?fields=cpu_time_limit,max_file_size`)).toEqual([
      200,
      { cpu_time_limit: '0.100', max_file_size: 2 },
    ]);
  });

  it.each([
    ["z.writestr('a', bytes(11 << 20))", 'over 10240 KB'],
    ["z.writestr('a', bytes(11 << 20)); z.filelist[0].file_size = 1", 'too many bytes'],
    ["z.writestr('../a', '')", 'invalid relative path'],
    ["[z.writestr(str(n), '') for n in range(1001)]", 'over 1000 entries'],
    ["i = zipfile.ZipInfo('a'); i.external_attr = 0o120777 << 16; z.writestr(i, '/etc')", 'symbolic link'],
  ])('refuses the archive of: %s', async (step, reason) => {
    const script = `import io, sys, zipfile\nb = io.BytesIO()\nwith zipfile.ZipFile(b, 'w', 8) as z: ${step}\nsys.stdout.buffer.write(b.getvalue())`;
    await expect(unpackAdditionalFiles(execFileSync('python3', ['-c', script]))).rejects.toThrow(reason);
  });
});

describe('SandboxFusion', () => {
  const REQUEST = { ...HELLO, compile_timeout: 0.001, run_timeout: 0.001 };
  const post = ({ client }: Awaited<ReturnType<typeof startRig>>, body: object) =>
    client.fetch('/compat/sandboxfusion/run_code', { method: 'POST', body: JSON.stringify(body) });

  it("serves each request that is over the key's concurrency, when there is room", async () => {
    const rig = await startRig({ config: 'keys: { default: { concurrency: 1 } }' });
    const blocker = await rig.client.submit(HELLO);
    const replies = Array.from({ length: 5 }, () => post(rig, HELLO));
    await rig.client.cancel(blocker.id);
    for (const _reply of replies) await rig.worker.run('out');
    for (const reply of replies)
      expect(await (await reply).json()).toMatchObject({ status: 'Success', run_result: { stdout: 'out' } });
  });

  it("answers 504 before verl gives up, drops the execution, and does the same at the key's rate limit", async () => {
    const rig = await startRig({ config: 'quotas: { eachKey: { requestsPerSecond: 0.001, requestBurst: 5 } }' });
    const client = await rig.newKey('trainer');
    expect((await post({ ...rig, client }, { ...REQUEST, memory_limit_MB: null })).status).toBe(504);
    expect(await rig.worker.tryToStart()).toBeUndefined();
    for (let call = 0; call < 4; call++) await client.fetch('/v1/executions');
    const limited = await post({ ...rig, client }, REQUEST);
    expect([limited.status, await limited.json()]).toEqual([
      504,
      { detail: expect.stringContaining('requests a second') },
    ]);
  });
});
