import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { discardBody } from '../../../src/worker/sandboxes/envd/request-body.js';
import { readUploads } from '../../../src/worker/sandboxes/envd/uploads.js';

it('does not read a form far ahead of the files that have been consumed, however small they are', async () => {
  let sent = 0;
  function* form() {
    for (; sent < 3000; sent++) {
      yield Buffer.from(
        `--b\r\nContent-Disposition: form-data; name="file"; filename="${sent}"\r\n\r\n${'x'.repeat(4000)}\r\n`,
      );
    }
    yield Buffer.from('--b--\r\n');
  }
  const headers = { 'content-type': 'multipart/form-data; boundary=b' };
  const request = Object.assign(Readable.from(form(), { objectMode: false }), { headers }) as IncomingMessage;
  let consumed = 0;
  for await (const { filename, content } of readUploads(request)) {
    if (consumed === 0) await sleep(300);
    expect(sent - consumed).toBeLessThan(100);
    expect(filename).toBe(String(consumed));
    expect(await text(content)).toHaveLength(4000);
    consumed++;
  }
  expect(consumed).toBe(3000);
});

it.each([
  ['gave up', true],
  ['never began', false],
])('discards the rest of a compressed body whose reader %s', async (_name, reads) => {
  const member = gzipSync(Buffer.alloc(10 * 1024 * 1024));
  const headers = { 'content-encoding': 'gzip' };
  const body = Readable.from(Array(100).fill(member), { objectMode: false });
  const request = Object.assign(body, { headers }) as IncomingMessage;
  for await (const { content } of readUploads(request)) {
    if (reads) for await (const _chunk of content) break;
  }
  expect(request.readableEnded).toBe(false);
  discardBody(request);
  await expect.poll(() => request.readableEnded).toBe(true);
});
