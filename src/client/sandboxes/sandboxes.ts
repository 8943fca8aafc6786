// Creates, lists and kills a key's sandboxes, for the command line, agents and the MCP tools. The package does not export this
// client, because E2B's SDKs are the public way to use sandboxes.
import type { z } from 'zod';
import type { SandboxHandle, SandboxInfo } from '../../core/contract/e2b/control-replies.js';
import type { NetworkOptions, newSandboxSchema } from '../../core/contract/e2b/control-requests.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { SANDBOX_ID_PATTERN } from '../../core/contract/sandbox.js';
import { HttpConnection, type HttpRequest } from '../connection.js';
import { FumehoodError } from '../errors.js';
import { listAllPages } from '../list-pages.js';
import { parseJson } from '../read-body.js';
import type { FumehoodOptions } from '../types.js';
import { SandboxConnection } from './sandbox-connection.js';

export type NewSandboxRequest = z.input<typeof newSandboxSchema>;

export function validateSandboxId(id: string): string {
  if (SANDBOX_ID_PATTERN.test(id)) return id;
  throw new FumehoodError(`${quoteForMessage(id)} is not the id of a sandbox, which is 24 small letters and digits.`);
}

function sandboxPath(id: string): string {
  return `/sandboxes/${validateSandboxId(id)}`;
}

export class SandboxClient {
  readonly connection: HttpConnection;

  constructor(options: FumehoodOptions) {
    this.connection = new HttpConnection(options);
  }

  create(request: NewSandboxRequest, signal?: AbortSignal): Promise<SandboxConnection> {
    const idempotencyKey = crypto.randomUUID();
    return this.connection.retries(signal).run(() => this.tryToCreate(request, idempotencyKey, signal));
  }

  /** Makes one attempt. */
  async tryToCreate(
    request: NewSandboxRequest,
    idempotencyKey: string,
    signal?: AbortSignal,
  ): Promise<SandboxConnection> {
    const headers = { 'idempotency-key': idempotencyKey };
    const body = JSON.stringify(request);
    const reply = await this.connection.text({ method: 'POST', path: '/v2/sandboxes', headers, body, signal });
    return this.toConnection(parseJson(reply));
  }

  /** Resumes the sandbox if it is paused. It then runs for at least `timeout` seconds, or the server's default time. */
  async connect(id: string, timeout?: number, signal?: AbortSignal): Promise<SandboxConnection> {
    const path = `/v2/sandboxes/${validateSandboxId(id)}/connect`;
    return this.toConnection(
      await this.connection.json({ method: 'POST', path, body: JSON.stringify({ timeout }), signal }),
    );
  }

  /** This resumes nothing. */
  async info(id: string, signal?: AbortSignal): Promise<SandboxInfo> {
    return this.connection.json({ method: 'GET', path: sandboxPath(id), signal });
  }

  /** This fails for a paused sandbox, and does not resume it. */
  async setTimeout(id: string, seconds: number, signal?: AbortSignal): Promise<void> {
    const body = JSON.stringify({ timeout: seconds });
    await this.send({ method: 'POST', path: `${sandboxPath(id)}/timeout`, body, signal });
  }

  async setNetwork(id: string, network: Partial<NetworkOptions>, signal?: AbortSignal): Promise<void> {
    await this.send({ method: 'PUT', path: `${sandboxPath(id)}/network`, body: JSON.stringify(network), signal });
  }

  async pause(id: string, signal?: AbortSignal): Promise<void> {
    await this.send({ method: 'POST', path: `${sandboxPath(id)}/pause`, signal });
  }

  async kill(id: string, signal?: AbortSignal): Promise<void> {
    await this.send({ method: 'DELETE', path: sandboxPath(id), signal });
  }

  /** Returns all of the key's sandboxes, newest first. */
  list(): Promise<SandboxInfo[]> {
    return listAllPages(this.connection, '/v2/sandboxes', 'sandboxes');
  }

  private async send(request: HttpRequest): Promise<void> {
    await this.connection.retries(request.signal).run(() => this.connection.text(request));
  }

  private toConnection({ sandboxID, templateID, envdAccessToken }: SandboxHandle): SandboxConnection {
    return new SandboxConnection(this.connection, sandboxID, templateID, envdAccessToken);
  }
}
