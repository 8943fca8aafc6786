// Builds, lists and deletes a key's templates, for the command line. The package does not export this client, because
// E2B's SDKs are the public way to do that from a program.
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import type { BuildLogEntry } from '../core/contract/builds.js';
import type {
  BuildStatusReply,
  NewBuildReply,
  newBuildSchema,
  StartBuildBody,
  TemplateInfo,
  UploadReply,
} from '../core/contract/e2b/templates.js';
import { HttpConnection, type HttpRequest } from './connection.js';
import { listAllPages } from './list-pages.js';
import type { FumehoodOptions } from './types.js';

const POLL_INTERVAL_MS = 200;

export type BuildHandle = Pick<NewBuildReply, 'templateID' | 'buildID'>;

export class TemplateClient {
  private readonly connection: HttpConnection;

  constructor(options: FumehoodOptions) {
    this.connection = new HttpConnection(options);
  }

  begin(request: z.input<typeof newBuildSchema>): Promise<NewBuildReply> {
    return this.connection.json({ method: 'POST', path: '/v3/templates', body: JSON.stringify(request) });
  }

  /** `pack` is called only if the server lacks the files. */
  async upload({ templateID }: BuildHandle, hash: string, pack: () => Promise<Uint8Array>): Promise<void> {
    const path = `/templates/${templateID}/files/${hash}`;
    const { present, url } = await this.connection.json<UploadReply>({ method: 'GET', path });
    if (present) return;
    // The server may not know the address by which we reach it, so only the token is taken from its URL.
    const headers = { 'content-type': 'application/octet-stream' };
    await this.send({ method: 'PUT', path: path + new URL(url).search, headers, body: await pack() });
  }

  start({ templateID, buildID }: BuildHandle, request: StartBuildBody): Promise<void> {
    return this.send({
      method: 'POST',
      path: `/v2/templates/${templateID}/builds/${buildID}`,
      body: JSON.stringify(request),
    });
  }

  /** Passes on the whole log, as it grows, and returns the status once the build is not running. */
  async follow(
    { templateID, buildID }: BuildHandle,
    onEntry: (entry: BuildLogEntry) => void,
  ): Promise<BuildStatusReply> {
    for (let offset = 0; ; ) {
      const path = `/templates/${templateID}/builds/${encodeURIComponent(buildID)}/status?logsOffset=${offset}`;
      const build = await this.connection.json<BuildStatusReply>({ method: 'GET', path });
      for (const entry of build.logEntries) onEntry(entry);
      offset += build.logEntries.length;
      if (build.logEntries.length > 0) continue;
      if (build.status !== 'building') return build;
      await sleep(POLL_INTERVAL_MS);
    }
  }

  get(name: string): Promise<TemplateInfo> {
    return this.connection.json({ method: 'GET', path: `/v2/templates/${encodeURIComponent(name)}` });
  }

  list(): Promise<TemplateInfo[]> {
    return listAllPages(this.connection, '/v2/templates', 'templates');
  }

  /** The same route deletes snapshots, so the name is first looked up as a template's. */
  async delete(name: string): Promise<void> {
    await this.get(name);
    await this.send({ method: 'DELETE', path: `/templates/${encodeURIComponent(name)}` });
  }

  private async send(request: HttpRequest): Promise<void> {
    await this.connection.retries(undefined).run(() => this.connection.text(request));
  }
}
