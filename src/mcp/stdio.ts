import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { FumehoodOptions } from '../client/index.js';
import { MB } from '../contract/disk.js';
import { messageOf } from '../system/errors.js';
import { createMcpServer } from './server.js';

/** As much as a server takes by default. */
const MOST_MESSAGE_BYTES = 32 * MB;

/** Until the client closes stdin, or `stop`. Calls that are still under way are then cancelled. */
export async function serveOnStdio(
  access: FumehoodOptions,
  stop: AbortSignal,
  log: (text: string) => void,
): Promise<void> {
  const server = createMcpServer(access, (error) => log(messageOf(error)));
  server.onerror = (error) => log(error.message.slice(0, 200));
  const closed = new Promise<void>((resolve) => {
    server.onclose = resolve;
  });
  await server.connect(new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MOST_MESSAGE_BYTES }));
  process.stdin.once('end', () => server.close());
  stop.addEventListener('abort', () => server.close());
  await closed;
  process.stdin.destroy();
}
