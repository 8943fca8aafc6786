// Measures how long a checkout takes to reach an agent's sandbox, and whether the proxy holds a model's tokens back.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MB } from '../../src/core/contract/disk.js';
import { CLI } from '../support/deployment.js';
import { EgressBench } from '../support/egress.js';
import { TOKEN_INTERVAL_MS } from '../support/mock-hosts.js';
import { GIT_ENV, Repository } from '../support/repository.js';
import { percentile, printRatio, printTimes, sampleDuring, timed } from './figures.js';
import { interleave } from './interleave.js';
import { BenchTarget } from './target.js';

const FILES = 10_000;
const FILE_BYTES = 10_000;
const ROUNDS = 7;
const TOKENS = 200;
const run = promisify(execFile);

/** Each file is random base64, which git can't pack to less than three quarters of its size. */
function makeRepository(folder: string, fileBytes: number) {
  const repository = new Repository(mkdtempSync(join(folder, 'repository-')));
  repository.git('init', '--quiet');
  for (let index = 0; index < FILES; index++) {
    repository.write({ [`${index % 100}/${index}.txt`]: randomBytes((fileBytes * 3) / 4).toString('base64') });
  }
  repository.git('config', 'gc.auto', '0');
  repository.commit().git('gc', '--quiet');
  return repository;
}

/** Times the command from its start until a program in the copy has printed, and notes its own peak memory by then. */
async function copyIn(target: BenchTarget, { root }: Repository) {
  const env = { ...target.deployment.env, ...GIT_ENV, FUMEHOOD_URL: target.api.url };
  const script = 'echo ready; cat >/dev/null; find . -name "*.txt" | wc -l';
  const startedAt = performance.now();
  const running = run(process.execPath, [CLI, 'agent', '--', 'sh', '-c', script], {
    cwd: root,
    env,
  });
  const { child } = running;
  await Promise.race([running, new Promise((resolve) => child.stdout.once('data', resolve))]);
  const ms = performance.now() - startedAt;
  const peakMb = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024;
  child.stdin.end();
  return { ms, peakMb, output: (await running).stdout.replace('ready\n', '') };
}

async function cloneOf({ root }: Repository, folder: string) {
  const clone = join(folder, 'clone');
  const { ms } = await timed(async () => (await run('git', ['clone', '--quiet', '--no-local', root, clone])).stdout);
  const output = new Repository(clone).sh('find . -name "*.txt" | wc -l');
  rmSync(clone, { recursive: true });
  return { ms, output };
}

async function measureCopy(
  target: BenchTarget,
  [repository, largeRepository]: Repository[],
  [folder, memoryFolder]: string[],
) {
  const times = await interleave(`A checkout of ${FILES} files and 100 MB`, target, ROUNDS, `${FILES}\n`, {
    'in a sandbox': () => copyIn(target, repository),
    'clone, disk': () => cloneOf(repository, folder),
    'clone, tmpfs': () => cloneOf(repository, memoryFolder),
  });
  printRatio('ready in a sandbox / git clone --no-local', times['in a sandbox'] / times['clone, disk'], { max: 3 });
  printRatio('the same, against a clone into memory', times['in a sandbox'] / times['clone, tmpfs']);

  const peaksOf = async (copied: Repository) => {
    let serverBytes = 0;
    const { peakMb } = await sampleDuring(copyIn(target, copied), 50, async () => {
      serverBytes = Math.max(serverBytes, await target.worker.metric('fumehood_process_resident_memory_bytes'));
    });
    return { command: peakMb, server: serverBytes / MB };
  };
  const small = await peaksOf(repository);
  const large = await peaksOf(largeRepository);
  for (const side of ['command', 'server'] as const) {
    const sizes = `500 MB (${large[side].toFixed(0)} MiB) / for 100 MB (${small[side].toFixed(0)} MiB)`;
    printRatio(`the ${side}'s peak memory for ${sizes}`, large[side] / small[side], { max: 1.2 });
  }
}

/** Each token is the time at which it was sent, and the reader prints how long ago that was. */
async function measureTokens(bench: EgressBench) {
  const reader = `while read -r _ sent; do [ -z "$sent" ] || echo $((\${EPOCHREALTIME/./} - sent)); done`;
  const network = { allow: [bench.secure('open'), bench.secure('api')], secrets: ['API_KEY'] };
  const delaysFrom = async (name: string) => {
    const code = `curl -sSN https://${bench.secure(name)}/tokens?count=${TOKENS} | ${reader}`;
    const { stdout, stderr } = await bench.client.run({
      language: 'bash',
      code,
      network,
      limits: { timeoutMs: 60_000 },
    });
    const delays = stdout.trim().split('\n');
    if (delays.length !== TOKENS) throw new Error(`Some tokens did not come: ${stderr}`);
    return delays.map((microseconds) => Number(microseconds) / 1000);
  };
  const delays = { 'no secret': await delaysFrom('open'), 'a secret': await delaysFrom('api') };
  printTimes(`A token's way from its host to a program, with one every ${TOKEN_INTERVAL_MS} ms`, delays);
  printRatio('p99 with a secret / the time between tokens', percentile(delays['a secret'], 99) / TOKEN_INTERVAL_MS, {
    max: 0.5,
  });
}

export const AGENT_SECTIONS = {
  agents: async () => {
    const folders = [tmpdir(), '/dev/shm'].map((parent) => mkdtempSync(join(parent, 'fumehood-bench-')));
    try {
      const repositories = [1, 5].map((factor) => makeRepository(folders[0], factor * FILE_BYTES));
      await BenchTarget.with({ only: ['base'] }, (target) => measureCopy(target, repositories, folders));
    } finally {
      for (const folder of folders) rmSync(folder, { recursive: true });
    }
    const bench = new EgressBench();
    await bench
      .start(['bash'])
      .then(measureTokens)
      .finally(() => bench.close());
  },
};
