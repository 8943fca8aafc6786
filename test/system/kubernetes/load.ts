import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Client } from '../../support/client.js';

const CALLERS = 3;
const MAX_STOPPED_APIS = 2;

/**
 * Sends executions for as long as `work` takes, and checks that each ran once, with its own output. A caller repeats a
 * call as the manual says, with its Idempotency-Key. Only a connection that an api closes as it stops may need that.
 */
export async function underLoad(client: Client, work: () => Promise<unknown>) {
  const run = randomUUID();
  const ids: string[] = [];
  let repeats = 0;
  let isOver = false;

  const send = async (token: string) => {
    const request = { language: 'bash', code: `sleep 0.3; echo ${token}`, metadata: { run } };
    for (;;) {
      const response = await client.post(request, { 'idempotency-key': token }).catch(() => undefined);
      if (response && response.status !== 503) return response.json();
      repeats++;
      await sleep(200);
    }
  };
  const call = async () => {
    while (!isOver) {
      const token = randomUUID();
      const execution = await send(token);
      expect(execution).toMatchObject({ status: 'succeeded', stdout: `${token}\n`, attempts: 1 });
      ids.push(execution.id);
    }
  };
  const working = work().finally(() => {
    isOver = true;
  });
  await Promise.all([working, ...Array.from({ length: CALLERS }, call)]);

  const listed: string[] = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await client.json(`/v1/executions?metadata.run=${run}${cursor && `&cursor=${cursor}`}`);
    listed.push(...page.executions.map(({ id }) => id));
    cursor = page.nextCursor;
  }
  expect(ids.length).toBeGreaterThan(CALLERS);
  expect(listed.sort()).toEqual(ids.sort());
  expect(repeats).toBeLessThanOrEqual(MAX_STOPPED_APIS * CALLERS);
}
