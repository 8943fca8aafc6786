// Asking for an agent's sandbox, from a server that plays a script.
import { expect, it } from 'vitest';
import { TemplateWait } from '../../../src/api/templates/template-wait.js';
import { Agents } from '../../../src/client/agents/index.js';
import { Repository } from '../../support/repository.js';

const ID = 'a'.repeat(24);

/** Returns the api's own words for a template that is not ready, which the client has to recognize. */
function stillBuildingMessage() {
  const wait = new TemplateWait(
    { current: async () => ({ workers: [] }) },
    { request: async () => ({ isBuilding: true, progress: 'Step 2 of 5' }) },
  );
  return wait
    .untilServed({ name: 'pi' }, { owner: 'key', maxWaiting: 0, isAbandoned: () => false })
    .catch((error) => error.message);
}

it("reports a build's progress without using up its retries, and ends a sandbox that comes after an abort", async () => {
  const message = await stillBuildingMessage();
  const aborter = new AbortController();
  const calls: string[] = [];
  const notices: string[] = [];
  const fetch = async (url: string, { method }: RequestInit) => {
    calls.push(`${method} ${new URL(url).pathname}`);
    if (calls.length === 1) return Response.json({ message }, { status: 503, headers: { 'retry-after': '5' } });
    aborter.abort(new Error('enough'));
    return Response.json({ sandboxID: ID });
  };
  const agents = new Agents({ url: 'http://fumehood.invalid', apiKey: 'key', fetch, maxRetries: 0 });
  const onEvent = (event) => void notices.push(event.message);
  await expect(agents.create({ folder: Repository.with().root }, { signal: aborter.signal, onEvent })).rejects.toThrow(
    'enough',
  );
  expect(notices).toContainEqual(expect.stringMatching(/^The template "pi" is being built.* Step 2 of 5\.$/));
  expect(calls).toEqual(['POST /v2/sandboxes', 'POST /v2/sandboxes', `DELETE /sandboxes/${ID}`]);
});
