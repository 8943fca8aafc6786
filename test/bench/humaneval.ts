// Every HumanEval solution must succeed through the HTTP API, and must fail once it is broken.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { Client } from '../support/client.js';
import { Deployment } from '../support/deployment.js';

const AT_ONCE = 4;

interface Task {
  task_id: string;
  prompt: string;
  canonical_solution: string;
  test: string;
  entry_point: string;
}

function program(task: Task, candidate: string): string {
  return `${task.prompt}${task.canonical_solution}\n${task.test}\ncheck(${candidate})\n`;
}

/** The broken one still computes each answer, and then hands back nothing. */
const VARIANTS = [
  { name: 'right', wanted: 'succeeded', code: (task: Task) => program(task, task.entry_point) },
  {
    name: 'broken',
    wanted: 'failed',
    code: (task: Task) => program(task, `lambda *args: [${task.entry_point}(*args), None][1]`),
  },
];

async function countAsWanted(
  client: Client,
  tasks: Task[],
  { wanted, code }: (typeof VARIANTS)[number],
): Promise<number> {
  const waiting = tasks.values();
  let count = 0;
  const work = async (): Promise<void> => {
    for (const task of waiting) {
      const { status, stderr } = await client.python(code(task));
      // A broken program must fail in its checks, and not because it never reached them.
      if (status === wanted && (status === 'succeeded' || stderr?.includes(', in check\n'))) count++;
      else console.error(`${task.task_id}: ${status}\n${stderr}`);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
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
  const { client } = await deployment.serve();
  for (const variant of VARIANTS) {
    const count = await countAsWanted(client, tasks, variant);
    console.log(`${variant.name}: ${count} of ${tasks.length} ${variant.wanted}`);
    if (count < tasks.length) process.exitCode = 1;
  }
} finally {
  await deployment.close();
}
