import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { onTestFinished } from 'vitest';

const SECRET = `whsec_${Buffer.from('a secret that is only for tests').toString('base64')}`;

/** Answers with each of the statuses in turn, and then with 204. The specification's own library checks each signature. */
export async function startReceiver(statuses: number[] = []) {
  // biome-ignore lint/suspicious/noExplicitAny: tests assert on the events
  const received: { id: unknown; path: string | undefined; event: any }[] = [];
  const server = createServer(async (request, response) => {
    const event = new Webhook(SECRET).verify(await text(request), request.headers as Record<string, string>);
    received.push({ id: request.headers['webhook-id'], path: request.url, event });
    response.writeHead(statuses.shift() ?? 204, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return {
    received,
    port,
    host: `127.0.0.1:${port}`,
    webhook: { url: `http://127.0.0.1:${port}/hook?a=1`, secret: SECRET },
  };
}
