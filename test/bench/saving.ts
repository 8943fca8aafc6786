// Measures saving, restoring and forking through E2B's SDK, against tar on the same machine with the same files.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Sandbox } from 'e2b';
import { checkedMs, median, printRatio, printTimes, timed } from './figures.js';
import { interleave, ROUNDS } from './interleave.js';
import { peaksDuring } from './storage.js';
import { BenchTarget } from './target.js';

const FILES = 10_000;
const FILE_BYTES = 10_000;
const CONFIG = 'sandboxes: { memoryMb: 3072, homeMb: 1536, saveIntervalMs: 86400000 }';
const ENGINES = ['docker', 'bubblewrap'];

const shell = async (script: string) => (await promisify(execFile)('bash', ['-c', script])).stdout;
const msOf = async (work: () => Promise<unknown>) => (await timed(() => work().then(String))).ms;

/** The content is random, so that nothing is gained by compression or by finding duplicates. */
function makeFiles(count: number) {
  const folder = `head -c ${100 * FILE_BYTES} /dev/urandom | split -b ${FILE_BYTES} - $n/`;
  return `mkdir tree && cd tree && for n in $(seq ${count / 100}); do mkdir $n; ${folder}; done`;
}

/** tar reads from a tmpfs and writes to the disk that storage is on, as a save does, and then the other way. */
async function timeTar(count: number) {
  const [memory, disk] = ['/dev/shm', tmpdir()].map((parent) => mkdtempSync(join(parent, 'fumehood-bench-')));
  try {
    await shell(`cd ${memory} && ${makeFiles(count)}`);
    const create = await msOf(() => shell(`tar -C ${memory} -cf ${disk}/tree.tar tree`));
    const sync = await msOf(() => shell(`sync ${disk}/tree.tar`));
    rmSync(join(memory, 'tree'), { recursive: true });
    const extract = await msOf(() => shell(`tar -C ${memory} -xf ${disk}/tree.tar`));
    return { 'tar -c': create, 'and sync': create + sync, 'tar -x': extract };
  } finally {
    for (const folder of [memory, disk]) rmSync(folder, { recursive: true });
  }
}

async function timeSandbox(target: BenchTarget, count: number) {
  const sandbox = await Sandbox.create({ ...target.connection, timeoutMs: 3_600_000, requestTimeoutMs: 600_000 });
  const run = async (command: string) => (await sandbox.commands.run(command, { timeoutMs: 0 })).stdout;
  const sum = () => run('find tree -type f | sort | xargs cat | cksum');
  const times = { save: 0, 'second save': 0, restore: 0, peakMb: 0 };
  const measure = async (name: Exclude<keyof typeof times, 'peakMb'>, work: () => Promise<unknown>) => {
    await target.waitUntilSettled();
    const timing = msOf(work);
    const [peakMb] = await peaksDuring([target.worker], timing);
    times[name] = await timing;
    times.peakMb = Math.max(times.peakMb, peakMb);
  };
  await run(makeFiles(count));
  const snapshots = [];
  await measure('save', async () => snapshots.push(await sandbox.createSnapshot()));
  await run('echo changed >>tree/1/aa');
  await measure('second save', async () => snapshots.push(await sandbox.createSnapshot()));
  const expected = await sum();
  await sandbox.pause({ keepMemory: false });
  await measure('restore', () => sandbox.connect());
  checkedMs({ ms: 0, output: await sum() }, expected);
  await sandbox.kill();
  for (const { snapshotId } of snapshots) await Sandbox.deleteSnapshot(snapshotId, target.connection);
  return times;
}

async function measureSize(target: BenchTarget, title: string, count: number, rounds: number) {
  const samples: Record<string, number[]> = {};
  for (let round = 0; round < rounds; round++) {
    await target.waitUntilSettled();
    for (const [name, value] of Object.entries({ ...(await timeTar(count)), ...(await timeSandbox(target, count)) })) {
      samples[name] = [...(samples[name] ?? []), value];
    }
  }
  const { peakMb, ...times } = samples;
  printTimes(`${title}: ${(count * FILE_BYTES) / 1e6} MB in ${count} files`, times);
  console.log(`  the worker's peak memory: ${median(peakMb).toFixed(0)} MiB`);
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

async function measureFork(target: BenchTarget, title: string) {
  const source = await Sandbox.create({ ...target.connection, timeoutMs: 3_600_000 });
  await source.commands.run('for n in $(seq 20); do head -c 5000 /dev/urandom >file-$n; done');
  const timeUntilKilled = async (create: () => Promise<Sandbox>) => {
    let sandbox: Sandbox | undefined;
    return timed(async () => {
      sandbox = await create();
      return '';
    }).finally(() => sandbox?.kill());
  };
  const p50 = await interleave(`${title}: fork, with 20 small files of which one has changed`, target, ROUNDS, '', {
    fork: async () => {
      await source.commands.run('date +%N >file-1');
      return timeUntilKilled(async () => (await source.fork())[0] as Sandbox);
    },
    create: () => timeUntilKilled(() => Sandbox.create(target.connection)),
  });
  printRatio('fork / create', p50.fork / p50.create, { max: 3 });
}

async function onEachEngine(config: string, measure: (target: BenchTarget, engine: string) => Promise<void>) {
  for (const engine of ENGINES) {
    const options = { only: ['base'], separateProcesses: true, config, env: { FUMEHOOD_ENGINE: engine } };
    await BenchTarget.with(options, (target) => measure(target, engine));
  }
}

export const SAVING_SECTIONS: Record<string, () => Promise<void>> = {
  saving: () =>
    onEachEngine(CONFIG, async (target, engine) => {
      const small = await measureSize(target, engine, FILES, 7);
      printRatio('save / tar -c', small.save / small['tar -c'], { max: 2 });
      printRatio('save / tar -c and sync', small.save / small['and sync'], { max: 2 });
      printRatio('restore / tar -x', small.restore / small['tar -x'], { max: 2 });
      printRatio('second save / save', small['second save'] / small.save, { max: 0.25 });

      const large = await measureSize(target, engine, 10 * FILES, 3);
      for (const name of ['save', 'second save', 'restore']) {
        printRatio(`${name}, of that for a tenth`, large[name] / small[name], { max: 10 });
      }
      printRatio('peak memory, of that for a tenth', large.peakMb / small.peakMb, { max: 1.2 });
    }),

  fork: () => onEachEngine('', measureFork),
};
