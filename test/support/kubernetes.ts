// Installs the chart in a namespace of its own in the cluster of scripts/with-cluster.sh.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from './client.js';
import { Service, until } from './deployment.js';
import { CHART, helm, runTool } from './helm.js';

export const LONG_MS = 10 * 60_000;
/** Pods reach a test's own servers at this address. */
export const NODE_ADDRESS = '10.200.0.1';

export interface Pod {
  name: string;
  address: string;
  isReady: boolean;
  isStopping: boolean;
  /** This is the runtime's id of its main container. */
  containerId: string;
  restarts: number;
}

export class Release {
  readonly namespace = `test-${randomBytes(4).toString('hex')}`;
  key = '';
  /** This is the Service's address. */
  url = '';

  kubectl(...args: string[]) {
    return runTool('kubectl', ['--namespace', this.namespace, ...args]);
  }

  apply(object: object) {
    return runTool('kubectl', ['--namespace', this.namespace, 'apply', '--filename', '-'], JSON.stringify(object));
  }

  helm(args: string[], values?: object) {
    return helm([...args, '--namespace', this.namespace], values);
  }

  /** Makes the namespace, and the volumes that a cluster's provisioner would. */
  async prepare() {
    if (!process.env.TEST_CLUSTER_DIR) throw new Error('Run this with: npm run test:system -- kubernetes');
    await this.kubectl('create', 'namespace', this.namespace);
    for (const claim of ['data-fumehood-redis-0', 'data-fumehood-storage-0']) await this.provideVolume(claim);
    return this;
  }

  async provideVolume(claim: string, accessMode = 'ReadWriteOnce') {
    const name = `${this.namespace}-${claim}`;
    const path = join(process.env.TEST_CLUSTER_DIR ?? '', 'volumes', name);
    mkdirSync(path, { recursive: true });
    const anyNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'Exists' }] };
    const spec = {
      storageClassName: 'local',
      capacity: { storage: '100Gi' },
      accessModes: [accessMode],
      local: { path },
      claimRef: { namespace: this.namespace, name: claim },
      nodeAffinity: { required: { nodeSelectorTerms: [anyNode] } },
    };
    await this.apply({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec });
    return path;
  }

  /** Installs or upgrades the release, and resolves when it can run code. */
  async install(values?: object) {
    await this.helm(['upgrade', '--install', 'fumehood', CHART, '--wait'], values).catch(async (error: Error) => {
      throw new Error(`${error.message}\n${await this.kubectl('get', 'pods')}`);
    });
    this.key = atob(await this.kubectl('get', 'secret', 'fumehood', '--output', 'jsonpath={.data.api-key}'));
    this.url = `http://${await this.addressOf('fumehood')}:8080`;
    await until('the Service', () =>
      fetch(`${this.url}/readyz`, { signal: AbortSignal.timeout(2000) }).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    return this;
  }

  addressOf(service: string) {
    return this.kubectl('get', 'service', service, '--output', 'jsonpath={.spec.clusterIP}');
  }

  get client() {
    return new Client(this.url, this.key);
  }

  /** These options point E2B's SDK at the Service. */
  get connection() {
    return { apiKey: this.key, apiUrl: this.url, sandboxUrl: this.url };
  }

  async pods(component: string): Promise<Pod[]> {
    const selector = `app.kubernetes.io/component=${component}`;
    const { items } = JSON.parse(await this.kubectl('get', 'pods', '--selector', selector, '--output', 'json'));
    return items.map(({ metadata, status }) => ({
      name: metadata.name,
      address: status.podIP,
      isReady: status.containerStatuses?.[0].ready === true,
      isStopping: metadata.deletionTimestamp !== undefined,
      containerId: status.containerStatuses?.[0].containerID?.split('//')[1],
      restarts: status.containerStatuses?.[0].restartCount,
    }));
  }

  /** Waits until the component has exactly this many pods, all of them ready. */
  settledPods(component: string, count: number) {
    return until(`${count} of ${component}`, async () => {
      const pods = await this.pods(component);
      return pods.length === count && pods.every((pod) => pod.isReady && !pod.isStopping) ? pods : undefined;
    });
  }

  /** Returns a pod's process, with its log and its metrics. `stop` ends only the reading of the log. */
  async follow(pod: Pod) {
    // Kubernetes joins stdout with stderr, which is not JSON.
    const script = 'exec kubectl --namespace "$0" logs --follow "$1" 2>/dev/null > >(grep --line-buffered "^{")';
    const service = await new Service(spawn('bash', ['-c', script, this.namespace, pod.name])).started();
    return Object.assign(service, { metricsUrl: `http://${pod.address}:9464` });
  }

  async close() {
    await this.helm(['uninstall', 'fumehood', '--ignore-not-found']);
    await this.kubectl('delete', 'pods', '--all', '--grace-period', '2', '--wait=false');
    await this.kubectl('delete', 'namespace', this.namespace, '--wait=false');
  }
}
