import { createHash } from 'node:crypto';
import { expect } from 'vitest';
import type { Client } from '../../support/client.js';
import { builtImages, type Deployment, until } from '../../support/deployment.js';
import { engine } from '../../support/engines.js';

export const NEIGHBOURS_SECRET = 'only-for-the-neighbour';

/**
 * Each round needs processes, memory, a file and the CPU. At least one round runs before the program is told to stop,
 * and one runs after.
 */
const CODE = `set -eo pipefail
echo "$SECRET" | tee /tmp/left /home/user/left >/dev/shm/left
round() { head -c 1000000 /dev/zero >data; sha256sum <data; rm data; }
first=$(round)
echo up
until [ -e /tmp/stop ]; do [ "$(round)" = "$first" ]; printf "$MARK"; sleep 0.2; done
round`;
const ANSWER = `up\n${createHash('sha256').update(Buffer.alloc(1_000_000)).digest('hex')}  -\n`;

/**
 * Does `work` while a well-behaved program runs on the same worker, from before its start to after its end.
 * The neighbour is found by its image, so the deployment must have no pool, and `work` no use for the node template.
 */
export async function besideNeighbour<T>(
  { client, deployment }: { client: Client; deployment: Deployment },
  work: () => Promise<T>,
): Promise<T> {
  const id = await client.begin({
    template: 'node',
    language: 'bash',
    code: CODE,
    env: { SECRET: NEIGHBOURS_SECRET, MARK: engine.touch ? '' : '.' },
    limits: { timeoutMs: 170_000 },
  });
  try {
    const outcome = await work();
    if (!engine.touch) {
      await expectFurtherRounds(client, id);
      return outcome;
    }
    const container = await until('the neighbour', async () => {
      const ids = await engine.runningOf(deployment.id, builtImages().templates.node.digest);
      expect(ids, 'the neighbour is still running').not.toEqual([]);
      return ids.length > 1 ? undefined : ids[0];
    });
    // The end of the neighbour can take this command with it, so the answer below is what counts.
    await engine.touch(container, '/tmp/stop').catch(() => {});
    expect(await client.ended(id)).toMatchObject({ status: 'succeeded', stdout: ANSWER, stderr: '', attempts: 1 });
    return outcome;
  } finally {
    await client.cancel(id);
  }
}

/** Where the host can't tell the neighbour to stop, that prints a dot after each right round, and exits after a wrong one. */
async function expectFurtherRounds(client: Client, id: string) {
  const since = Date.now();
  let laterRounds = 0;
  // The stream begins with all the earlier output at once.
  for await (const { event } of client.events(id)) {
    if (event === 'stdout' && Date.now() - since > 1000 && ++laterRounds === 2) break;
  }
  await client.cancel(id);
  const stdout = expect.stringMatching(/^up\n\.+$/);
  expect(await client.ended(id)).toMatchObject({ status: 'cancelled', stdout, stderr: '', attempts: 1 });
}
