import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Deployment, type DeploymentOptions, deployments, type Service } from '../../support/deployment.js';
import { Release } from '../../support/kubernetes.js';

/** This has as much of a `Deployment` as the containment tests use. */
class PodDeployment {
  readonly dir = '/data';
  id = '';
  key = '';
  private readonly release = new Release();
  private service: Service | undefined;

  constructor(private readonly options: DeploymentOptions = {}) {}

  async serve() {
    const { release } = this;
    const { config = '', env = {} } = this.options;
    await release.prepare();
    await release.install({
      config,
      drainSeconds: 0,
      settings: { FUMEHOOD_WORKER_CPUS: 4, FUMEHOOD_PREBUILD_TEMPLATES: 'none' },
      extraEnv: Object.entries(env).map(([name, value]) => ({ name, value })),
      api: { replicas: 1 },
      worker: { imageCacheMb: 1024, resources: { requests: { cpu: '100m' } } },
    });
    const [pod] = await release.settledPods('worker', 1);
    const read = (name: string) =>
      release.kubectl('exec', pod.name, '--', 'setpriv', '--reuid', '65528', 'cat', join(this.dir, name));
    this.id = await read('deployment-id');
    this.key = release.key;
    process.env.TEST_DATA_DIR = mkdtempSync(join(process.env.TEST_CLUSTER_DIR ?? '', 'lock-'));
    writeFileSync(join(process.env.TEST_DATA_DIR, 'images.lock.json'), await read('images.lock.json'));
    this.service = await release.follow(pod);
    return { service: this.service, client: release.client };
  }

  async close() {
    await this.service?.stop();
    await this.release.close();
  }
}

deployments.create = (options) => new PodDeployment(options) as unknown as Deployment;
