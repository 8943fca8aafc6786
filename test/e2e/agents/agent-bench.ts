// One deployment for a file of tests of `fumehood agent`, whose key may reach the mock hosts.
import { beforeAll, expect } from 'vitest';
import { Agents } from '../../../src/client/agents/index.js';
import { AgentProcess, type AgentTarget } from '../../support/agent-process.js';
import { builtImages, until } from '../../support/deployment.js';
import { type EgressBench, useEgress } from '../../support/egress.js';
import type { Repository } from '../../support/repository.js';

/** `ownTemplate` is the one template of the config that builds on `base`, whose image it shares. */
export function useAgents(ownTemplate: string, overrides: (bench: EgressBench) => Record<string, object>) {
  const bench = useEgress(['base', 'bash'], overrides);
  beforeAll(async () => {
    const lock = builtImages(bench.deployment.dir);
    lock.templates[ownTemplate] = lock.templates.base;
    bench.deployment.write('images.lock.json', JSON.stringify(lock));
    await until('the template', async () =>
      (await bench.client.json('/v1/templates')).templates.some(({ name }) => name === ownTemplate),
    );
  });
  const client = () => new Agents({ url: bench.service.url, apiKey: bench.deployment.key });
  const start = (repository: Repository, args: string[], target: Partial<AgentTarget> = {}) =>
    new AgentProcess({ deployment: bench.deployment, url: bench.service.url, cwd: repository.root, ...target }, args);
  const run = (repository: Repository, ...args: string[]) => start(repository, args).finish();
  const agentsOf = async ({ root }: Repository) => (await client().list()).filter(({ checkout }) => checkout === root);
  return {
    bench,
    client,
    start,
    run,
    agentsOf,
    /** Runs a script that must succeed, on a copy of the repository. */
    async sh(repository: Repository, script: string, ...flags: string[]) {
      const ended = await run(repository, ...flags, '--', 'sh', '-ec', script);
      expect(ended.code, ended.stderr).toBe(0);
      return ended;
    },
  };
}
