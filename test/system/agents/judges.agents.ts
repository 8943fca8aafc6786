// Runs the published clients of SandboxFusion and Judge0, and verl's reward function, as they come from PyPI.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { packageFile } from '../../../src/core/system/package-files.js';
import { examplesOn, expectOutput } from '../../e2e/docs/page-examples.js';
import { useServer } from '../../support/deployment.js';

// verl sends 32 requests at once, and none of them may be lost to this limit.
const server = useServer({
  only: ['python', 'node', 'bash', 'gcc', 'go', 'java'],
  config: 'keys: { default: { concurrency: 8 } }',
});

async function python(...args: string[]) {
  const interpreter =
    process.env.TEST_PYTHON_JUDGES ?? expect.unreachable('Run these tests with: npm run test:system -- agents');
  // Nothing else is inherited, so no setting of the developer's can send a client elsewhere.
  const env = {
    FUMEHOOD_URL: server.service.url,
    FUMEHOOD_API_KEY: server.client.key,
    PYTEST_ADDOPTS: process.env.PYTEST_ADDOPTS,
  };
  const { stdout } = await promisify(execFile)(interpreter, ['-B', ...args], { env }).catch((error) =>
    expect.fail(`${error.stdout}${error.stderr}`),
  );
  return stdout;
}

it.each(examplesOn('docs/judges.md'))("prints what the manual's example %# shows", async ({ source, output }) => {
  expectOutput(await python('-c', source), output ?? expect.unreachable('The page shows no output.'));
});

it.each(['sandbox_fusion', 'judge0'])('serves the clients of %s', { timeout: 600_000 }, async (name) => {
  const file = packageFile(`test/system/agents/clients/test_${name}_client.py`);
  expect(await python('-m', 'pytest', '-q', '-p', 'no:cacheprovider', file)).toMatch(
    /^[1-9]\d* passed[^,]*(, \d+ warning.*)?$/m,
  );
});
