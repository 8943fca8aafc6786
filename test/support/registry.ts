import { once } from 'node:events';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { docker } from './docker.js';

/** Starts a real registry for one test, and returns its address. */
export async function startRegistry() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const address = `127.0.0.1:${(probe.address() as { port: number }).port}`;
  await once(probe.close(), 'close');
  // The registry listens on the daemon's own loopback address, which the daemon trusts without TLS.
  const id = await docker(
    'run',
    '--detach',
    '--network=host',
    `--env=REGISTRY_HTTP_ADDR=${address}`,
    process.env.TEST_REGISTRY_IMAGE ?? 'registry:2',
  );
  onTestFinished(async () => void (await docker('rm', '--force', '--volumes', id)));
  return address;
}
