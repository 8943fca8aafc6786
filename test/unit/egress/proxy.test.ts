import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { MockHosts } from '../../support/mock-hosts.js';
import { hear, KEY, listening, PUBLIC_ADDRESS, sendGet, startProxy, WITH_SECRET } from './rig.js';

const PLACEHOLDER = 'fumehood-API_KEY-placeholder';

const mock = new MockHosts();
beforeAll(async () => {
  await mock.start();
});
afterAll(() => mock.close());

const STARS = '*'.repeat(KEY.length);

describe('names', () => {
  it.each([
    ['Allowed.EXAMPLE.com.', 'allowed.example.com'],
    ['XN--BCHER-KVA.example.com', 'xn--bcher-kva.example.com'],
  ])('%s is checked, resolved and sent as %s', async (spelling, name) => {
    const { get, resolved, dialled } = await startProxy(mock, {
      network: { allow: ['allowed.example.com', 'bücher.example.com'] },
    });
    expect(await get(`http://${spelling}/echo`, `Host: ${spelling}\r\nProxy-Authorization: x\r\n`)).toContain(
      JSON.stringify({ host: name, connection: 'keep-alive' }),
    );
    expect([resolved, dialled]).toEqual([[name], [`${PUBLIC_ADDRESS} 80`]]);
  });

  it.each([
    'evil.test',
    'evil.test\0.example.com',
    'evil.test%00.example.com',
    'evil.test\\.example.com',
    'a.example.com@evil.test',
    'a.example.com:443@evil.test',
    'а.exаmple.com',
    'a.example.com..',
    'example.com',
    PUBLIC_ADDRESS,
  ])('%j is neither resolved nor dialled', async (host) => {
    const { get, tunnel, resolved, dialled } = await startProxy(mock, { network: { allow: ['*.example.com'] } });
    expect(await get(`http://${host}/`)).toMatch(/^HTTP\/1.1 403 .*Retrying will not help/);
    expect((await tunnel(`${host}:443`)).answer).toMatch(/^HTTP\/1.1 403 /);
    expect([...resolved, ...dialled]).toEqual([]);
  });

  it('allows nothing with an empty list, and no other port without a rule', async () => {
    const allowsNothing = await startProxy(mock, { network: { allow: [] } });
    expect(await allowsNothing.get('http://example.com/')).toMatch(/^HTTP\/1.1 403 /);
    const allowsAnyHost = await startProxy(mock);
    expect((await allowsAnyHost.tunnel('example.com:22')).answer).toMatch(/^HTTP\/1.1 403 /);
  });
});

describe('the address guard', () => {
  it.each([
    '127.0.0.1',
    '0x7f.1',
    '2130706433',
    '[::1]',
    '[::ffff:7f00:1]',
    '[::ffff:169.254.169.254]',
    '0',
    '[64:ff9b::a00:1]',
  ])('refuses %s, written out', async (host) => {
    const { tunnel, dialled, closeAndGetReasons } = await startProxy(mock, { policy: { hosts: ['*', '0.0.0.0/0'] } });
    expect((await tunnel(`${host}:443`)).answer).toContain('no public address');
    expect([dialled, await closeAndGetReasons()]).toEqual([[], ['private_address']]);
  });

  it('dials only the public addresses of a name, and checks each new DNS answer', async () => {
    const answers = [['10.0.0.1', PUBLIC_ADDRESS], ['169.254.169.254', '::ffff:10.0.0.1', 'fd00::1'], []];
    const { get, resolved, dialled, closeAndGetReasons, entries } = await startProxy(mock, {
      resolve: () => answers.shift(),
    });
    for (const status of [200, 403, 502]) {
      expect(await get('http://rebinding.test/hello')).toContain(`HTTP/1.1 ${status} `);
    }
    expect([resolved.length, dialled]).toEqual([3, [`${PUBLIC_ADDRESS} 80`]]);
    expect((await closeAndGetReasons()).sort()).toEqual(['private_address', 'rule_matched', 'unresolved']);
    expect(entries.find(({ decision }) => decision === 'denied')).toMatchObject({
      address: '169.254.169.254',
      rule: '*',
    });
  });

  it('refuses a denied range, public or not, whatever the policy says', async () => {
    const { get, dialled, closeAndGetReasons } = await startProxy(mock, {
      egress: { deniedRanges: [PUBLIC_ADDRESS, '10.0.0.0/8'] },
      policy: { hosts: ['*', '10.0.0.1'], privateRanges: ['10.0.0.0/8'] },
    });
    for (const host of ['a.test', '10.0.0.1']) expect(await get(`http://${host}/hello`)).toContain('HTTP/1.1 403 ');
    expect([dialled, await closeAndGetReasons()]).toEqual([[], ['deny_rule', 'deny_rule']]);
    await expect(startProxy(mock, { egress: { deniedRanges: ['a.test'] } })).rejects.toThrow('deniedRanges');
    const unchecked = { deniedRanges: ['10.0.0.0/8'], proxy: { url: 'http://proxy.test', resolvesNames: true } };
    await expect(startProxy(mock, { egress: unchecked })).rejects.toThrow('resolvesNames');
  });

  it('lets through the ranges that the operator has named, and no others', async () => {
    const policy = { hosts: ['*', '192.168.1.5:80'], privateRanges: ['10.1.0.0/16'] };
    const table = { 'in.test': '10.1.2.3', 'out.test': '10.2.0.1', 'alias.test': '192.168.1.5' };
    const { get, dialled } = await startProxy(mock, { policy, resolve: (name) => [table[name]] });
    for (const host of [...Object.keys(table), '192.168.1.5', '192.168.1.6']) await get(`http://${host}/hello`);
    expect(dialled).toEqual(['10.1.2.3 80', '192.168.1.5 80']);
  });
});

describe('a tunnel', () => {
  it.each([
    ['passed through', {}],
    ['terminated at the proxy', WITH_SECRET],
  ])('that is %s carries TLS only for the name that was allowed', async (_how, options) => {
    const { openTls, closeAndGetReasons } = await startProxy(mock, options);
    expect(await sendGet(await openTls('api.example.com'), '/hello', 'Host: api.example.com\r\n')).toMatch(/hello$/);
    await expect(openTls('api.example.com', 'other.example.com')).rejects.toThrow(/disconnected|ECONNRESET|alert/);
    expect((await closeAndGetReasons()).sort()).toEqual(['name_mismatch', 'rule_matched']);
  });

  it('carries nothing but TLS to port 443, and checks each Host header to port 80', async () => {
    const { tunnel, closeAndGetReasons, entries } = await startProxy(mock);
    expect(await sendGet((await tunnel('a.test:443')).socket, '/hello?clear').catch(() => '')).toBe('');
    const { socket } = await tunnel('a.test:80');
    socket.write('GET /hello HTTP/1.1\r\nHost: a.test\r\n\r\n');
    expect(await sendGet(socket, '/hello?second', 'Host: b.test\r\n')).toMatch(/200 OK.*hello.*403 /s);
    expect(await sendGet((await tunnel('a.test:80')).socket, 'http://b.test/hello?absolute')).toContain(' 403 ');
    expect([...mock.saw('?second'), ...mock.saw('?absolute')]).toEqual([]);
    expect(await closeAndGetReasons()).toContain('name_mismatch');
    expect(entries[0]).toMatchObject({ reason: 'bad_request', port: 443, sentBytes: 0 });
  });

  it('carries any protocol to a port that a rule names, where the server may speak first and last', async () => {
    const server = createServer({ allowHalfOpen: true }, (peer) => {
      peer.write('banner ');
      peer.on('end', () => peer.end(' bye')).pipe(peer, { end: false });
    });
    const hosts = ['db.test:5432'];
    const { open } = await startProxy(mock, {
      policy: { hosts },
      network: { allow: hosts },
      ports: { 5432: await listening(server) },
    });
    const socket = open();
    const received = hear(socket);
    socket.write('CONNECT db.test:5432 HTTP/1.1\r\n\r\n');
    await expect.poll(() => received.text).toMatch(/banner $/);
    socket.end('query');
    await expect.poll(() => received).toEqual({ text: expect.stringMatching(/banner query bye$/), isClosed: true });
  });
});

describe('a secret', () => {
  it('is set on each request of a kept connection, and on one that names https to the proxy itself', async () => {
    const { openTls, get, dialled } = await startProxy(mock, WITH_SECRET);
    const socket = await openTls('api.example.com');
    const received = hear(socket);
    for (const count of [1, 2]) {
      socket.write('GET /hello?kept HTTP/1.1\r\nHost: api.example.com\r\nX-Forwarded-Host: evil.test\r\n\r\n');
      await expect.poll(() => received.text.split('hello').length - 1).toBe(count);
    }
    expect(dialled).toHaveLength(1);
    await get('https://api.example.com/hello?kept');
    const headers = {
      host: 'api.example.com',
      authorization: `Bearer ${KEY}`,
      'accept-encoding': 'identity',
      connection: 'keep-alive',
    };
    expect(mock.saw('?kept')).toEqual(Array(3).fill({ isSecure: true, url: '/hello?kept', headers }));
  });

  it('is masked in a compressed reply, and a reply that cannot be read is not passed on', async () => {
    const { get } = await startProxy(mock, WITH_SECRET);
    const decoded = await get('https://api.example.com/encoded?as=gzip');
    expect(decoded).toContain(`Bearer ${STARS}`);
    expect(decoded).not.toContain('content-encoding');
    expect(await get('https://api.example.com/encoded?as=zstd')).toMatch(/^HTTP\/1.1 502 /);
  });

  it('opens a WebSocket and is masked there, and no other upgrade is made', async () => {
    const { openTls } = await startProxy(mock, WITH_SECRET);
    const upgrade = async (protocol: string) => {
      const socket = await openTls('api.example.com');
      socket.write(
        `GET /${protocol} HTTP/1.1\r\nHost: api.example.com\r\nConnection: upgrade\r\nUpgrade: ${protocol}\r\n\r\n`,
      );
      return { socket, received: hear(socket) };
    };
    const { socket, received } = await upgrade('websocket');
    await expect.poll(() => received.text).toContain(`hello Bearer ${STARS}, yes`);
    socket.write('ping\n');
    await expect.poll(() => received.text).toMatch(/ping\n$/);
    expect(mock.saw('/websocket')).toMatchObject([{ headers: { authorization: `Bearer ${KEY}` } }]);
    const other = await upgrade('h2c');
    await expect.poll(() => other.received.text).toContain(' 404 ');
    expect(mock.saw('/h2c')[0].headers).not.toHaveProperty('upgrade');
  });

  it('goes as Basic authentication, is chosen by its placeholder, and stops when the key loses it', async () => {
    const secrets = ['API_KEY', 'GIT'];
    const { get, setPolicy } = await startProxy(mock, {
      policy: { secrets },
      network: { secrets },
      secrets: { GIT: { env: 'GIT', hosts: ['api.example.com'], username: 'me' } },
    });
    const send = (placeholder: string) =>
      get('https://api.example.com/echo?chosen', `Authorization: ${placeholder}\r\n`);
    const pair = btoa('me:value-of-GIT');
    expect(await send('fumehood-GIT-placeholder')).toContain(`Basic ${'*'.repeat(pair.length)}`);
    await send(PLACEHOLDER);
    setPolicy({});
    expect(await send(PLACEHOLDER)).toContain('secret_missing');
    expect(mock.saw('?chosen').map(({ headers }) => headers.authorization)).toEqual([`Basic ${pair}`, `Bearer ${KEY}`]);
  });
});

describe('limits', () => {
  const startDownload = async ({ open }: Awaited<ReturnType<typeof startProxy>>, path = '/endless') => {
    const socket = open();
    socket.write(`GET http://a.test${path} HTTP/1.1\r\n\r\n`);
    return { socket, received: hear(socket) };
  };

  it('cuts a download at the limit on bytes, and tells the next request why', async () => {
    const proxy = await startProxy(mock, { egress: { bytes: 2 << 20 } });
    const { received } = await startDownload(proxy, '/large?mib=50');
    await expect.poll(() => received.isClosed).toBe(true);
    expect(received.text.length).toBeLessThanOrEqual(2 << 20);
    expect(await proxy.get('http://a.test/hello')).toContain('the limit on bytes is used up');
    expect(await proxy.closeAndGetReasons()).toEqual(['byte_limit', 'byte_limit']);
  });

  it('closes a connection that is idle, and one whose host the policy has lost', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance'] });
    onTestFinished(() => {
      vi.useRealTimers();
    });
    const idle = await startProxy(mock, { egress: { idleMs: 1000 } });
    const withdrawn = await startProxy(mock);
    const streams = [await startDownload(idle), await startDownload(withdrawn), { received: hear(idle.open()) }];
    for (const { received } of streams.slice(0, 2)) await expect.poll(() => received.text).toContain('first');
    withdrawn.setPolicy({ hosts: [] });
    const closedAfterAWhile = async () => {
      await vi.advanceTimersByTimeAsync(500);
      return streams.map(({ received }) => received.isClosed);
    };
    await expect.poll(closedAfterAWhile).toEqual([true, true, true]);
    expect([await idle.closeAndGetReasons(), await withdrawn.closeAndGetReasons()]).toEqual([['idle'], ['no_rule']]);
  });

  it("queues connections past a container's limit, and refuses those past the worker's", async () => {
    const proxy = await startProxy(mock, { egress: { connections: 1 } });
    const first = await startDownload(proxy);
    const second = await startDownload(proxy);
    await expect.poll(() => first.received.text).toContain('first');
    expect(proxy.dialled).toHaveLength(1);
    first.socket.destroy();
    await expect.poll(() => second.received.text).toContain('first');

    const crowded = await startProxy(mock, { egress: { workerConnections: 1 } });
    await startDownload(crowded);
    const refused = hear(crowded.open());
    await expect.poll(() => refused.text).toMatch(/^HTTP\/1.1 503 /);
  });

  it('counts every denial of a flood in few entries, and keeps them through an outage', async () => {
    const { get, store, gateway, entries } = await startProxy(mock, { network: { allow: [] } });
    store.isDown = true;
    await Promise.all(Array.from({ length: 400 }, (_, index) => get(`http://host-${index}.test/`)));
    await gateway.close();
    store.isDown = false;
    await expect.poll(() => entries.reduce((sum, { count }) => sum + count, 0)).toBe(400);
    expect(entries.length).toBeLessThan(400);
    expect(gateway.connections.denials).toHaveLength(10);
  });
});

describe("the operator's proxy", () => {
  async function startWithUpstreamProxy(settings: object) {
    const connectRequests: string[] = [];
    const server = createHttpServer().on('connect', ({ url, headers }, socket) => {
      connectRequests.push(`${url} ${atob(headers['proxy-authorization']?.split(' ')[1] ?? '')}`);
      if (url.startsWith('refused.')) {
        socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
        return;
      }
      const upstream = connect(url.endsWith(':80') ? mock.httpPort : mock.httpsPort, '127.0.0.1');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket
        .on('error', () => {})
        .pipe(upstream.on('error', () => {}))
        .pipe(socket);
    });
    const proxy = { url: 'http://proxy.test:3128', username: 'me', password: { env: 'PASSWORD' }, ...settings };
    const resolve = (name: string) => [name === 'private.test' ? '10.0.0.1' : PUBLIC_ADDRESS];
    const ports = { 3128: await listening(server) };
    return { connectRequests, ...(await startProxy(mock, { ...WITH_SECRET, resolve, egress: { proxy }, ports })) };
  }

  it('is sent the address that was checked, except for the hosts that go direct', async () => {
    const { get, openTls, connectRequests, dialled } = await startWithUpstreamProxy({ except: ['direct.test'] });
    for (const url of ['http://a.test', 'https://api.example.com', 'http://direct.test']) {
      expect(await get(`${url}/hello`)).toMatch(/hello$/);
    }
    expect(await sendGet(await openTls('a.test'), '/hello', 'Host: a.test\r\n')).toMatch(/hello$/);
    expect(await get('http://private.test/')).toContain(' 403 ');
    expect(connectRequests).toEqual([80, 443, 443].map((port) => `${PUBLIC_ADDRESS}:${port} me:value-of-PASSWORD`));
    expect(dialled.filter((each) => each !== 'proxy.test 3128')).toEqual([`${PUBLIC_ADDRESS} 80`]);
  });

  it('is sent the name if it resolves names, but never a private address', async () => {
    const { get, connectRequests, resolved } = await startWithUpstreamProxy({ resolvesNames: true });
    expect(await get('http://a.test/hello')).toMatch(/hello$/);
    expect(await get('http://refused.test/')).toContain(' 502 ');
    expect(await get('http://10.0.0.1/')).toContain(' 403 ');
    expect([connectRequests.map((each) => each.split(' ')[0]), resolved]).toEqual([
      ['a.test:80', 'refused.test:80'],
      [],
    ]);
  });
});
