// The client for registries, against a stand-in on loopback that asks for a token and keeps its layers on another host.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { requireAllowedImage } from '../../../src/core/policy/builds.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { Dialler, type DiallerOptions } from '../../../src/worker/egress/dialler.js';
import { SYSTEM_NETWORK_ACCESS } from '../../../src/worker/egress/network-access.js';
import { HOST_PLATFORM } from '../../../src/worker/engines/layers/archive.js';
import { RegistryClient } from '../../../src/worker/images/registry-client.js';

const LOGIN = { username: 'me', password: 'the-password' };
const BASIC = `Basic ${btoa('me:the-password')}`;
const [os, architecture] = HOST_PLATFORM.split('/');

async function startRegistry({
  grants = 'privateRanges: [127.0.0.1], hosts: ["layers.test:PORT"]',
  layersAt = 'http://layers.test',
  login = LOGIN,
  isBehindProxy = false,
} = {}) {
  const blobs = new Map<string, string>();
  const add = (content: string) => {
    const digest = `sha256:${createHash('sha256').update(content).digest('hex')}`;
    blobs.set(digest, content);
    return { digest, size: content.length };
  };
  const layer = add('a layer');
  const manifest = add(
    JSON.stringify({
      config: add(JSON.stringify({ os, architecture, config: { Env: ['A=b'] }, rootfs: { diff_ids: [] } })),
      layers: [layer],
    }),
  );
  const other = { ...add('{}'), platform: { os: 'windows', architecture } };
  blobs.set('v1', JSON.stringify({ manifests: [other, { ...manifest, platform: { os, architecture } }] }));

  const seen: IncomingMessage[] = [];
  const serve = (request: IncomingMessage, response: ServerResponse) => {
    const { url = '', headers } = request;
    const name = url.split('/').at(-1) ?? '';
    seen.push(request);
    if (headers.host?.startsWith('layers.')) return response.end(blobs.get(name));
    if (url.startsWith('/token'))
      return response
        .writeHead(headers.authorization === BASIC ? 200 : 401)
        .end(`{"token": "t", "echo": "${headers.authorization}"}`);
    if (headers.authorization !== 'Bearer t') {
      return response
        .writeHead(401, { 'www-authenticate': `Bearer realm="http://registry.test:${port}/token",service="s"` })
        .end();
    }
    if (url.includes('/blobs/')) return response.writeHead(307, { location: `${layersAt}:${port}/${name}` }).end();
    return response.writeHead(blobs.has(name) ? 200 : 404).end(blobs.get(name));
  };
  const server = createServer(serve).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const { port } = server.address() as { port: number };

  // The stand-in takes no CONNECT, so whatever is left to it as a proxy is unreachable.
  const proxy = `proxy: { url: "http://127.0.0.1:${port}", resolvesNames: true, except: [registry.test] }`;
  const config = parseConfig(
    `egress: { addresses: { registry.test: 127.0.0.1, layers.test: 127.0.0.1 }, ${isBehindProxy ? proxy : ''} }
keys: { default: { registries: ["http://registry.test:${port}"], ${grants.replace('PORT', String(port))} } }`,
    'fumehood.yaml',
  );
  const policy = policyOf(config, 'default');
  const dialler = new Dialler({
    settings: () => config.egress,
    networkAccess: { ...SYSTEM_NETWORK_ACCESS, resolve: async () => ['127.0.0.1'] },
    log: createLog('silent'),
  } as DiallerOptions);
  const clientFor = (version = ':v1') =>
    new RegistryClient({
      ...requireAllowedImage(`registry.test:${port}/a/b${version}`, policy),
      login,
      policy,
      dialler,
      signal: new AbortController().signal,
    });
  return { clientFor, blobs, layer, manifest, seen, policy };
}

it("logs in, picks this host's platform, and sends no login on to the host of the layers", async () => {
  const { clientFor, layer, seen } = await startRegistry();
  const client = clientFor();
  const manifest = await client.manifest();
  expect([manifest.layers, await client.variables(manifest)]).toEqual([[layer], { A: 'b' }]);
  expect(String(await buffer(client.blob(layer)))).toBe('a layer');
  const toLayers = seen.filter(({ headers }) => headers.host?.startsWith('layers.'));
  expect(toLayers.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
  expect(seen.find(({ url }) => url?.startsWith('/token'))?.url).toBe(
    '/token?service=s&scope=repository%3Aa%2Fb%3Apull',
  );
});

it('refuses bytes that differ from their digest', async () => {
  const { clientFor, blobs, layer, manifest } = await startRegistry();
  for (const content of ['A layer', 'a layer and more']) {
    blobs.set(layer.digest, content);
    await expect(buffer(clientFor().blob(layer))).rejects.toThrow('do not match their digest');
  }
  blobs.set(manifest.digest, `${blobs.get(manifest.digest)} `);
  await expect(clientFor(`@${manifest.digest}`).manifest()).rejects.toThrow('do not match their digest');
});

it('says why an image cannot be had, and repeats no password', async () => {
  await expect((await startRegistry()).clientFor(':v2').manifest()).rejects.toThrow(/has no such image\.$/);
  const refused = await startRegistry({ login: { username: 'me', password: 'wrong' } });
  await expect(refused.clientFor().manifest()).rejects.toThrow(
    /^The registry registry.test:\d+ refused the login, or has no such image\.$/,
  );
  expect(() => requireAllowedImage('python', refused.policy)).toThrow('{ registries: ["docker.io"] }');
  expect(() => requireAllowedImage('me:wrong@ghcr.io/a', refused.policy)).toThrow(/^(?!.*wrong)/);
});

it.each([
  ['a private registry, with no privateRanges', { grants: 'hosts: []' }, 'has no public address', 0],
  ['a host that is not granted, with no TLS', { grants: 'privateRanges: [127.0.0.1]' }, 'no TLS', 3],
  [
    'a private host that is not granted',
    { grants: 'privateRanges: [127.0.0.1]', layersAt: 'https://layers.test' },
    'has no public address',
    3,
  ],
])('does not reach %s', async (_, options, message, requests) => {
  const { clientFor, layer, seen } = await startRegistry(options);
  await expect(buffer(clientFor().blob(layer))).rejects.toThrow(message);
  expect(seen).toHaveLength(requests);
});

it('looks up a host that is not granted itself, even behind a proxy that resolves names', async () => {
  const { clientFor, layer } = await startRegistry({ layersAt: 'https://inside.test', isBehindProxy: true });
  await expect(buffer(clientFor().blob(layer))).rejects.toThrow(/inside\.test.*has no public address/);
});
