import { expect, it } from 'vitest';
import { deployApi } from '../support/deployment.js';

const SECRET = { TOKEN: 'long-enough' };

it.each([
  [{}, 'secrets.A: the variable TOKEN'],
  [
    { ...SECRET, OTEL_EXPORTER_OTLP_ENDPOINT: 'http://a.invalid', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
    'OTEL_EXPORTER_OTLP_PROTOCOL',
  ],
])('with %j, fails only the check for a worker', async (env, message) => {
  const deployment = deployApi({ config: 'secrets: { A: { env: TOKEN, hosts: [a.example.invalid] } }' });
  expect((await deployment.cli(['config', 'check'], env)).code).toBe(0);
  const checked = await deployment.cli(['config', 'check', '--worker'], env);
  expect(checked).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect((await deployment.cli(['config', 'check', '--worker'], SECRET)).code).toBe(0);
});
