// Creates, lists and kills a key's sandboxes, for the command line and the MCP tools. The package does not export this
// client, because E2B's SDKs are the public way to use sandboxes.
import type { z } from 'zod';
import type { SandboxHandle, SandboxInfo } from '../../core/contract/e2b/control-replies.js';
import type { newSandboxSchema } from '../../core/contract/e2b/control-requests.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { SANDBOX_ID_PATTERN } from '../../core/contract/sandbox.js';
import { HttpConnection, type HttpRequest } from '../connection.js';
import { FumehoodError } from '../errors.js';
import { listAllPages } from '../list-pages.js';
import type { FumehoodOptions } from '../types.js';
import { SandboxConnection } from './sandbox-connection.js';

export function validateSandboxId(id: string): string {
  if (SANDBOX_ID_PATTERN.test(id)) return id;
  throw new FumehoodError(`${quoteForMessage(id)} is not the id of a sandbox, which is 24 small letters and digits.`);
}

export class SandboxClient {
  private readonly connection: HttpConnection;

  constructor(options: FumehoodOptions) {
    this.connection = new HttpConnection(options);
  }

  create(request: z.input<typeof newSandboxSchema>, signal?: AbortSignal): Promise<SandboxConnection> {
    const headers = { 'idempotency-key': crypto.randomUUID() };
    return this.requestConnection({
      method: 'POST',
      path: '/v2/sandboxes',
      headers,
      body: JSON.stringify(request),
      signal,
    });
  }

  /** Resumes the sandbox if it is paused. It then runs for at least `timeout` seconds, or the server's default time. */
  async connect(id: string, timeout?: number, signal?: AbortSignal): Promise<SandboxConnection> {
    const path = `/v2/sandboxes/${validateSandboxId(id)}/connect`;
    return this.requestConnection({ method: 'POST', path, body: JSON.stringify({ timeout }), signal });
  }

  async kill(id: string, signal?: AbortSignal): Promise<void> {
    const request: HttpRequest = { method: 'DELETE', path: `/sandboxes/${validateSandboxId(id)}`, signal };
    await this.connection.retries(signal).run(() => this.connection.text(request));
  }

  /** Returns all of the key's sandboxes, newest first. */
  list(): Promise<SandboxInfo[]> {
    return listAllPages(this.connection, '/v2/sandboxes', 'sandboxes');
  }

  private async requestConnection(request: HttpRequest): Promise<SandboxConnection> {
    const { sandboxID, templateID, envdAccessToken } = await this.connection.json<SandboxHandle>(request);
    return new SandboxConnection(this.connection, sandboxID, templateID, envdAccessToken);
  }
}
