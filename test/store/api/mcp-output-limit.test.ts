import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { expect, it } from 'vitest';
import { generateKey } from '../../../src/core/store/key-records.js';
import { bareHost } from '../../support/bare-host.js';
import { Client as HttpClient } from '../../support/client.js';
import { until } from '../../support/deployment.js';

it("lets run_code's own limit on output give way to the key's maximum, but not one that was asked for", async () => {
  const host = bareHost();
  const key = generateKey();
  const config = host.write('f.yaml', 'keys: { default: { limits: { outputBytes: 1000 } } }');
  const { url } = await host.startApi({ FUMEHOOD_API_KEY: key, FUMEHOOD_CONFIG: config });
  const http = new HttpClient(url, key);
  await until('the key', async () => (await http.fetch('/v1/executions')).ok);
  const mcp = new Client({ name: 'test', version: '1' });
  await mcp.connect(
    new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers: { 'x-api-key': key } } }),
  );
  const run = (limits?: object) =>
    mcp.callTool({ name: 'run_code', arguments: { language: 'bash', code: ':', limits } });

  expect(JSON.stringify(await run({ outputBytes: 2000 }))).toContain('1000 or less');
  const answer = run();
  const newest = async () => (await http.json('/v1/executions')).executions[0];
  await expect.poll(newest, { timeout: 20_000 }).toBeDefined();
  expect((await http.cancel((await newest()).id)).limits.outputBytes).toBe(1000);
  expect(JSON.stringify(await answer)).toContain('Status: cancelled');
  await mcp.close();
});
