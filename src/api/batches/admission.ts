// Accepts a batch whole or not at all. Its requests are checked and written to storage as they arrive, and the batch
// exists only once its record points to all of them.
import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { storedMbOf } from '../../core/config/config.js';
import { BATCH_ID_DIGITS, type Batch, batchIdFrom, DEFAULT_BATCH_RETENTION_MS } from '../../core/contract/batch.js';
import { Problem } from '../../core/contract/problems.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { DEFAULT_QUEUE_TIMEOUT_MS, requestSchema } from '../../core/contract/request.js';
import { parseOrThrowProblem } from '../../core/contract/validation.js';
import { describeAskRules } from '../../core/policy/ask.js';
import { checkWebhookAllowed } from '../../core/policy/webhooks.js';
import type { Caller } from '../../core/store/api-keys.js';
import { LineWriter, toInputLine } from '../../core/store/batch-files.js';
import { newBatchKey } from '../../core/store/object-keys.js';
import { sha256 } from '../../core/system/sha256.js';
import { RequestPlanner } from '../executions/request-planner.js';
import type { Services } from '../services.js';
import { BatchBody, type BatchItem } from './batch-body.js';

/** Planning a batch takes seconds, so it lets the api's other calls through this often. */
const MAX_TURN_MS = 4;

export interface BatchUpload extends Caller {
  requestId: string;
  trace: string | undefined;
  idempotencyKey: string | undefined;
  chunks: AsyncIterable<Buffer>;
  maxItemBytes: number;
  /** This aborts with a `Problem` when the upload must end. */
  signal: AbortSignal;
}

export async function admitBatch(upload: BatchUpload, services: Services): Promise<Batch> {
  const { batches, objects } = services;
  const id = batchIdFrom(randomBytes(BATCH_ID_DIGITS / 2).toString('hex'));
  const spool = new LineWriter(objects, () => newBatchKey(id, 'upload'));
  const inputs = new LineWriter(objects, () => newBatchKey(id, 'input'));
  let batch: Batch | undefined;
  try {
    batch = await storeBatch(id, upload, { spool, inputs }, services);
    return batch;
  } finally {
    await spool.discard();
    if (batch?.id !== id && !batches.isInDoubt(id)) await inputs.discard();
  }
}

async function storeBatch(
  id: string,
  { owner, keyName, requestId, trace, idempotencyKey, chunks, maxItemBytes, signal }: BatchUpload,
  { spool, inputs }: { spool: LineWriter; inputs: LineWriter },
  services: Services,
): Promise<Batch> {
  const { batches, fleet, health } = services;
  if (health.storageFault) throw health.storageFault;
  const planner = new RequestPlanner({ owner, keyName }, await fleet.recent(), services);
  const { batches: maxBatches, batchBytes: maxBytes } = planner.config.quotas.eachKey;
  const storedMb = storedMbOf(planner.config, keyName);
  const idempotencyHash = idempotencyKey && sha256(idempotencyKey);
  // A repeat is read only for its fingerprint, and has no room.
  const room = await batches.findRoom({ owner, idempotencyHash, maxBatches, storedMb });
  let turnStartedAt = performance.now();
  const checkAndTakeTurns = async (): Promise<void> => {
    if (room && spool.storedBytes + inputs.storedBytes > room.bytes) throw storedLimitReached(room.limit, storedMb);
    signal.throwIfAborted();
    if (performance.now() - turnStartedAt < MAX_TURN_MS) return;
    await nextTurn();
    turnStartedAt = performance.now();
  };
  async function* checkedChunks(): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      await checkAndTakeTurns();
      yield chunk;
    }
  }

  const body = new BatchBody({ maxItemBytes, maxBytes }, spool);
  const trees = new Set<string>();
  const images = new Set<string>();
  if (!room) await body.skim(checkedChunks());
  for await (const item of room ? body.items(checkedChunks()) : []) {
    if (inputs.count === 0) checkWebhookAllowed(body.options.webhook, planner.policy);
    const { planned, resolvedRequest } = await planItem(item, planner);
    if (planned.tree) trees.add(planned.tree);
    if (planned.image) images.add(planned.image);
    await inputs.add(toInputLine(planned, resolvedRequest));
    await checkAndTakeTurns();
  }
  const { metadata, webhook, retentionMs } = body.options;
  checkWebhookAllowed(webhook, planner.policy);
  await inputs.flush();
  signal.throwIfAborted();

  return batches.create({
    id,
    owner,
    keyName,
    requestId,
    trace,
    total: inputs.count,
    files: inputs.files,
    trees: [...trees],
    images: [...images],
    metadata: metadata ?? {},
    webhook: webhook ?? undefined,
    retentionMs: retentionMs ?? DEFAULT_BATCH_RETENTION_MS,
    idempotencyHash,
    fingerprint: body.fingerprint(),
    maxBatches,
    storedMb,
  });
}

async function planItem({ label, value }: BatchItem, planner: RequestPlanner): ReturnType<RequestPlanner['plan']> {
  try {
    const request = parseOrThrowProblem(requestSchema, value, 'it');
    for (const field of ['webhook', 'retentionMs'] as const) {
      if (request[field] != null)
        throw new Problem('invalid_request', `${field}: set it for the batch, and not for an execution.`);
    }
    const plan = await planner.plan(request, DEFAULT_QUEUE_TIMEOUT_MS.batch);
    if (!plan.question) return plan;
    throw new Problem(
      'policy_denied',
      `it ${describeAskRules(plan.question.rules)}. Send it by itself, and not in a batch.`,
    );
  } catch (error) {
    throw error instanceof Problem ? new Problem(error.code, `${label}: ${error.message}`) : error;
  }
}
