// test/store/batches has the details. This has real workers, and what only they can show.
import { expect, it } from 'vitest';
import { createBatch, endedBatch, getBatch, resultsOf, upTo } from '../support/batches.js';
import { deploy, until } from '../support/deployment.js';
import { startReceiver } from '../support/webhook-receiver.js';

it('gives each execution one result across a restart of everything, and then sends its webhook', async () => {
  const { received, host, webhook } = await startReceiver([500]);
  const deployment = deploy({ only: ['bash'], config: `keys: { default: { running: 3, webhookHosts: ["${host}"] } }` });
  const first = await deployment.serve();
  const executions = upTo(40).map((n) => ({
    cases: [{ stdin: `${n}\n`, expectedStdout: String(n < 39 ? n * 2 : 0) }],
  }));
  const defaults = { language: 'bash', code: 'read n; echo $((n * 2))' };
  const { id } = await createBatch(first.client, { defaults, executions, webhook });
  await until('some results', async () => ((await getBatch(first.client, id)).counts.succeeded ?? 0) >= 3);
  await first.service.stop();

  const { client } = await deployment.serve();
  const ended = await endedBatch(client, id);
  expect(ended.counts).toEqual({ succeeded: 39, wrong_output: 1 });
  const results = await resultsOf(client, id);
  expect(results.map(({ stdout, index }) => [index, stdout]).sort(([a], [b]) => Number(a) - Number(b))).toEqual(
    upTo(40).map((n) => [n, `${n * 2}\n`]),
  );
  await expect.poll(() => received.map(({ event }) => event.data)).toEqual([ended, ended]);
});
