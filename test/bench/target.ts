import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Execution } from '../../src/core/contract/execution.js';
import { Deployment, type DeploymentOptions, type Service, until } from '../support/deployment.js';
import { connectionTo } from '../support/e2b.js';
import { timed } from './figures.js';
import { HttpCaller } from './http-caller.js';

/** The service that is measured, with its default settings and its own Redis, called over HTTP with keep-alive. */
export class BenchTarget {
  private readonly agent = new http.Agent({ keepAlive: true });
  readonly caller: HttpCaller;

  private constructor(
    readonly deployment: Deployment,
    readonly api: Service,
    readonly worker: Service,
  ) {
    this.caller = new HttpCaller(api.url, deployment.key);
  }

  /** Starts a deployment, passes it to `use` once its pools are full, and closes it afterwards. */
  static async with<T>(
    options: DeploymentOptions & { separateProcesses?: boolean },
    use: (target: BenchTarget) => Promise<T>,
  ) {
    const deployment = new Deployment({ ...options, env: { FUMEHOOD_WORKER_CPUS: '', ...options.env } });
    try {
      const worker = await (await deployment.start(options.separateProcesses ? 'worker' : 'serve')).ready();
      const api = options.separateProcesses ? await (await deployment.start('api')).ready() : worker;
      const target = new BenchTarget(deployment, api, worker);
      await target.waitUntilSettled();
      return await use(target);
    } finally {
      await deployment.close();
    }
  }

  /** The options that point E2B's SDK at this deployment. */
  get connection() {
    return connectionTo(this.deployment, this.api);
  }

  /** Times an execution from the first byte sent to the parsed answer. */
  run(body: object, outputOf = (execution: Execution) => `${execution.stdout}${execution.stderr}`) {
    return timed(async () => {
      const headers = { authorization: `Bearer ${this.deployment.key}`, 'content-type': 'application/json' };
      const request = http.request(`${this.api.url}/v1/executions`, { method: 'POST', agent: this.agent, headers });
      const [response] = await once(request.end(JSON.stringify(body)), 'response');
      const execution = (await json(response)) as Execution;
      return execution.status === 'succeeded' ? outputOf(execution) : JSON.stringify(execution);
    });
  }

  /** This is as `run`, with less work of its own. The result must be small enough to stay in its record. */
  runSmall(body: object) {
    return timed(async () => {
      const execution = (await this.caller.post('/v1/executions', body)) as Execution;
      return execution.status === 'succeeded' ? `${execution.stdout}${execution.stderr}` : JSON.stringify(execution);
    });
  }

  async readyContainers() {
    return totalOf(await this.worker.scrape(), 'fumehood_pool_size');
  }

  async waitForRemovals() {
    await until(
      'removals',
      async () => !/^fumehood_containers\{state="(busy|removing)"\} [1-9]/m.test(await this.worker.scrape()),
    );
  }

  /** The service refills its pools and removes containers after it answers, and that must not slow a baseline. */
  async waitUntilSettled() {
    await sleep(150);
    await until('a full pool', async () => {
      const text = await this.worker.scrape();
      const total = (name: string) => totalOf(text, name);
      const isSettled =
        total('fumehood_pool_size') === total('fumehood_pool_target') &&
        total('fumehood_containers') === total('fumehood_pool_size') + total('fumehood_sandboxes');
      if (!isSettled) await sleep(100);
      return isSettled;
    });
  }
}

function totalOf(metrics: string, name: string) {
  return [...metrics.matchAll(new RegExp(`^${name}\\{.* (\\d+)$`, 'gm'))].reduce(
    (sum, [, value]) => sum + Number(value),
    0,
  );
}
