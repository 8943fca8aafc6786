import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { readSettings } from '../../../src/server/settings.js';
import { readTracingSettings } from '../../../src/server/tracing/settings.js';
import { read, table } from '../../support/doc-pages.js';

type Env = Record<string, string>;

const ON = { OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector.invalid' };

function settingsFrom(env: Env) {
  return readTracingSettings(readSettings(env).readVariable);
}

it.each<Env>([
  {},
  { OTEL_EXPORTER_OTLP_ENDPOINT: '', OTEL_TRACES_EXPORTER: '' },
  { OTEL_SERVICE_NAME: 'other', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
  { ...ON, OTEL_SDK_DISABLED: 'TRUE', OTEL_TRACES_EXPORTER: 'zipkin' },
  { ...ON, OTEL_TRACES_EXPORTER: 'none', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
])('leaves traces off with %j', (env) => {
  expect(settingsFrom(env)).toBeUndefined();
});

it.each<[Env, object]>([
  [ON, { url: 'https://collector.invalid/v1/traces', protocol: 'http/protobuf', sampler: 'parentbased_always_on' }],
  [{ OTEL_TRACES_EXPORTER: 'otlp', OTEL_SDK_DISABLED: 'false' }, { url: 'http://localhost:4318/v1/traces' }],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://own.invalid/in' }, { url: 'http://own.invalid/in' }],
  [{ ...ON, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://own.invalid/in' }, { url: 'http://own.invalid/in' }],
  [
    { ...ON, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'HTTP/JSON' },
    { protocol: 'http/json' },
  ],
  [{ ...ON, OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.25' }, { sampledRatio: 0.25 }],
  [{ ...ON, OTEL_TRACES_SAMPLER: 'always_on', OTEL_TRACES_SAMPLER_ARG: 'unused' }, { sampler: 'always_on' }],
])('turns them on with %j', (env, settings) => {
  expect(settingsFrom(env)).toMatchObject(settings);
});

it.each<[Env, string | RegExp]>([
  [{ OTEL_TRACES_EXPORTER: 'zipkin' }, 'OTEL_TRACES_EXPORTER is "zipkin"'],
  [{ OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'grpc' }, 'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL is "grpc"'],
  [{ OTEL_TRACES_SAMPLER: 'xray' }, 'OTEL_TRACES_SAMPLER is "xray"'],
  [
    { OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '10%' },
    'OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1.',
  ],
  [{ OTEL_BSP_MAX_QUEUE_SIZE: 'Infinity' }, 'OTEL_BSP_MAX_QUEUE_SIZE must be a number'],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'user:secret@collector:4318' }, /^OTEL_EXPORTER_OTLP_ENDPOINT must be a URL[^@]+$/],
])('refuses %j', (env, message) => {
  expect(() => settingsFrom({ ...ON, ...env })).toThrow(message);
});

it('has Compose pass each variable of the manual to the api and the worker', () => {
  const listed = table('docs/monitoring.md', 'Variable').flatMap(([cell]) => cell.split(', '));
  const names = listed.flatMap((name) => [name, name.replace('_OTLP_', '_OTLP_TRACES_')]);
  expect(names).toContain('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT');
  const { services } = parse(read('docker-compose.yml'), { merge: true });
  for (const { environment } of [services.api, services.worker]) {
    expect(environment).toMatchObject(Object.fromEntries(names.map((name) => [name, `\${${name}:-}`])));
  }
});
