// The docs' tables, against the code.

import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_CONFIG, parseConfig } from '../../../src/core/config/config.js';
import { DEFAULT_EGRESS_LIMITS } from '../../../src/core/config/egress-schema.js';
import { READY_AGENTS } from '../../../src/core/config/ready-agents.js';
import { CATEGORY_BY_ACTION } from '../../../src/core/contract/admin/audit.js';
import { DECISION_BY_REASON } from '../../../src/core/contract/egress-log.js';
import { hintSchema, SERVICE_ERROR_IS_RETRYABLE, statusSchema } from '../../../src/core/contract/execution.js';
import { DEFAULT_LIMITS, MAX_LIMITS } from '../../../src/core/contract/limits.js';
import { PROBLEM_STATUS } from '../../../src/core/contract/problems.js';
import { requestSchema } from '../../../src/core/contract/request.js';
import { Metrics } from '../../../src/core/telemetry/metrics.js';
import { variablesSchema } from '../../../src/server/settings.js';
import { blocks, PAGES, read, table } from '../../support/doc-pages.js';

const EXECUTIONS = 'docs/executions.md';
const names = (path: string, heading: string) =>
  table(path, heading)
    .map(([name]) => name)
    .sort();
const pairs = (path: string, heading: string, column = 1) =>
  Object.fromEntries(table(path, heading).map((row) => [row[0], row[column]]));
const asText = (record: object) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, String(value)]));

it('lists every setting, with its default', () => {
  expect(names('docs/configuration.md', 'Variable')).toEqual(Object.keys(variablesSchema.shape).sort());
  expect(pairs('docs/configuration.md', 'Variable')).toMatchObject(asText(variablesSchema.parse({})));
});

it('lists every field, status, hint and error', () => {
  expect(names(EXECUTIONS, 'Field')).toEqual(Object.keys(requestSchema.shape).sort());
  expect(names(EXECUTIONS, 'Status')).toEqual([...statusSchema.options].sort());
  expect(names(EXECUTIONS, 'Hint')).toEqual([...hintSchema.shape.code.options].sort());
  expect(pairs(EXECUTIONS, 'Code')).toEqual(asText(PROBLEM_STATUS));
  expect(pairs(EXECUTIONS, 'Fault')).toEqual(asText(SERVICE_ERROR_IS_RETRYABLE));
});

it('gives every limit, with its default and maximum', () => {
  const { cpus: _cpus, diskMb: _diskMb, ...fixed } = MAX_LIMITS;
  expect(pairs(EXECUTIONS, 'Limit')).toEqual(asText({ cpuMs: 'none', ...DEFAULT_LIMITS }));
  expect(pairs(EXECUTIONS, 'Limit', 2)).toMatchObject(asText(fixed));
  expect(parseConfig(blocks('docs/configuration.md', 'yaml')[0], 'f').limits.compile).toEqual(
    DEFAULT_CONFIG.limits.compile,
  );
});

it('gives the default quotas, and the defaults of sandboxes and builds', () => {
  expect(parse(blocks('docs/e2b.md', 'yaml')[0]).sandboxes).toEqual(DEFAULT_CONFIG.sandboxes);
  expect(blocks('docs/builds.md', 'yaml').map((each) => parse(each).builds)).toContainEqual(DEFAULT_CONFIG.builds);
  expect(parse(blocks('docs/administration.md', 'yaml')[0]).audit).toEqual(DEFAULT_CONFIG.audit);
  const yaml = blocks('docs/configuration.md', 'yaml').find((each) => each.startsWith('quotas:')) ?? '';
  expect(parse(yaml).quotas).toEqual(DEFAULT_CONFIG.quotas);
});

it('gives every reason of the egress log, and the defaults of egress', () => {
  expect(pairs('docs/network.md', 'Reason')).toEqual(DECISION_BY_REASON);
  expect(blocks('docs/network.md', 'yaml').map((yaml) => parse(yaml).egress)).toContainEqual(DEFAULT_EGRESS_LIMITS);
});

it('lists every action of the audit log, in its category', () => {
  const documented = table('docs/administration.md', 'Category').flatMap(([category, actions]) =>
    actions.match(/\w+\.\w+/g).map((action) => [action, category]),
  );
  expect(Object.fromEntries(documented)).toEqual(CATEGORY_BY_ACTION);
});

it('lists every ready agent, with its providers', () => {
  const rows = READY_AGENTS.map(({ name, title, providers, resumeFlags }) => [
    name,
    title,
    providers.join(', '),
    expect.stringMatching(resumeFlags ? /^Yes/ : /^No/),
  ]);
  expect(table('docs/agents.md', 'Name')).toEqual(rows);
});

it('lists every metric, with its labels', () => {
  const own = Object.values(new Metrics()).filter((metric) => metric.labelNames);
  expect(pairs('docs/operations.md', 'Metric')).toEqual(
    Object.fromEntries(own.map(({ name, labelNames }) => [name, labelNames.join(', ')])),
  );
});

it.each(PAGES)('%s has valid config examples, and links that lead somewhere', (page) => {
  // That page's examples are the chart's values, which test/system/chart renders.
  if (page !== 'docs/kubernetes.md') for (const yaml of blocks(page, 'yaml')) parseConfig(yaml, page);
  for (const [, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    expect(existsSync(target), target).toBe(true);
    const headings = [...read(target).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
    if (anchor) expect(headings, target).toContain(anchor);
  }
});

it('has a row in CONTRIBUTING.md for each folder of src', () => {
  const folders = table('CONTRIBUTING.md', 'Folder in `src/`').map(([name]) => name);
  expect(folders.sort()).toEqual(readdirSync('src').sort());
});

it('imports dockerode only in the Docker engine', () => {
  const importers = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter(
    (name) => name.endsWith('.ts') && read(`src/${name}`).includes("from 'dockerode'"),
  );
  expect(new Set(importers.map(dirname))).toEqual(new Set(['worker/engines/docker']));
});
