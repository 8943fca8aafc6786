// Runs the tests in test/e2e/sandboxes/python, which drive E2B's Python SDKs against a deployment.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { packageFile } from '../../src/core/system/package-files.js';
import type { Connection } from './e2b.js';

/** Bounds a hang of a whole run. */
export const PYTEST_TIMEOUT_MS = 20 * 60_000;

/** Returns pytest's summary line. */
export async function expectPytestToPass(args: string[], { apiUrl, sandboxUrl, apiKey }: Connection, env = {}) {
  const python = process.env.TEST_PYTHON;
  if (!python) throw new Error("These tests need E2B's Python SDKs. Run them with: npm test");
  // -B keeps bytecode out of the checkout.
  const child = spawn(python, ['-B', '-m', 'pytest', ...args], {
    cwd: packageFile('test/e2e/sandboxes/python'),
    // Nothing else is inherited, so no proxy or E2B setting of the developer's can send a call elsewhere.
    env: {
      PYTEST_ADDOPTS: process.env.PYTEST_ADDOPTS,
      E2B_API_URL: apiUrl,
      E2B_SANDBOX_URL: sandboxUrl,
      E2B_VOLUME_API_URL: sandboxUrl,
      E2B_API_KEY: apiKey,
      E2B_DOMAIN: 'sandbox.invalid',
      ...env,
    },
    stdio: ['ignore', 'pipe', 'pipe'],
    // pytest is interrupted before Vitest gives up, so that it can still report where it was.
    timeout: PYTEST_TIMEOUT_MS - 60_000,
    killSignal: 'SIGINT',
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  const [exitCode] = await once(child, 'close');
  if (exitCode !== 0) expect.fail(`pytest ended with ${exitCode}:\n${output}`);
  const summary = output.trim().split('\n').at(-1) ?? '';
  expect(summary, output).toMatch(/^(?!.*(skipped|xfailed)).*\b[1-9]\d* passed/);
  return summary;
}
