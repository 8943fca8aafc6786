// A waiting interpreter must be impossible to tell from a new one. Each request goes to a worker with a pool
// and to one without, and the two results must be the same.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { NO_POOL, useServer, warmPool } from '../../support/deployment.js';
import {
  ARGS,
  DATA_PROGRAMS,
  DATA_PROGRAMS_THAT_START_ANEW,
  files,
  observable,
  PYTHON_PROGRAMS,
  PYTHON_PROGRAMS_THAT_START_ANEW,
} from './interpreter-programs.js';

const pooled = useServer({ templates: ['python-data'] });
const plain = useServer({ templates: ['python-data'], config: NO_POOL });

type Request = { template: string; code: string; [field: string]: unknown };

/**
 * Runs the request on both workers, and compares the results. `path` says which interpreter the pooled worker must use,
 * which its metrics confirm.
 */
async function compare(request: Request, path: 'waiting' | 'new' = 'waiting') {
  await warmPool(pooled.service, request.template);
  const resumed = () =>
    pooled.service.metric(`fumehood_waiting_interpreters_used_total{template="${request.template}"}`);
  const before = await resumed();
  const [warm, cold] = await Promise.all([pooled.client.run(request), plain.client.run(request)]);
  expect(observable(warm)).toEqual(observable(cold));
  expect([warm.warm, cold.warm]).toEqual([true, false]);
  expect((await resumed()) > before ? 'waiting' : 'new').toBe(path);
  return warm;
}

describe('Python', () => {
  it.each(PYTHON_PROGRAMS)('has the same %s', async (_name, code, more) => {
    const { status, stdout, stderr, artifacts, cases } = await compare({ template: 'python', code, ...more });
    // Two programs that show nothing would be the same in any case.
    expect([status !== 'succeeded', stdout, stderr, artifacts?.length, cases?.length].some(Boolean)).toBe(true);
  });

  it.each(PYTHON_PROGRAMS_THAT_START_ANEW)(
    'starts anew for %s',
    async (_name, code, more) => void (await compare({ template: 'python', code, ...more }, 'new')),
  );
});

describe('JavaScript', () => {
  it.each<[string, string, object?]>([
    [
      'its name and place',
      'console.log(require.main === module, __filename, process.argv, process.execArgv, module.paths, Object.keys(require.cache), Object.keys(globalThis))',
      ARGS,
    ],
    [
      'ES module',
      'import fs from "node:fs";\nawait 0;\nconsole.log(import.meta.url, import.meta.main, process.argv, fs.readFileSync(0, "utf8"))',
      ARGS,
    ],
    [
      'environment, and children',
      'console.log(process.env, String(require("child_process").execSync("env; ls /proc/self/fd; node -p process.env.NODE_OPTIONS")))',
      ARGS,
    ],
    ['stdin', 'require("readline").createInterface({ input: process.stdin }).on("line", console.log)', ARGS],
    [
      'siblings',
      'console.log(require("./a"), require("pkg"), require("./b.json"))',
      files({ 'a.js': 'exports.a = 1', 'node_modules/pkg/index.js': 'exports.p = 2', 'b.json': '[3]' }),
    ],
    ['stack trace', 'function f() { throw new Error("é"); }\nf();'],
    ['rejection', 'Promise.reject(new TypeError("no"))'],
    ['syntax error', 'let let = (;'],
    ['exit code, and exit handlers', 'process.on("exit", (code) => console.log("last", code)); process.exitCode = 3;'],
    [
      'worker threads and forks',
      'const w = require("worker_threads");\nif (!w.isMainThread) console.log("thread");\nelse if (process.send) console.log("fork");\nelse new w.Worker(__filename).on("exit", () => require("child_process").fork(__filename));',
    ],
    ['output, when it exits at once', 'process.stdout.write("x".repeat(300000) + "END"); process.exit()'],
  ])('has the same %s', async (_name, code, more) => void (await compare({ template: 'node', code, ...more })));

  it.each<[string, string, object]>([
    ['options', 'console.log(Error.stackTraceLimit)', { env: { NODE_OPTIONS: '--stack-trace-limit=3' } }],
    ['package.json', 'console.log(typeof module, this)', files({ 'package.json': '{"type": "module"}' })],
    [
      "package's own imports",
      'console.log(require("#a"), require("me"))',
      files({
        'package.json': '{"name": "me", "exports": "./a.js", "imports": {"#a": "./a.js"}}',
        'a.js': 'exports.a = 1',
      }),
    ],
    ['colours', 'console.log(1)', { env: { FORCE_COLOR: '1' } }],
    [
      'another memory limit, which sizes its heap',
      'console.log(require("v8").getHeapStatistics().heap_size_limit)',
      { limits: { memoryMb: 512 } },
    ],
  ])(
    'starts anew for %s',
    async (_name, code, more) => void (await compare({ template: 'node', code, ...more }, 'new')),
  );
});

describe('python-data', () => {
  it.each(DATA_PROGRAMS)(
    'has the same %s',
    async (_name, code, more) => void (await compare({ template: 'python-data', code, ...more })),
  );

  it.each(DATA_PROGRAMS_THAT_START_ANEW)(
    'starts anew for %s',
    async (_name, code, more) => void (await compare({ template: 'python-data', code, ...more }, 'new')),
  );
});

it.each([
  ['python', 'import random; print(random.random(), hash("a"))'],
  ['python-data', 'import numpy; print(numpy.random.rand(), hash("a"))'],
  ['node', 'console.log(Math.random(), crypto.randomUUID())'],
])('has fresh seeds in %s', async (template, code) => {
  const values: string[] = [];
  for (let turn = 0; turn < 3; turn++) {
    await warmPool(pooled.service, template);
    values.push(...((await pooled.client.run({ template, code })).stdout?.trim().split(' ') ?? []));
  }
  expect(new Set(values).size).toBe(6);
});

it('bills neither the wait nor the imports to the program', async () => {
  await warmPool(pooled.service, 'python-data');
  await sleep(3000);
  // The process's own CPU clock includes the imports, and the reported CPU time must not.
  const code = 'import numpy, os, time; print(time.process_time() * 1000, flush=True); os._exit(0)';
  const { status, stdout, timing } = await pooled.client.run({
    template: 'python-data',
    code,
    limits: { timeoutMs: 2500 },
  });
  expect(status).toBe('succeeded');
  expect(timing?.cpuMs).toBeLessThan(Number(stdout) / 2);
});

it("counts a timer from the program's start, and not from the interpreter's", async () => {
  await warmPool(pooled.service, 'node');
  await sleep(1000);
  expect(
    (
      await pooled.client.run({
        template: 'node',
        code: 'const t = Date.now(); setTimeout(() => console.log(Date.now() - t >= 495), 500)',
      })
    ).stdout,
  ).toBe('true\n');
});
