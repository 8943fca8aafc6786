// Fills a deployment that has no containers with made-up but plausible work, for pictures and checks of the layout.
import type { Redis } from 'ioredis';
import { onTestFinished } from 'vitest';
import { EgressLog } from '../../../../src/core/store/egress-log.js';
import { redisKeys } from '../../../../src/core/store/keyspace.js';
import { WorkerRegistry } from '../../../../src/core/store/worker-registry.js';
import { startAdminRig } from '../../../store/admin/admin-rig.js';
import { createBatch } from '../../../support/batches.js';

const CONFIG = `
keys:
  "*":
    keepRequest: true
    hosts: { allow: [pypi.org], ask: [github.com] }
    commands: { ask: [git push, rm -rf] }
`;
const KEY_NAMES = ['coding-agent', 'grader', 'data-analyst'];
const SCRIPT =
  '#!/bin/bash\n# Counts the most common words.\ntr -s " " "\\n" | sort | uniq -c | sort -rn | head -n "$1"\n';

/** This gives the same numbers between 0 and 1 at each run. */
function noise(seed: number) {
  return Math.abs(Math.sin(seed * 12.9898) * 43_758.5453) % 1;
}

async function addActivity(redis: Redis) {
  const now = Math.floor(Date.now() / 10_000);
  for (let ago = 0; ago <= 90; ago++) {
    const interval = now - ago;
    const burst = Math.exp(-(((ago - 34) / 9) ** 2));
    const total = 190 + 40 * Math.sin(ago / 7) + 330 * burst + 50 * noise(ago);
    const fields = {
      'status:succeeded': total * 0.84,
      'status:wrong_output': total * (0.04 + 0.07 * burst + 0.03 * noise(ago + 0.1)),
      'status:failed': total * (0.03 + 0.04 * noise(ago + 0.2)),
      'status:timed_out': total * 0.025 * noise(ago + 0.3),
      'status:out_of_memory': 2.5 * noise(ago + 0.4),
      [`latency:${Math.round(21.5 + 5 * burst + 1.5 * noise(ago + 0.5))}`]: total * 0.9,
      [`latency:${Math.round(29.5 + 4 * burst + 1.5 * noise(ago + 0.6))}`]: total * 0.08,
      [`latency:${Math.round(33.5 + 3.5 * burst + 1.5 * noise(ago + 0.7))}`]: total * 0.02,
      queued: 120 * burst ** 2 + 8 * noise(ago + 0.8),
      workers: ago > 12 && ago < 36 ? 3 : 2,
    };
    const named = Object.entries(fields).map(([name, value]) => [`${interval % 6}:${name}`, Math.round(value)]);
    await redis.hset(redisKeys.activity('*', String(Math.floor(interval / 6))), Object.fromEntries(named));
  }
}

async function addUsage(redis: Redis, keys: { id: string; name: string }[]) {
  const today = Math.floor(Date.now() / 86_400_000);
  for (const [index, { id, name }] of keys.entries()) {
    for (let ago = 0; ago < 30; ago++) {
      const executions = Math.round(((45 - ago) * 900 * (0.5 + noise(ago + index))) / (index + 1));
      await redis.hset(redisKeys.dailyUsage(String(today - ago)), {
        [`name:${id}`]: name,
        [`executions:${id}`]: executions,
        [`cpuMs:${id}`]: executions * 140,
        [`sandboxMbSeconds:${id}`]: executions * 9000,
        [`storedBytes:${id}`]: executions * 21_000,
        [`egressBytes:${id}`]: executions * 5000,
      });
    }
  }
}

async function addWorkers(redis: Redis) {
  const versionsByTemplate = {
    bash: { bash: '5.2.37' },
    python: { python: '3.13.5' },
    node: { javascript: '24.11.0' },
    base: {},
  };
  const offers = Object.entries(versionsByTemplate).map(([template, versions]) => ({
    template,
    image: 'sha256:0',
    versions,
  }));
  const statuses = ['worker-1', 'worker-2'].map((host, index) => ({
    v: 1 as const,
    id: `wk_${['3fa85c17d92b4e60', 'b71e04c9a6d8f235'][index]}`,
    host,
    whyNotReady: null,
    largest: { cpus: 16, memoryMb: 32_768 },
    offers,
    faults: {},
    sandboxes: { url: 'http://worker.invalid', secret: 'unused', room: 38 + 7 * index },
  }));
  const publish = () => Promise.all(statuses.map((status) => new WorkerRegistry(redis).publish(status)));
  await publish();
  const timer = setInterval(() => publish().catch(() => {}), 1000);
  onTestFinished(() => clearInterval(timer));
}

export function egressEntry(host: string, reason: string, fields: object = {}) {
  const isAllowed = reason === 'rule_matched';
  return {
    at: new Date().toISOString(),
    executionId: null,
    sandboxId: null,
    host,
    port: 443,
    decision: isAllowed ? 'allowed' : 'denied',
    reason,
    rule: isAllowed ? host : null,
    address: null,
    secrets: [],
    sentBytes: isAllowed ? 1840 : 0,
    receivedBytes: isAllowed ? 2_412_000 : 0,
    durationMs: 120,
    count: 1,
    ...fields,
  };
}

export async function addEgress(redis: Redis, { id, name }: { id: string; name: string }, entries: object[]) {
  const retention = { logEntries: 100_000, logRetentionMs: 3_600_000 };
  await new EgressLog(redis).append({ owner: id, keyName: name }, entries, retention);
}

export async function startSampleDeployment() {
  const rig = await startAdminRig({ config: CONFIG });
  const { admin, worker, redis } = rig;
  await addWorkers(redis);
  const clients = [];
  for (const name of KEY_NAMES) clients.push(await rig.newKey(name));
  const keys = (await admin.json('/v1/admin/keys')).keys.filter(({ name }) => KEY_NAMES.includes(name));

  const statuses = ['succeeded', 'succeeded', 'failed', 'succeeded', 'timed_out', 'wrong_output', 'succeeded'] as const;
  let executionId = '';
  for (let index = 0; index < 14; index++) {
    const metadata = { task: `word-count-${140 + index}`, model: index % 2 ? 'large' : 'small' };
    await clients[index % 3].submit({ language: 'bash', code: SCRIPT, stdin: 'a b a\n', metadata });
    executionId = await worker.run('     12 the\n      7 of\n      5 code\n', {}, statuses[index % 7]);
  }
  const executions = Array.from({ length: 40 }, (_, index) => ({ metadata: { problem: `sum-${index}` } }));
  const batch = await createBatch(clients[1], {
    defaults: { language: 'bash', code: SCRIPT },
    executions,
    metadata: { run: 'nightly' },
  });
  for (let index = 0; index < 28; index++) await worker.run('', {}, statuses[index % 7]);
  await clients[0].submit({ template: 'bash', command: ['git', 'push', 'origin', 'main'], env: { GIT_TRACE: '1' } });
  await clients[2].submit({ language: 'bash', code: 'curl https://github.com', network: { allow: ['github.com'] } });
  await clients[2].post({ language: 'bash', code: 'true', network: { allow: ['example.com'] } });
  const entries = [
    egressEntry('pypi.org', 'rule_matched'),
    egressEntry('huggingface.co', 'no_rule', { count: 3, executionId }),
  ];
  await addEgress(redis, keys[0], entries);
  await addUsage(redis, keys);
  await addActivity(redis);
  return { ...rig, executionId, batchId: batch.id };
}
