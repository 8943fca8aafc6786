// This runs the tests in ./python, which cover E2B's Python SDKs, sync and async, and smolagents on top of them.
// To run only some: PYTEST_ADDOPTS='-k files' npm test -- test/e2e/sandboxes/python
import { it } from 'vitest';
import { useCluster } from '../../support/e2b.js';
import { expectPytestToPass, PYTEST_TIMEOUT_MS } from '../../support/pytest.js';

// The Python tests rely on this template and this quota.
const cluster = useCluster({
  only: ['base', 'bash', 'code-interpreter-v1'],
  config: `
quotas:
  eachKey: { sandboxes: 6 }
templates:
  bash: { sandbox: { memoryMb: 256, homeMb: 8, diskMb: 8 } }`,
});

it("serves E2B's Python SDKs", { timeout: PYTEST_TIMEOUT_MS }, async ({ annotate }) => {
  await annotate(await expectPytestToPass(['--ignore=state', '--ignore=builds'], cluster.connection));
});
