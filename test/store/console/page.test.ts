// How an api serves the console's files.
import { expect, it } from 'vitest';
import { startRig } from '../rig.js';

it('serves one page at every deep link, with a new nonce each time, and with no key', async () => {
  const { api } = await startRig();
  const nonces = new Set<string>();
  const paths = ['/console', '/console/', '/console/executions/ex_1?tab=code'];
  for (const path of paths) {
    const reply = await fetch(api.url + path);
    const policy = reply.headers.get('content-security-policy') ?? '';
    const nonce = /script-src 'nonce-([\w+/=]{24})' 'strict-dynamic';/.exec(policy)?.[1] ?? '';
    nonces.add(nonce);
    expect(policy.split('; ')).toEqual(expect.arrayContaining(["default-src 'none'", "frame-ancestors 'none'"]));
    expect(reply.headers.get('cache-control')).toBe('no-store');
    expect(await reply.text()).toContain(`.js" nonce="${nonce}"`);
  }
  expect(nonces.size).toBe(paths.length);
  const frame = await fetch(`${api.url}/console/frame`);
  expect(frame.headers.get('content-security-policy')).toMatch(/^sandbox allow-scripts; default-src 'none';/);
});

it('serves its assets compressed and for good, with their licences, and no other file', async () => {
  const { api } = await startRig();
  const script = /src="([^"]+)"/.exec(await (await fetch(`${api.url}/console`)).text())?.[1];
  const get = (encoding: string) => fetch(api.url + script, { headers: { 'accept-encoding': encoding } });
  const replies = [await get('gzip, br'), await get('identity'), await get('gzip;q=0')];
  expect(replies.map(({ headers }) => headers.get('content-encoding'))).toEqual(['gzip', null, null]);
  expect(replies[0].headers.get('cache-control')).toContain('immutable');
  const [compressed, plain] = await Promise.all(replies.map((reply) => reply.text()));
  expect(compressed).toBe(plain);
  // An import of a value from the contract would bring all of zod, and so would the editor, if it were not lazy.
  expect(plain.length).toBeLessThan(200_000);

  for (const name of ['missing.js', '..%2Findex.html', '..%2F..%2Fcli%2Fmain.js', '%00.js']) {
    expect((await fetch(`${api.url}/console/assets/${name}`)).status, name).toBe(404);
  }
  const licences = await (await fetch(`${api.url}/console/licenses.txt`)).text();
  for (const name of ['preact', 'dompurify', '@xterm/xterm', '@fontsource-variable/inter']) {
    expect(licences).toMatch(new RegExp(`^${name} \\d`, 'm'));
  }
});
