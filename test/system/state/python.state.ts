// This runs test/e2e/sandboxes/python/state, which covers the same ground through E2B's Python SDK, sync and async.
import { describe, it } from 'vitest';
import { CLI } from '../../support/deployment.js';
import { startFleet } from '../../support/fleet.js';
import { expectPytestToPass, PYTEST_TIMEOUT_MS } from '../../support/pytest.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

describe.each(useBothKindsOfStorage())('on %s', (_kind, open) => {
  it("serves E2B's Python SDK across two workers", { timeout: PYTEST_TIMEOUT_MS }, async ({ annotate }) => {
    const { connection, deployment, workers, idOf } = await startFleet({ storage: await open() });
    const env = {
      REDIS_URL: deployment.env.REDIS_URL,
      FUMEHOOD_DATA_DIR: deployment.dir,
      TEST_FUMEHOOD: JSON.stringify([process.execPath, CLI]),
      TEST_WORKERS: workers.map(idOf).join(' '),
    };
    await annotate(await expectPytestToPass(['state'], connection, env));
  });
});
