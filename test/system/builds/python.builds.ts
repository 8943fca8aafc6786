// This runs test/e2e/sandboxes/python/builds, which builds templates through E2B's Python SDK, sync and async.
import { expectPytestToPass, PYTEST_TIMEOUT_MS } from '../../support/pytest.js';
import { useBothKindsOfStorage } from '../../support/storage.js';
import { it, startBuildFleet } from './build-fleet.js';

const openS3 = new Map(useBothKindsOfStorage()).get('S3');

it("serves E2B's Python SDK across two workers, on S3", { timeout: PYTEST_TIMEOUT_MS }, async ({ annotate }) => {
  const { connection } = await startBuildFleet({ workerCount: 2, storage: await openS3() });
  await annotate(await expectPytestToPass(['builds'], connection));
});
