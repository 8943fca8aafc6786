// Calls the routes of batches, and checks each reply against its schema.
import { expect } from 'vitest';
import { batchSchema } from '../../src/core/contract/batch.js';
import { executionSchema } from '../../src/core/contract/execution.js';
import type { Client } from './client.js';

export function postBatch(client: Client, body: unknown, headers: Record<string, string> = {}) {
  return client.fetch('/v1/batches', {
    method: 'POST',
    headers,
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
}

export async function batchOf(response: Response, status = 200) {
  const text = await response.text();
  expect(response.status, text.slice(0, 1000)).toBe(status);
  return batchSchema.parse(JSON.parse(text));
}

export async function createBatch(client: Client, body: unknown, headers?: Record<string, string>) {
  return batchOf(await postBatch(client, body, headers), 202);
}

export async function getBatch(client: Client, id: string, waitMs = 0) {
  return batchOf(await client.fetch(`/v1/batches/${id}?waitMs=${waitMs}`));
}

export function endedBatch(client: Client, id: string) {
  return getBatch(client, id, 170_000);
}

export async function resultsOf(client: Client, id: string, query = '') {
  const response = await client.fetch(`/v1/batches/${id}/results?${query}`);
  expect([response.status, response.headers.get('content-type')]).toEqual([200, 'application/x-ndjson; charset=utf-8']);
  const lines = (await response.text()).split('\n');
  expect(lines.pop()?.trim()).toBe('');
  return lines.map((line) => executionSchema.parse(JSON.parse(line)));
}

/** Each execution has its index as its code, and in its metadata. */
export function numbered(count: number, fields: object = {}) {
  const executions = Array.from({ length: count }, (_, index) => ({
    code: String(index),
    metadata: { n: String(index) },
  }));
  return { defaults: { language: 'bash', ...fields }, executions };
}

export const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
