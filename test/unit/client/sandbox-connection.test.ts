import { expect, it } from 'vitest';
import { HttpConnection } from '../../../src/client/connection.js';
import { SandboxConnection } from '../../../src/client/sandboxes/sandbox-connection.js';

it.each([
  ['kills the command, if the sandbox still runs', 200, true],
  ['sends nothing that could resume a paused sandbox', 502, false],
])("after a command's stream breaks, %s", async (_name, health, isKilled) => {
  const paths: string[] = [];
  const connection = new HttpConnection({
    url: 'http://fumehood.invalid',
    apiKey: 'key',
    fetch: async (url) => {
      const { pathname } = new URL(url);
      paths.push(pathname);
      if (pathname !== '/process.Process/Start')
        return Response.json({}, { status: pathname === '/health' ? health : 200 });
      return new Response(new ReadableStream({ pull: (stream) => stream.error(new TypeError('terminated')) }));
    },
  });
  const sandbox = new SandboxConnection(connection, 'id', 'base', 'token');
  const events = sandbox.runCommand({ argv: ['sleep', '9'], stdin: false }, new AbortController().signal);
  await expect(events.next()).rejects.toThrow(isKilled ? 'terminated' : 'was paused');
  expect(paths.includes('/process.Process/SendSignal')).toBe(isKilled);
});
