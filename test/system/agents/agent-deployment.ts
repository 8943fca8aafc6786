// A deployment as an operator makes one for a coding agent: `fumehood agent setup`, and then the first use builds it.

import { expect, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { MODEL_PROVIDERS } from '../../../src/core/config/ready-agents.js';
import { AgentProcess } from '../../support/agent-process.js';
import { deploy } from '../../support/deployment.js';
import { connectionTo } from '../../support/e2b.js';
import type { Repository } from '../../support/repository.js';
import { ModelHost } from './model-host.js';

export const MODEL_KEY = 'sk-real-7c1d94e0b2a85f36';
/** The first use of a template builds its image, which downloads the agent. */
export const WITH_BUILD = { timeout: 900_000 };

export async function deployAgent(...setupArguments: string[]) {
  const model = await new ModelHost().start();
  onTestFinished(() => model.close());
  const deployment = deploy({ templates: ['base'], config: stringify({ pool: { max: 0 }, egress: model.egress }) });
  deployment.write('ca.pem', model.caPem);
  const keys = Object.fromEntries(Object.values(MODEL_PROVIDERS).map(({ secret }) => [secret, MODEL_KEY]));
  const setup = await deployment.cli(['agent', 'setup', ...setupArguments], keys);
  expect(setup.code, setup.stderr).toBe(0);

  const api = await deployment.start('api');
  const worker = await (await deployment.start('worker')).ready();
  await api.ready();
  const start = (repository: Repository, ...args: string[]) =>
    new AgentProcess({ deployment, url: api.url, cwd: repository.root }, args);
  return { model, deployment, setup, api, worker, start, connection: connectionTo(deployment, api) };
}
