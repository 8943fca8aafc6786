// A deployment whose workers a test stops, kills and replaces, with a Redis that outlasts all of its processes.
import { Sandbox, type SandboxOpts } from 'e2b';
import { stringify } from 'yaml';
import { deploy, type Service, until } from './deployment.js';
import { callInto, connectionTo } from './e2b.js';
import { engine } from './engines.js';
import { startRedis } from './servers.js';
import { folderStorage, type TestStorage } from './storage.js';

export interface FleetOptions {
  storage?: TestStorage;
  workerCount?: number;
  templates?: string[];
  /** These are sections of the config file. */
  config?: Record<string, object>;
  env?: Record<string, string>;
}

const SMALL_SANDBOXES = { memoryMb: 256, homeMb: 64, diskMb: 16, pids: 64 };

export function fleetConfig(config: FleetOptions['config'] = {}) {
  return stringify({ pool: { max: 0 }, ...config, sandboxes: { ...SMALL_SANDBOXES, ...config.sandboxes } });
}

export type Fleet = Awaited<ReturnType<typeof startFleet>>;

/** The fleet lasts for one test. */
export async function startFleet({
  workerCount = 2,
  templates = ['bash'],
  config,
  env,
  ...options
}: FleetOptions = {}) {
  const storage = options.storage ?? (await folderStorage());
  const { redis, url } = await startRedis();
  const deployment = deploy({
    only: templates,
    config: fleetConfig(config),
    env: { ...storage.env, REDIS_URL: url, ...env },
  });
  const workers: Service[] = [];
  const addWorker = async (workerEnv = {}) => {
    const worker = await (await deployment.start('worker', workerEnv)).ready();
    workers.push(worker);
    return worker;
  };
  const [api] = await Promise.all([deployment.start('api'), ...Array.from({ length: workerCount }, () => addWorker())]);
  // For its first seconds, an api takes a worker's silence for an outage of Redis. A test may kill one sooner than that.
  await until('the api', () => redis.set('fumehood:answering-since', Date.now() - 60_000, 'KEEPTTL', 'XX'));
  const connection = connectionTo(deployment, workerCount > 0 ? await api.ready() : api);
  const client = deployment.client(api);
  // The SDK reads this at each call, and takes no option for it when it makes a volume.
  process.env.E2B_VOLUME_API_URL = api.url;

  const idOf = (worker: Service) => String(worker.logs.find(({ workerId }) => workerId)?.workerId);
  const holderOf = async ({ sandboxId }: Sandbox) => {
    const id = await redis.hget(`fumehood:sandbox:${sandboxId}`, 'worker');
    const holder = workers.find((worker) => idOf(worker) === id);
    if (!holder) throw new Error('No worker holds the sandbox.');
    return holder;
  };
  const infoOf = ({ sandboxId }: Sandbox) => client.json(`/sandboxes/${sandboxId}`);
  return {
    deployment,
    storage,
    redis,
    api,
    workers,
    connection,
    client,
    addWorker,
    idOf,
    holderOf,
    /** This has the fields that the SDK drops. */
    infoOf,
    create: (sandboxOptions: SandboxOpts = {}) =>
      Sandbox.create({ template: templates[0], ...connection, ...sandboxOptions }),
    tokenOf: (sandbox: Sandbox): string => Reflect.get(sandbox, 'envdAccessToken'),
    isHealthy: async (sandbox: Sandbox) => (await callInto(sandbox, connection, '/health')).ok,
    /** Waits for a save that began after this call. */
    async nextSave(sandbox: Sandbox) {
      const now = Date.now();
      await until('a save', async () => Date.parse((await infoOf(sandbox)).filesSavedAt) > now);
    },
    storedBytes: async () => Number(await redis.hget('fumehood:usage', 'stored:default')),
    /** In a VM, a sandbox is saved with its memory. This leaves only the files of these in storage. */
    async dropSavedMemory(...sandboxes: Sandbox[]) {
      for (const sandbox of engine.keepsMemory ? sandboxes : []) {
        await sandbox.pause({ keepMemory: false });
        await sandbox.connect();
      }
    },
    /** Has the apis delete at once what would otherwise wait in the trash, and returns the packs that are left. */
    async packsAfterCleanUp() {
      await until('an empty trash', async () => {
        const trash = await redis.zrange('fumehood:pack-trash', '0', '-1');
        for (const pack of trash) await redis.zadd('fumehood:pack-trash', 'XX', 0, pack);
        return trash.length + (await redis.exists('fumehood:unheld-trees', 'fumehood:drafts')) === 0;
      });
      return storage.keys('packs/');
    },
    async otherKey(name = 'other') {
      const apiKey = (await deployment.cli(['keys', 'create', name])).stdout.trim();
      return { ...connection, apiKey };
    },
  };
}
