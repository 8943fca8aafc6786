// The keys of all objects in storage. keyspace.ts lists the keys in Redis.
//
//   executions/ID.KIND.RANDOM   an execution's input, output, or events while it runs
//   batches/ID.KIND.RANDOM      a part of a batch's requests or results
//   packs/DRAFTNUMBER           a part of the files of sandboxes, snapshots, volumes or images
//   keys/ID                     a key that encrypts sandboxes' variables and network rules
//   identity/RANDOM             marks this storage as a deployment's
//   probes/RANDOM               written and deleted by a health check
import { randomBytes } from 'node:crypto';

export const EXECUTIONS_FOLDER = 'executions/';
export const BATCHES_FOLDER = 'batches/';
export const PACKS_FOLDER = 'packs/';
export const KEYS_FOLDER = 'keys/';
export const IDENTITY_FOLDER = 'identity/';
export const PROBES_FOLDER = 'probes/';

/** No key is used twice, so a worker that wakes from a stall cannot overwrite its successor's object. */
export function newObjectKey(executionId: string, kind: 'input' | 'events' | 'output'): string {
  return `${EXECUTIONS_FOLDER}${executionId}.${kind}.${randomBytes(6).toString('hex')}`;
}

/** Returns undefined for a key that `newObjectKey` did not make. */
export function executionIdIn(key: string): string | undefined {
  return /^executions\/(ex_[0-9a-f]{24})\./.exec(key)?.[1];
}

/** An upload is a part of a request that has not been checked yet. */
export function newBatchKey(batchId: string, kind: 'upload' | 'input' | 'results'): string {
  return `${BATCHES_FOLDER}${batchId}.${kind}.${randomBytes(8).toString('hex')}`;
}

/** Returns undefined for a key that `newBatchKey` did not make. */
export function batchIdIn(key: string): string | undefined {
  return /^batches\/(batch_[0-9a-f]{18})\./.exec(key)?.[1];
}

export function packKey(id: string): string {
  return PACKS_FOLDER + id;
}

/** Returns the ids of a pack and of the draft that wrote it, or undefined for a key that is not a pack's. */
export function packIn(key: string): { id: string; draft: string } | undefined {
  const [, draft, number] = /^packs\/([0-9a-f]{24})([0-9a-f]{8})\b/.exec(key) ?? [];
  return draft ? { id: draft + number, draft } : undefined;
}
