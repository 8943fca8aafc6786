// Calls into a sandbox, with its access token and without the session. Only a sandbox's screen loads this file.
import { Buffer } from 'buffer/';
import { parseJson } from '../../client/read-body.js';
import { SandboxConnection } from '../../client/sandboxes/sandbox-connection.js';
import type { SandboxHandle } from '../../core/contract/e2b/control-replies.js';
import type { EntryInfo } from '../../core/contract/e2b/envd/filesystem-routes.js';
import type { Bytes } from '../bytes.js';
import { formatBytes } from '../format.js';
import { keylessConnection } from './session.js';

// The client's code for sandboxes needs Node's Buffer, and a function that browsers offer only over HTTPS.
Object.assign(globalThis, { Buffer });
if (!isSecureContext) Object.assign(crypto, { randomUUID: () => crypto.getRandomValues(new Uint32Array(4)).join('-') });

const KILL_PATH = '/process.Process/SendSignal';

/** A kill must outlive the page, or closing a tab would leave its shell running. */
const http = keylessConnection((url, init) => fetch(url, { ...init, keepalive: url.endsWith(KILL_PATH) }));

export class SandboxAccess {
  readonly connection: SandboxConnection;

  constructor(private readonly handle: SandboxHandle) {
    this.connection = new SandboxConnection(http, handle.sandboxID, handle.templateID, handle.envdAccessToken);
  }

  async list(path: string, signal: AbortSignal): Promise<EntryInfo[]> {
    const reply = await this.post('/filesystem.Filesystem/ListDir', { path, depth: 1 }, signal);
    return parseJson<{ entries?: EntryInfo[] }>(reply).entries ?? [];
  }

  async stat(path: string, signal: AbortSignal): Promise<EntryInfo> {
    return parseJson<{ entry: EntryInfo }>(await this.post('/filesystem.Filesystem/Stat', { path }, signal)).entry;
  }

  /** The bound is checked on the bytes themselves, because a file can grow after it was listed. */
  async read(path: string, maxBytes: number, signal: AbortSignal): Promise<Bytes> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of await this.connection.readFile(path, signal)) {
      size += chunk.length;
      if (size > maxBytes) throw new Error(`The file is over ${formatBytes(maxBytes)}. Fetch it with E2B's SDK.`);
      chunks.push(chunk);
    }
    return new Uint8Array(await new Blob(chunks as Bytes[]).arrayBuffer());
  }

  async write(path: string, file: Blob, signal: AbortSignal): Promise<void> {
    await this.connection.writeFile(path, globalThis.Buffer.from(await file.arrayBuffer()), signal);
  }

  async kill(pid: number): Promise<void> {
    await this.post(KILL_PATH, { process: { pid }, signal: 'SIGNAL_SIGKILL' });
  }

  private post(path: string, message: object, signal?: AbortSignal): Promise<string> {
    const headers = { 'e2b-sandbox-id': this.handle.sandboxID, 'x-access-token': this.handle.envdAccessToken };
    return http.text({ method: 'POST', path, headers, body: JSON.stringify(message), signal });
  }
}
