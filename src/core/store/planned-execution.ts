// An execution that an api has checked and planned, and how its request is stored.
import { BUILT_TEMPLATES } from '../config/template.js';
import type { ExecutionSpec } from '../contract/execution.js';
import { keyRevoked, Problem } from '../contract/problems.js';
import type { ObjectStore } from '../storage/object-store.js';
import { newObjectKey } from './object-keys.js';
import { type JobSize, queueName } from './queues.js';

/** A request that is larger than this goes to storage. */
export const MAX_INLINE_INPUT_BYTES: number = 64 * 1024;

/** A batch's files of requests hold this as JSON, so it is also a storage format. */
export interface PlannedExecution {
  spec: ExecutionSpec;
  /** Whether the execution also needs a compiler's container. */
  compiles: boolean;
  checker?: JobSize['checker'];
  /** The tree of the snapshot that it starts from, which its record then holds until it ends. */
  tree?: string;
  /** The tree of its template, if that was built through the API. The record holds this too. */
  image?: string;
  queueTimeoutMs: number;
  keepRequest?: boolean;
}

/** Exactly one of `input` and `inputFile` is set. */
export interface StoredInput {
  inputBytes: number;
  input?: string;
  inputFile?: string;
}

export interface StoredRequest {
  isKept: boolean;
  /** This is the request as JSON, or the object that has it. It is undefined once the request has been dropped. */
  content: string | { key: string; sizeBytes: number } | undefined;
}

export function requestOfRecord(record: Partial<Record<string, string>>): StoredRequest {
  const key = record.inputFile ?? record.requestFile;
  const content = key ? { key, sizeBytes: Number(record.inputBytes ?? record.requestBytes) } : record.input;
  return { isKept: record.keepRequest !== undefined, content };
}

/** `runtime` is the one that the key's policy requires. */
export function queueOf({ spec, image }: PlannedExecution, runtime: string | undefined): string {
  return queueName({ template: image ? BUILT_TEMPLATES : spec.template, runtime });
}

/** `input` is the request as JSON. */
export async function storeInput(objects: ObjectStore, id: string, input: string): Promise<StoredInput> {
  const inputBytes = Buffer.byteLength(input);
  if (inputBytes <= MAX_INLINE_INPUT_BYTES) return { inputBytes, input };
  const inputFile = newObjectKey(id, 'input');
  await objects.put(inputFile, Buffer.from(input));
  return { inputBytes, inputFile };
}

/** These are the scripts' names for what can be lost between the planning of a request and its record. */
export const GONE_NAMES = ['revoked', 'snapshotGone', 'templateGone'] as const;

export function goneMeanwhile(name: (typeof GONE_NAMES)[number]): Problem {
  switch (name) {
    case 'revoked':
      return keyRevoked();
    case 'snapshotGone':
      return new Problem('invalid_request', 'snapshot: it was deleted or replaced while this request arrived.');
    case 'templateGone':
      return new Problem('unknown_template', 'template: it was deleted while this request arrived.');
  }
}
