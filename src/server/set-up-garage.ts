// The Helm chart runs this program before each api and worker. Its bundled S3 server, Garage, starts with
// no layout, key or bucket, and takes those only through its admin API. A step that another pod has taken is skipped.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { messageOf } from '../core/system/errors.js';

const BUCKET = 'fumehood';
const CALL_TIMEOUT_MS = 10_000;
const MAX_TRIES = 600;
const TRIES_PER_REPORT = 60;
const RETRY_INTERVAL_MS = 500;
/** The rest of the volume is for Garage's database, and for deleted objects, which stay for some minutes. */
const USABLE_SHARE = 0.8;

const env = z
  .object({
    GARAGE_ADMIN_URL: z.url(),
    GARAGE_ADMIN_TOKEN: z.string(),
    AWS_ACCESS_KEY_ID: z.string(),
    AWS_SECRET_ACCESS_KEY: z.string(),
    VOLUME_GIB: z.coerce.number(),
  })
  .parse(process.env);
const volumeBytes = env.VOLUME_GIB * 2 ** 30;

const identifiedSchema = z.object({ id: z.string() });
const statusSchema = z.object({ layoutVersion: z.number(), nodes: z.tuple([identifiedSchema]) });
const keySchema = z.object({ secretAccessKey: z.string() });
const listSchema = z.array(identifiedSchema);

async function call(operation: string, body?: object): Promise<unknown> {
  const response = await fetch(`${env.GARAGE_ADMIN_URL}/v2/${operation}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${env.GARAGE_ADMIN_TOKEN}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`Garage refused ${operation}: ${await response.text()}`);
  return response.json();
}

async function setUp(): Promise<void> {
  const { layoutVersion, nodes } = statusSchema.parse(await call('GetClusterStatus'));
  if (layoutVersion === 0) {
    await call('UpdateClusterLayout', { roles: [{ id: nodes[0].id, zone: 'only', capacity: volumeBytes, tags: [] }] });
    await call('ApplyClusterLayout', { version: 1 });
  }

  const accessKeyId = env.AWS_ACCESS_KEY_ID;
  const keys = listSchema.parse(await call('ListKeys'));
  if (!keys.some(({ id }) => id === accessKeyId)) {
    await call('ImportKey', { accessKeyId, secretAccessKey: env.AWS_SECRET_ACCESS_KEY });
  }
  const stored = keySchema.parse(await call(`GetKeyInfo?id=${accessKeyId}&showSecretKey=true`));
  if (stored.secretAccessKey !== env.AWS_SECRET_ACCESS_KEY) {
    console.error(
      "error: The Secret's storage-key is not the one that the storage was set up with. Put that one back.",
    );
    process.exit(1);
  }

  const [existing] = listSchema.parse(await call('ListBuckets'));
  const bucket = existing ?? identifiedSchema.parse(await call('CreateBucket', { globalAlias: BUCKET }));
  await call('AllowBucketKey', { bucketId: bucket.id, accessKeyId, permissions: { read: true, write: true } });
  await call(`UpdateBucket?id=${bucket.id}`, { quotas: { maxSize: Math.floor(volumeBytes * USABLE_SHARE) } });
}

// Garage may not be listening yet, and another pod may take a step first.
for (let tries = 1; ; tries++) {
  try {
    await setUp();
    break;
  } catch (error) {
    if (tries === MAX_TRIES) throw error;
    if (tries % TRIES_PER_REPORT === 1) console.error(`Waiting for the bundled storage: ${messageOf(error)}`);
    await sleep(RETRY_INTERVAL_MS);
  }
}
