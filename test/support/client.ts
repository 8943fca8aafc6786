import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { type Execution, executionSchema } from '../../src/core/contract/execution.js';

export interface SentEvent {
  id: string;
  event: string;
  // biome-ignore lint/suspicious/noExplicitAny: each event has its own shape, and tests assert on it
  data: any;
}

/** Calls an api as a backend would. */
export class Client {
  constructor(
    readonly url: string,
    readonly key: string,
  ) {}

  fetch(path: string, init: RequestInit = {}) {
    return fetch(this.url + path, { ...init, headers: { authorization: `Bearer ${this.key}`, ...init.headers } });
  }

  post(body: unknown, headers: Record<string, string> = {}, signal?: AbortSignal) {
    return this.fetch('/v1/executions', {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { 'content-type': 'application/json', ...headers },
      signal,
    });
  }

  async json(path: string, init?: RequestInit) {
    return (await this.fetch(path, init)).json();
  }

  /** Submits an execution, and waits until it ends. */
  async run(body: object, headers?: Record<string, string>) {
    return executionOf(await this.post(body, headers), 200);
  }

  /** Like `run`, but can wait longer than the five minutes after which Node's fetch gives up. */
  async runPatiently(body: object) {
    const call = request(`${this.url}/v1/executions`, { method: 'POST', headers: { 'x-api-key': this.key } });
    const [reply] = await once(call.end(JSON.stringify(body)), 'response');
    return executionSchema.parse(await json(reply));
  }

  python(code: string, fields: object = {}) {
    return this.run({ language: 'python', code, ...fields });
  }

  bash(code: string, fields: object = {}) {
    return this.run({ language: 'bash', code, ...fields });
  }

  async submit(body: object, headers?: Record<string, string>) {
    return executionOf(await this.post(body, { prefer: 'respond-async', ...headers }), 202);
  }

  async get(id: string, waitMs = 0) {
    return executionOf(await this.fetch(`/v1/executions/${id}?waitMs=${waitMs}`), 200);
  }

  ended(id: string) {
    return this.get(id, 170_000);
  }

  async cancel(id: string) {
    return executionOf(await this.fetch(`/v1/executions/${id}/cancel`, { method: 'POST' }), 200);
  }

  async *events(id: string, lastEventId?: string) {
    yield* eventsOf(
      await this.fetch(`/v1/executions/${id}/events`, { headers: lastEventId ? { 'last-event-id': lastEventId } : {} }),
    );
  }

  /** Submits a program, and resolves once it has printed something, so it is truly running. */
  async begin(body: object, headers?: Record<string, string>) {
    const { id } = await this.submit(body, headers);
    for await (const { event } of this.events(id)) if (event === 'stdout') return id;
    throw new Error(`It ended with no output: ${JSON.stringify(await this.get(id))}`);
  }

  /** Sends a request that must be refused, and returns the problem in the reply. */
  async refusal(body: unknown, status = 400) {
    return problemOf(await this.post(body), status);
  }
}

export async function executionOf(response: Response, status: number): Promise<Execution> {
  const text = await response.text();
  expect(response.status, text.slice(0, 1000)).toBe(status);
  return executionSchema.parse(JSON.parse(text));
}

export async function problemOf(
  response: Response,
  status: number,
): Promise<{ code: string; detail: string; requestId: string }> {
  const text = await response.text();
  expect(response.status, text.slice(0, 1000)).toBe(status);
  expect(response.headers.get('content-type')).toContain('application/problem+json');
  return JSON.parse(text);
}

export async function* eventsOf(response: Response): AsyncGenerator<SentEvent> {
  expect(response.status).toBe(200);
  expect(response.headers.get('content-type')).toContain('text/event-stream');
  let pending = '';
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (pending + text).split('\n\n');
    pending = blocks.pop() ?? '';
    for (const block of blocks) {
      const [, id, event, data] = /^id: (.*?)\nevent: (.*?)\ndata: (.*)$/s.exec(block) ?? [];
      if (id) yield { id, event, data: JSON.parse(data) };
    }
  }
}

export async function all<T>(items: AsyncIterable<T>) {
  const collected: T[] = [];
  for await (const item of items) collected.push(item);
  return collected;
}

export function textOf(events: SentEvent[], stream = 'stdout') {
  return events.flatMap(({ event, data }) => (event === stream ? data.text : [])).join('');
}

/** This leaves out `starved`, which any busy program may rightly get while other tests have the cores. */
export function hintCodes({ hints }: Execution) {
  return hints?.map(({ code }) => code).filter((code) => code !== 'starved');
}
