// Every HumanEval solution must succeed in one batch, and must fail once it is broken.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Fumehood } from '../../src/client/index.js';
import { Deployment } from '../support/deployment.js';
import { engine } from '../support/engines.js';
import { forksUsed, untilForking } from '../support/forks.js';

interface Task {
  task_id: string;
  prompt: string;
  canonical_solution: string;
  test: string;
  entry_point: string;
}

function programOf(task: Task, candidate: string): string {
  return `${task.prompt}${task.canonical_solution}\n${task.test}\ncheck(${candidate})\n`;
}

/** The broken variant still computes each answer, and then returns None. */
const VARIANTS = [
  { name: 'right', expectedStatus: 'succeeded', code: (task: Task) => programOf(task, task.entry_point) },
  {
    name: 'broken',
    expectedStatus: 'failed',
    code: (task: Task) => programOf(task, `lambda *args: [${task.entry_point}(*args), None][1]`),
  },
];

async function countExpectedOutcomes(
  { batches }: Fumehood,
  tasks: Task[],
  { expectedStatus, code }: (typeof VARIANTS)[number],
): Promise<number> {
  const executions = tasks.map((task) => ({ code: code(task), metadata: { task: task.task_id } }));
  const { id } = await batches.create({ defaults: { language: 'python' }, executions });
  let count = 0;
  for await (const { status, stderr, metadata } of batches.results(id)) {
    // A broken program must fail in its checks, and not because it never reached them.
    if (status === expectedStatus && (status === 'succeeded' || stderr.includes(', in check\n'))) count++;
    else console.error(`${metadata.task}: ${status}\n${stderr}`);
  }
  return count;
}

const path = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? '');
const tasks: Task[] = gunzipSync(readFileSync(path))
  .toString()
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const deployment = new Deployment();
try {
  const { client, service } = await deployment.serve();
  if (engine.hasForkServers) await untilForking(service, client, 'python');
  for (const variant of VARIANTS) {
    const forksBefore = await forksUsed(service, 'python');
    const count = await countExpectedOutcomes(new Fumehood({ url: client.url, apiKey: client.key }), tasks, variant);
    const forks = (await forksUsed(service, 'python')) - forksBefore;
    console.log(`${variant.name}: ${count} of ${tasks.length} ${variant.expectedStatus}, ${forks} in forks`);
    if (count < tasks.length) process.exitCode = 1;
  }
} finally {
  await deployment.close();
}
