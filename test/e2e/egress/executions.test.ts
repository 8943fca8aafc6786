// These tests cover executions that are allowed to reach some hosts.
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { all, Client, hintCodes } from '../../support/client.js';
import { egressConfig, KEY, PLACEHOLDER, useEgress } from '../../support/egress.js';

const bench = useEgress(['python', 'node', 'bash'], (own) => ({
  pool: { max: 0 },
  templates: { python: { network: { allow: [own.secure('api')], secrets: ['API_KEY'] } } },
}));
const { mock } = bench;

const CURL = 'curl -sS';

describe('an allowed host', () => {
  it('answers curl over HTTP and HTTPS, and each connection is logged', async () => {
    const allow = [bench.plain('open'), bench.secure('open')];
    const result = await bench.client.bash(
      `${CURL} http://${allow[0]}/hello; head -c 3000000 /dev/zero | ${CURL} --data-binary @- https://${allow[1]}/count`,
      { network: { allow } },
    );
    expect(result).toMatchObject({ stdout: 'hello3000000', stderr: '', hints: [], isolation: { egress: allow } });
    const entries = await bench.log(`executionId=${result.id}`);
    const common = { host: 'open.mock.test', decision: 'allowed', reason: 'rule_matched', address: '127.0.0.1' };
    expect(entries).toMatchObject([
      { ...common, port: mock.httpsPort, rule: allow[1] },
      { ...common, port: mock.httpPort, rule: allow[0] },
    ]);
    expect(entries[0].sentBytes).toBeGreaterThan(3_000_000);
    expect(entries[1].receivedBytes).toBeGreaterThan('hello'.length);
    expect(await bench.service.metric('fumehood_egress_bytes_total{direction="sent"}')).toBeGreaterThan(3_000_000);
  });

  it("answers Node's fetch and https, also for 150 calls at once", async () => {
    const allow = [bench.plain('open'), bench.secure('open'), bench.secure('api')];
    const code = `
      const get = (url) => fetch(url).then((reply) => reply.text());
      console.log(await get('http://${allow[0]}/hello'), await get('https://${allow[1]}/hello'), await get('https://${allow[2]}/hello?node'));
      const headers = { connection: 'close' };
      const many = Array.from({ length: 150 }, () => fetch('http://${allow[0]}/hello', { headers }).then((reply) => reply.text()));
      console.log(new Set(await Promise.all(many)));
      require('https').get('https://${allow[1]}/hello', (reply) => reply.pipe(process.stdout));`;
    const network = { allow, secrets: ['API_KEY'] };
    expect(
      await bench.client.run({ language: 'javascript', code, network, limits: { timeoutMs: 120_000 } }),
    ).toMatchObject({
      stdout: "hello hello hello\nSet(1) { 'hello' }\nhello",
      stderr: '',
    });
    expect(mock.saw('?node')).toMatchObject([{ headers: { authorization: `Bearer ${KEY}` } }]);
  });

  it('answers a program that half-closes, and lets go of one that hangs up', async () => {
    const allow = [bench.plain('open')];
    // There are more hang-ups than a container may have connections, so the last call needs them to be noticed.
    const code = `
import os, socket, urllib.parse
proxy = urllib.parse.urlparse(os.environ["HTTP_PROXY"])
def ask(path):
    connection = socket.create_connection((proxy.hostname, proxy.port))
    connection.sendall(f"GET http://${allow[0]}{path} HTTP/1.1\\r\\n\\r\\n".encode())
    return connection
for _ in range(70):
    with ask("/endless") as connection, connection.makefile("rb") as reply:
        while reply.readline() != b"first\\n": pass
        reply.readline()
connection = ask("/hello")
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read().splitlines()[-1])`;
    const result = await bench.client.python(code, { network: { allow }, limits: { timeoutMs: 60_000 } });
    expect(result).toMatchObject({ stdout: 'hello\n', stderr: '' });
  });

  it("is the template's when the request names none, in every case of an execution", async () => {
    const code = `import urllib.request as r; print(r.urlopen("https://${bench.secure('api')}/hello?urllib").read().decode())`;
    const result = await bench.client.python(code, { cases: [{}, {}] });
    expect(result.cases).toMatchObject([{ stdout: 'hello\n' }, { stdout: 'hello\n' }]);
    expect(mock.saw('?urllib').map(({ headers }) => headers.authorization)).toEqual([`Bearer ${KEY}`, `Bearer ${KEY}`]);
  });
});

describe('another host', () => {
  it('is refused, logged, named in a hint, and summed up as a rule', async () => {
    const allow = [bench.secure('open')];
    const urls = [
      'https://outside.invalid',
      'https://outside.invalid',
      'https://outside.invalid:8443',
      `http://${bench.plain('open')}`,
    ];
    const result = await bench.client.bash(urls.map((url) => `${CURL} ${url}/hello?denied`).join('\n'), {
      network: { allow },
    });
    expect(mock.saw('?denied')).toEqual([]);
    expect(result.stderr).toContain('403');
    expect(result.stdout).toContain(`Fumehood denied ${bench.plain('open')}`);
    expect(hintCodes(result)).toEqual(['egress_denied']);
    for (const text of ['outside.invalid:443', 'Retrying will not help', `only ${allow[0]}`])
      expect(result.hints[0].message).toContain(text);

    const entries = await bench.log(`executionId=${result.id}&decision=denied`);
    expect(entries[0]).toMatchObject({
      host: 'open.mock.test',
      port: mock.httpPort,
      reason: 'not_requested',
      rule: null,
    });
    const listing = await bench.deployment.cli(['egress', 'log', '--execution', result.id]);
    expect(listing.stdout).toMatch(/default +ex_\w+ +outside\.invalid +443 +denied +no_rule/);
    const { stdout } = await bench.deployment.cli(['egress', 'log', '--summary', '--execution', result.id]);
    expect(stdout).toMatch(/default +outside\.invalid +no_rule +2 /);
    const { default: before } = parse(egressConfig(mock)).keys;
    expect(parse(stdout.slice(stdout.indexOf('#'))).keys.default).toEqual({
      ...before,
      hosts: [...before.hosts, 'outside.invalid', 'outside.invalid:8443'],
    });
  });

  it('is a 403 that names it, if the policy does not have it', async () => {
    const ask = (network: object) => bench.client.refusal({ language: 'bash', code: 'true', network }, 403);
    expect(await ask({ allow: [bench.secure('open'), 'Example.Invalid.'] })).toMatchObject({
      code: 'policy_denied',
      detail: expect.stringContaining('may not reach example.invalid'),
    });
    expect((await ask({ allow: [bench.secure('api')], secrets: ['OTHER'] })).detail).toContain('no secret "OTHER"');
  });

  it('is all of them with an empty allow list, whatever the template has', async () => {
    const code = 'import os; print([name for name in os.environ if "proxy" in name.lower() or name == "API_KEY"])';
    expect(await bench.client.python(code, { network: { allow: [] } })).toMatchObject({
      stdout: '[]\n',
      isolation: { egress: [] },
    });
  });

  it('is not reached by a direct socket, and nor is an allowed one', async () => {
    const code = `
import socket
print(socket.if_nameindex()[0][1], len(open("/proc/net/route").readlines()) <= 1)
try: socket.create_connection(("127.0.0.1", ${mock.httpsPort}))
except OSError as error: print(type(error).__name__)
try: socket.getaddrinfo("api.mock.test", ${mock.httpsPort})
except OSError as error: print(type(error).__name__)`;
    const result = await bench.client.python(code);
    expect(result.stdout).toBe('lo True\nConnectionRefusedError\ngaierror\n');
    expect(await bench.log(`executionId=${result.id}`)).toEqual([]);
  });
});

describe('a secret', () => {
  const run = (code: string) =>
    bench.client.bash(code, {
      network: { allow: [`*.mock.test:${mock.httpsPort}`, bench.plain('api')], secrets: ['API_KEY'] },
    });
  const call = `${CURL} -H "Authorization: Bearer $API_KEY"`;

  it('reaches its host, and is nowhere that the program, Redis or a log could show', async () => {
    const result = await run(`
      echo $API_KEY; ${call} -i https://${bench.secure('api')}/echo?secret
      env; cat /proc/[0-9]*/environ 2>/dev/null; grep -rs -e 'sk-[l]ive' -e 'PRIVATE [K]EY' /tmp /dev/shm /home /.fumehood; true`);
    expect(mock.saw('?secret')).toMatchObject([{ isSecure: true, headers: { authorization: `Bearer ${KEY}` } }]);
    const masked = `Bearer ${'*'.repeat(KEY.length)}`;
    for (const text of [`${PLACEHOLDER}\n`, `x-echo: ${masked}`, `"authorization":"${masked}"`])
      expect(result.stdout).toContain(text);
    const entries = await bench.log(`executionId=${result.id}`);
    expect(entries).toMatchObject([{ host: 'api.mock.test', secrets: ['API_KEY'] }]);

    const redis = bench.deployment.redis();
    const read = {
      string: ['GET'],
      hash: ['HGETALL'],
      set: ['SMEMBERS'],
      stream: ['XRANGE', '-', '+'],
      zset: ['ZRANGE', 0, -1],
      list: ['LRANGE', 0, -1],
    };
    const stored = await Promise.all(
      (await redis.keys('*')).map(async (key) => {
        const [command, ...args] = read[await redis.type(key)] ?? ['EXISTS'];
        return redis.call(command, key, ...args);
      }),
    );
    expect(JSON.stringify(stored)).toContain(PLACEHOLDER);
    const everything = [
      result,
      await all(bench.client.events(result.id)),
      stored,
      bench.service.logs,
      bench.service.stderr,
    ];
    expect(JSON.stringify(everything)).not.toMatch(/sk-live|PRIVATE KEY/);
  });

  it('does not follow a redirect, a forged Host header, plain HTTP or a false certificate', async () => {
    const api = bench.secure('api');
    const other = bench.secure('other');
    const result = await run(`
      ${call} --location-trusted 'https://${api}/redirect?to=https://${other}/hello%3Fredirected'; echo
      ${call} -H 'Host: ${other}' https://${api}/hello?forged-a
      ${call} -H 'Host: ${api}' https://${other}/hello?forged-b; echo
      ${call} http://${bench.plain('api')}/hello?plain
      ${call} https://${bench.secure('forged')}/hello?certificate`);
    expect(result.stdout.split('\n')).toEqual([
      'hello',
      expect.stringContaining('is not the host that was asked for'),
      'hello',
      expect.stringContaining('only ever sent over https'),
      expect.stringContaining('certificate could not be verified'),
      '',
    ]);
    for (const mark of ['/hello?redirected', '?forged-b'])
      expect(mock.saw(mark)).toMatchObject([{ headers: { authorization: `Bearer ${PLACEHOLDER}` } }]);
    expect(['?forged-a', '?plain', '?certificate'].flatMap((mark) => mock.saw(mark))).toEqual([]);
  });

  it('is refused at the request if none of its hosts is allowed', async () => {
    const network = { allow: [bench.secure('open')], secrets: ['API_KEY'] };
    expect((await bench.client.refusal({ language: 'bash', code: 'true', network })).detail).toContain(
      `API_KEY is only for ${bench.secure('api')}`,
    );
  });

  it('stops a worker from starting if it is missing, and `config check` warns of that', async () => {
    const missing = "secrets.API_KEY: the variable MOCK_API_KEY is not set in the worker's environment.";
    expect(await bench.deployment.cli(['worker'], { MOCK_API_KEY: '' })).toMatchObject({
      code: 1,
      stderr: `error: ${missing}\n`,
    });
    expect(await bench.deployment.cli(['config', 'check'], { MOCK_API_KEY: '' })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(missing),
    });
  });

  it('ends the execution before it runs if it goes missing later', async () => {
    const hosts = [bench.secure('api')];
    const more = { secrets: { LATE: { file: 'absent', hosts } }, keys: { late: { hosts, secrets: ['LATE'] } } };
    bench.deployment.write('fumehood.yaml', egressConfig(mock, { ...more, pool: { max: 0 } }));
    const late = new Client(bench.client.url, (await bench.deployment.cli(['keys', 'create', 'late'])).stdout.trim());
    const request = { language: 'bash', code: 'echo ran', network: { allow: hosts, secrets: ['LATE'] } };
    await expect
      .poll(async () => (await late.post(request)).json())
      .toMatchObject({
        stdout: '',
        error: { code: 'worker_refused', message: expect.stringContaining('secrets.LATE') },
      });
    expect((await late.json('/v1/egress-log')).entries).toEqual([]);
  });
});

it('pages through the log', async () => {
  const whole = await bench.log('limit=1000');
  const paged = [];
  for (let cursor = ''; cursor !== undefined; ) {
    const { entries, nextCursor } = await bench.client.json(`/v1/egress-log?limit=70${cursor}`);
    paged.push(...entries);
    cursor = nextCursor ? `&cursor=${nextCursor}` : undefined;
  }
  expect(whole.length).toBeGreaterThan(70);
  expect(paged).toEqual(whole);
});

it('gives a follower of the log only what is new', async () => {
  const { newestCursor } = await bench.client.json('/v1/egress-log?limit=1');
  const request = {
    language: 'bash',
    code: 'curl -s https://new.mock.test',
    network: { allow: [bench.secure('open')] },
  };
  await bench.client.run(request);
  const page = await bench.client.json(`/v1/egress-log?after=${newestCursor}`);
  expect(page.entries).toMatchObject([{ host: 'new.mock.test' }]);
  expect(await bench.client.json(`/v1/egress-log?after=${page.newestCursor}`)).toEqual({
    entries: [],
    nextCursor: null,
    newestCursor: null,
  });
});
