// Ask rules for executions, with a test in the worker's place. test/e2e/policy/ask.test.ts has real containers.
import { describe, expect, it } from 'vitest';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import { SandboxApprovals } from '../../../src/core/store/sandbox-approvals.js';
import { postBatch } from '../../support/batches.js';
import { Client } from '../../support/client.js';
import { until } from '../../support/deployment.js';
import { ASYNC, connectForTest, HELLO } from '../rig.js';
import { refusalOf, replyOf, send, startAdminRig } from './admin-rig.js';

const CONFIG = `
keys:
  "*":
    running: 1
    commands: { ask: [git push], deny: [git push --force] }
    hosts: { allow: [pypi.org], ask: ["*"] }`;
const PUSH = { template: 'bash', command: ['git', 'push', 'origin'], env: { TOKEN: 'hunter2' } };

async function startAsking() {
  const rig = await startAdminRig({ config: CONFIG });
  const answer = (id: string, verb: string, body?: object, by = rig.admin) =>
    send(by, 'POST', `/v1/admin/approvals/${id}/${verb}`, body);
  const pending = async () => (await rig.admin.json('/v1/admin/approvals?status=pending')).approvals;
  return { ...rig, answer, pending };
}

describe('an execution under an ask rule', () => {
  it('gets no job and no slot until it is approved, outlives a restart, and then runs what was shown', async () => {
    const { client, admin, worker, deployment, api, redis } = await startAsking();
    const { id, approvalId, status } = await client.submit({ ...PUSH, files: [{ path: 'a', content: 'b' }] });
    expect(status).toBe('queued');
    const other = await client.submit(HELLO);
    expect(await worker.run('')).toBe(other.id);
    // An api gives a job to any older execution that it finds without one.
    await redis.hincrby(redisKeys.execution(id), 'createdAt', -60_000);
    await api.stop();
    const restarted = await deployment.start('api');
    const adminAgain = new Client(restarted.url, admin.key);
    const path = `/v1/admin/approvals/${approvalId}`;
    expect(await adminAgain.json(path)).toMatchObject({
      status: 'pending',
      keyName: 'default',
      executionId: id,
      rules: ['git push'],
      commands: [PUSH.command],
      env: PUSH.env,
      otherInputs: ['files'],
    });
    const shown = await adminAgain.json(`${path}/request`);
    expect(await worker.tryToStart()).toBeUndefined();

    expect(await replyOf(send(adminAgain, 'POST', `${path}/approve`))).toMatchObject({
      status: 'approved',
      answeredBy: 'boss',
    });
    const { attempt } = await worker.start();
    expect([attempt.id, attempt.isApproved, JSON.parse(attempt.input)]).toEqual([id, true, shown]);
    const entries = (await adminAgain.json('/v1/admin/audit?category=approval')).audit;
    expect(entries).toMatchObject([
      {
        action: 'approval.approve',
        actor: 'boss',
        keyName: 'default',
        subject: approvalId,
        detail: '["git","push","origin"]',
      },
      { action: 'approval.request', actor: 'default' },
    ]);
    expect(JSON.stringify([entries, await redis.hgetall(redisKeys.approval(approvalId))])).not.toContain('hunter2');
  });

  it('ends with the reason when it is denied, and a later approval changes nothing', async () => {
    const { client, answer, pending, worker } = await startAsking();
    const waiting = client.run(PUSH);
    const [{ id }] = await until('an approval', async () => (await pending()).length > 0 && pending());
    await replyOf(answer(id, 'deny', { reason: 'Not on a Friday' }));
    await replyOf(answer(id, 'deny'));
    expect(await waiting).toMatchObject({
      status: 'error',
      approvalId: id,
      error: { code: 'not_approved', retryable: false, message: expect.stringMatching(/denied it.*Not on a Friday/) },
    });
    expect((await refusalOf(answer(id, 'approve'), 409)).detail).toContain('already denied');
    expect(await worker.tryToStart()).toBeUndefined();
  });

  it('is denied if nobody answers in time, and is told so', async () => {
    const { client, answer } = await startAsking();
    const { error, approvalId } = await client.run({ ...PUSH, queueTimeoutMs: 1, askTimeoutMs: 1000 });
    expect(error).toMatchObject({ code: 'not_approved', message: expect.stringContaining('nobody answered in time') });
    expect((await refusalOf(answer(approvalId, 'approve'), 409)).detail).toContain('already expired');
  });

  it('takes only the first of two answers that come together', async () => {
    const { client, answer, worker } = await startAsking();
    const { id, approvalId } = await client.submit(PUSH);
    const [approving, denying] = await Promise.all([answer(approvalId, 'approve'), answer(approvalId, 'deny')]);
    expect([approving.status, denying.status].sort()).toEqual([200, 409]);
    expect((await worker.tryToStart())?.id).toBe(approving.ok ? id : undefined);
  });

  it('cannot be approved by its own key, though that is an admin', async () => {
    const { admin, answer, newKey, pending } = await startAsking();
    const { approvalId } = await admin.submit(PUSH);
    expect((await refusalOf(answer(approvalId, 'approve'), 403)).detail).toContain('its own request');
    expect(await pending()).toHaveLength(1);
    await replyOf(answer(approvalId, 'approve', undefined, await newKey('deputy', { admin: true })));
  });

  it('is withdrawn when it is cancelled or erased, or its key is revoked', async () => {
    const { client, admin, newKey, pending, redis } = await startAsking();
    await client.cancel((await client.submit(PUSH)).id);
    await send(client, 'DELETE', `/v1/executions/${(await client.submit(PUSH)).id}`);
    await (await newKey('ann')).submit(PUSH);
    expect((await client.json('/v1/approvals')).approvals).toMatchObject([
      { status: 'withdrawn' },
      { status: 'withdrawn' },
    ]);
    await send(admin, 'DELETE', '/v1/admin/keys/ann');
    expect(await pending()).toEqual([]);
    await expect.poll(() => redis.keys('*key_*')).toEqual([]);
    expect([await redis.hgetall(redisKeys.accounts), await redis.hkeys(redisKeys.usage)]).toEqual([
      {},
      expect.not.arrayContaining([expect.stringContaining('key_')]),
    ]);
  });

  it('asks for a host that the key is not simply allowed', async () => {
    const { client, pending } = await startAsking();
    expect((await client.submit({ ...HELLO, network: { allow: ['pypi.org'] } })).approvalId).toBeUndefined();
    await client.submit({ ...HELLO, network: { allow: ['pypi.org', 'example.com'] } });
    expect(await pending()).toMatchObject([
      { rules: ['*'], hosts: ['pypi.org', 'example.com'], otherInputs: ['code'] },
    ]);
  });

  it('is refused under a deny rule, in a batch, or when it is too long to show', async () => {
    const { client, pending, audit } = await startAsking();
    expect((await client.refusal({ ...PUSH, command: ['git', 'push', '--force'] }, 403)).detail).toContain('is denied');
    expect((await client.refusal({ ...PUSH, env: { A: 'x'.repeat(70_000) } }, 403)).detail).toContain(
      'too long to show',
    );
    const batch = await refusalOf(postBatch(client, { executions: [HELLO, PUSH] }), 403);
    expect(batch.detail).toMatch(/executions\[1\].*needs a person's approval.*by itself/);
    expect(await pending()).toEqual([]);
    await expect
      .poll(async () => (await audit('category=refusal')).filter(({ action }) => action === 'refusal.policy').length)
      .toBe(3);
  });

  it("cannot push a person's answer out of the audit log", async () => {
    const { client, admin, audit } = await startAdminRig({ config: `${CONFIG}\naudit: { entries: 100 }` });
    await send(admin, 'POST', `/v1/admin/approvals/${(await client.submit(PUSH)).approvalId}/approve`);
    for (let count = 0; count < 60; count++) await client.cancel((await client.submit(PUSH)).id);
    await expect.poll(async () => (await audit('category=approval&limit=200')).length).toBe(101);
    expect((await audit('category=approval&limit=200')).at(-1)).toMatchObject({
      action: 'approval.approve',
      actor: 'boss',
    });
  });

  it('is refused while its key has a hundred waiting, and only so many closed ones are kept', async () => {
    const { client, api, redis } = await startAsking();
    for (let count = 0; count < 110; count++) await client.cancel((await client.submit(PUSH)).id);
    for (let count = 0; count < 100; count++) await client.submit(PUSH);
    expect((await refusalOf(client.post(PUSH, ASYNC), 429)).detail).toContain('100 requests waiting for a person');
    expect([await api.metric('fumehood_pending_approvals'), (await redis.keys('fumehood:approval:*')).length]).toEqual([
      100, 200,
    ]);
  });
});

it('is answered on the command line, which shows a command as it really is', async () => {
  const { client, deployment, worker } = await startAsking();
  const cli = (...args: string[]) => deployment.cli(['approvals', ...args]);
  expect((await cli()).stderr).toContain('Nothing is waiting');
  const sly = await client.submit({
    ...PUSH,
    command: ['git', 'push', 'x\r\x1b[2Kls \u202E'],
    code: 'one\ntwo',
    filename: 'f',
  });
  const plain = await client.submit(PUSH);
  const { stdout } = await cli();
  expect(stdout).toContain(String.raw`git push "x\u{d}\u{1b}[2Kls \u{202e}"`);
  expect(stdout.match(/^apr_\w+/gm)).toEqual([sly.approvalId, plain.approvalId]);
  expect((await cli('show', sly.approvalId)).stdout).toContain('| one\n| two\n');
  await cli('deny', sly.approvalId, '--reason', 'Odd');
  await cli('approve', plain.approvalId);
  expect([(await client.get(sly.id)).error.message, await worker.run('')]).toEqual([
    expect.stringContaining('Odd'),
    plain.id,
  ]);
  expect(await cli('approve', sly.approvalId)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already denied'),
  });
  expect(await cli('approve', 'nonsense')).toMatchObject({ code: 1, stderr: expect.stringContaining('no approval') });
});

describe("a sandbox's question", () => {
  const question = {
    rules: ['ls'],
    template: 'base',
    commands: [['ls']],
    cwd: null,
    env: {},
    hosts: [],
    otherInputs: [],
  };

  async function ask(timeoutMs: number) {
    const rig = await startAsking();
    const redis = await connectForTest(rig.url);
    const leaving = new AbortController();
    const caller = { owner: 'default', keyName: 'default' };
    const outcome = new SandboxApprovals(redis).ask({
      caller,
      sandboxId: 's',
      question,
      timeoutMs,
      signal: leaving.signal,
    });
    const latest = async () => (await rig.client.json('/v1/approvals')).approvals[0];
    return { ...rig, outcome, leaving, latest, workersRedis: redis, id: (await until('the approval', latest)).id };
  }

  it('gets the answer', async () => {
    const { outcome, answer, id } = await ask(600_000);
    await answer(id, 'deny', { reason: 'No' });
    expect(await outcome).toEqual({ status: 'denied', reason: 'No' });
  });

  it('expires, or is withdrawn when its caller leaves', async () => {
    expect((await (await ask(300)).outcome).status).toBe('expired');
    const { outcome, leaving, latest } = await ask(600_000);
    leaving.abort();
    expect([(await outcome).status, (await latest()).status]).toEqual(['withdrawn', 'withdrawn']);
  });

  it('is withdrawn when its worker falls silent', async () => {
    const { outcome, leaving, latest, workersRedis, redis, id } = await ask(600_000);
    workersRedis.disconnect();
    expect(Number(await redis.zscore(redisKeys.approvalDeadlines, id))).toBeLessThan(Date.now() + 60_000);
    await redis.zadd(redisKeys.approvalDeadlines, 0, id);
    await expect.poll(async () => (await latest()).status).toBe('withdrawn');
    leaving.abort();
    await outcome;
  });
});
