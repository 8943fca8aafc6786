// Serves images as a registry with no TLS does, to callers who have its login. It lasts for one test.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { sha256 } from '../../src/core/system/sha256.js';
import { HOST_PLATFORM } from '../../src/worker/engines/layers/archive.js';
import { tarOf } from './tar.js';

const LOGIN = btoa('operator:secret');

export const digestOf = (content) => `sha256:${sha256(content)}`;

/** Each layer is a list of files. */
export async function imageOf(files: Parameters<typeof tarOf>[0][]) {
  const layers = await Promise.all(files.map((each) => tarOf(each)));
  const [os, architecture] = HOST_PLATFORM.split('/');
  const config = { os, architecture, config: { Env: ['A=b'] }, rootfs: { diff_ids: layers.map(digestOf) } };
  return { config, layers };
}

export async function startMockRegistry({ host = '127.0.0.1' } = {}) {
  const blobs = new Map<string, Buffer>();
  const requested: string[] = [];
  const redirect = { origin: '' };
  let connections = 0;
  const server = createServer(({ url = '', headers }, response) => {
    const digest = url.split('/').at(-1) ?? '';
    if (headers.authorization !== `Basic ${LOGIN}`)
      return response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    if (redirect.origin) return response.writeHead(307, { location: redirect.origin + url }).end();
    requested.push(digest);
    response.writeHead(blobs.has(digest) ? 200 : 404).end(blobs.get(digest));
  }).listen(0, host);
  onTestFinished(() => void server.close().closeAllConnections());
  server.on('connection', () => connections++);
  await once(server, 'listening');
  const address = `${host}:${(server.address() as AddressInfo).port}`;

  const put = (content: Buffer) => {
    blobs.set(digestOf(content), content);
    return { digest: digestOf(content), size: content.length };
  };
  const putJson = (value: object) => put(Buffer.from(JSON.stringify(value)));
  /** Returns the image's name, with its digest. */
  const add = ({ config, layers }: Awaited<ReturnType<typeof imageOf>>) => {
    const manifest = putJson({ config: putJson(config), layers: layers.map((layer) => put(gzipSync(layer))) });
    return `${address}/tools/image@${manifest.digest}`;
  };
  return {
    address,
    add,
    blobs,
    requested,
    redirect,
    connectionCount: () => connections,
    dockerConfig: JSON.stringify({ auths: { [address]: { auth: LOGIN } } }),
  };
}
