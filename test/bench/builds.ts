// Measures builds through E2B's SDK: a rebuild, a second worker's first use, and what a large catalogue costs.
import { Sandbox, Template } from 'e2b';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { readLedger } from '../../src/worker/images/fetched/ledger.js';
import { engine } from '../support/engines.js';
import { checkedMs, fromCallers, median, printRatio, printTimes, timed } from './figures.js';
import { interleave, ROUNDS } from './interleave.js';
import { BenchTarget } from './target.js';

const CONFIG = 'keys: { default: { builds: true } }\nquotas: { eachKey: { templates: 2000 } }';
const OPTIONS = { only: ['python'], separateProcesses: true, config: CONFIG };
const BUILD_ROUNDS = 3;

/** The step needs no network, and is quick, so the first build's time is nearly all the service's own. */
async function build({ connection }: BenchTarget, name: string, edition: string) {
  const recipe = Template()
    .fromTemplate('python')
    .runCmd(`python -m venv --without-pip /opt/venv && echo ${edition} >/opt/edition`);
  // The SDK replaces its error's stack, so Node would not print the message.
  const rethrow = ({ message }: Error) => Promise.reject(new Error(message));
  return (await timed(() => Template.build(recipe, name, connection).then(() => '', rethrow))).ms;
}

async function timeCreate({ connection }: BenchTarget, name: string) {
  const startedAt = performance.now();
  const sandbox = await Sandbox.create(name, connection);
  const ms = performance.now() - startedAt;
  const output = await sandbox.files.read('/opt/edition');
  await sandbox.kill();
  return { ms, output };
}

async function measureRebuild(target: BenchTarget) {
  const times = { 'with base': [await build(target, 'tool', 'first')], first: [] as number[], rebuild: [] as number[] };
  for (let round = 0; round < BUILD_ROUNDS; round++) {
    times.first.push(await build(target, 'tool', String(round)));
    times.rebuild.push(await build(target, 'tool', String(round)));
  }
  printTimes("Builds: a key's first, which stores the base; a new template's first; and the same again", times);
  printRatio('rebuild / first build', median(times.rebuild) / median(times.first), { max: 0.1 });
  return median(times.first);
}

/** The images are removed from this host, so that the second worker has to fetch one as it would on another. */
async function measureSecondWorker(target: BenchTarget, buildMs: number) {
  const { deployment } = target;
  await target.worker.stop();
  for (const id of (await readLedger(deployment.dir)).keys()) await engine.importer(deployment.id).remove(id);
  const worker = await (await deployment.start('worker')).ready();
  await target.api.ready();
  const create = async () => checkedMs(await timeCreate(target, 'tool'), `${BUILD_ROUNDS - 1}\n`);
  const times = { fetching: [await create()], afterwards: [await create()] };
  printTimes("A second worker's creates", times);
  printRatio('first create / first build', times.fetching[0] / buildMs);
  printRatio('builds on that worker', worker.logs.filter(({ msg }) => msg === 'build started').length, { max: 0 });
}

/** All of the templates have the same steps, and so share one image. */
async function fill(target: BenchTarget, count: number) {
  await build(target, 'tool', 'same');
  await fromCallers(16, count - 1, (index) => build(target, `tool-${index}`, 'same'));
}

async function measureCatalogue(small: BenchTarget, large: BenchTarget) {
  await fill(small, 10);
  await fill(large, 1000);
  const p50 = await interleave('A create from a built template, by the number of templates', large, ROUNDS, 'same\n', {
    10: () => timeCreate(small, 'tool'),
    1000: () => timeCreate(large, 'tool'),
  });
  printRatio('create with 1,000 / with 10', p50[1000] / p50[10], { max: 1 });
  printRatio("a worker's status with 1,000 / with 10", (await statusBytesOf(large)) / (await statusBytesOf(small)), {
    max: 1,
  });
}

async function statusBytesOf({ deployment }: BenchTarget) {
  const redis = await deployment.redis();
  const [worker = ''] = await redis.smembers(redisKeys.workers);
  return redis.strlen(redisKeys.worker(worker));
}

export const BUILD_SECTIONS: Record<string, () => Promise<void>> = {
  builds: () => BenchTarget.with(OPTIONS, async (target) => measureSecondWorker(target, await measureRebuild(target))),
  catalogue: () =>
    BenchTarget.with(OPTIONS, (small) => BenchTarget.with(OPTIONS, (large) => measureCatalogue(small, large))),
};
