import { describe, it } from 'vitest';
import { hintCodes } from '../../support/client.js';
import { allOutputOf, timeToStart, useToolchains } from './toolchains.js';

const server = useToolchains();

const inJava = (body) =>
  `import java.util.*;\npublic class Main { public static void main(String[] args) {\n${body} } }`;
const inGo = (body, imports = '"fmt"') => `package main\nimport (${imports})\nfunc main() { ${body} }`;
const inC = (body) => `#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\nint main(void) { ${body} }`;
const inCpp = (body) => `#include <bits/stdc++.h>\nint main() { ${body} }`;

const onNode = {
  doubles: 'console.log(JSON.parse(require("fs").readFileSync(0, "utf8")) * 2)',
  crashes: ['console.log("before");\n\nnull.field', { exitCode: 1 }, /main\.[jt]s:3\b.*TypeError/s],
  loops: 'console.log("before"); for (;;);',
  hoards: 'const all = []; for (;;) all.push(new Array(100000).fill(all.length))',
  lacks: ['import pad from "left-pad"; pad()', 'left-pad'],
};

/** These are each language's test programs. `doubles` reads a number. `crashes` and `loops` first print a line. */
const LANGUAGES = {
  python: {
    doubles: 'print(int(input()) * 2)',
    malformed: ['def f(:', 'failed', /SyntaxError/],
    crashes: ['print("before")\n1 / 0', { exitCode: 1 }, /line 2.*ZeroDivisionError/s],
    loops: 'print("before")\nwhile True: pass',
    hoards: 'all = []\nwhile True: all.append(b"x" * 1000000)',
    lacks: ['import left_pad', 'left_pad'],
    needsInput: 'input()',
  },
  javascript: { ...onNode, malformed: ['function (', 'failed', /SyntaxError/], needsInput: onNode.doubles },
  typescript: {
    ...onNode,
    malformed: ['\nconst n: number = ;', 'compile_error', /Unexpected ";".*main\.ts:2/s],
    needsInput: onNode.doubles,
  },
  bash: {
    doubles: 'read n; echo $((n * 2))',
    malformed: ['if then', 'failed', /syntax error/],
    crashes: ['echo before; kill -SEGV $$', { signal: 'SIGSEGV' }, /^$/],
    loops: 'echo before; while :; do :; done',
    hoards: 'text=x; while :; do text=$text$text; done',
    lacks: ['leftpad', 'leftpad'],
  },
  c: {
    doubles: inC('int n; scanf("%d", &n); printf("%d\\n", n * 2);'),
    malformed: [inC('return missing;'), 'compile_error', /main\.c:4.*undeclared/],
    crashes: [inC('puts("before"); *(volatile int *)0 = 1;'), { signal: 'SIGSEGV' }, /^$/],
    loops: inC('puts("before"); for (;;);'),
    hoards: inC('for (;;) { volatile char *page = malloc(4096); *page = 1; }'),
    lacks: ['#include <gmp.h>', 'gmp.h'],
  },
  cpp: {
    doubles: inCpp('int n; std::cin >> n; std::cout << n * 2 << "\\n";'),
    malformed: ['int main() { return missing; }', 'compile_error', /main\.cpp:1.*not declared/],
    crashes: [inCpp('std::cout << "before\\n"; std::vector<int>().at(1);'), { signal: 'SIGABRT' }, /out_of_range/],
    loops: inCpp('std::cout << "before\\n"; for (volatile int n = 0;; n = 1);'),
    hoards: inCpp('std::list<std::string> all; for (;;) all.emplace_back(100000, 1);'),
    lacks: ['#include <boost/asio.hpp>', 'boost/asio.hpp'],
  },
  go: {
    doubles: inGo('var n int; fmt.Scan(&n); fmt.Println(n * 2)'),
    malformed: [inGo('fmt.Println(missing)'), 'compile_error', /main\.go:3.*undefined/],
    crashes: [inGo('fmt.Println("before"); var m map[int]int; m[0] = 1'), { exitCode: 2 }, /nil map.*main\.go:3/s],
    loops: inGo('fmt.Println("before"); for {}'),
    hoards: inGo('var all [][]byte; for { all = append(all, bytes.Repeat([]byte{1}, 1<<20)) }', '"bytes"'),
    lacks: [inGo('uuid.New()', '"github.com/google/uuid"'), 'github.com/google/uuid'],
    needsInput: inGo('var n int; if _, err := fmt.Scan(&n); err != nil { panic(err) }'),
  },
  rust: {
    doubles:
      'fn main() { let text = std::io::read_to_string(std::io::stdin()).unwrap(); println!("{}", text.trim().parse::<i32>().unwrap() * 2); }',
    malformed: ['fn main() { missing }', 'compile_error', /cannot find value.*main\.rs:1/s],
    crashes: ['fn main() { println!("before");\nNone::<i32>.unwrap(); }', { exitCode: 101 }, /panicked at main\.rs:2/],
    loops: 'fn main() { println!("before"); loop {} }',
    hoards: 'fn main() { loop { std::hint::black_box(vec![1u8; 1 << 20].leak()); } }',
    lacks: ['use rand::Rng;\nfn main() {}', 'rand'],
    get needsInput() {
      return this.doubles;
    },
  },
  java: {
    doubles: inJava('System.out.println(new Scanner(System.in).nextInt() * 2);'),
    malformed: [inJava('int n = missing;'), 'compile_error', /Main\.java:3.*cannot find symbol/],
    crashes: [inJava('System.out.println("before"); List.of().get(0);'), { exitCode: 1 }, /Exception.*Main\.java:3/s],
    loops: inJava('System.out.println("before"); while (true);'),
    hoards: inJava('var all = new ArrayList<long[]>(); while (true) all.add(new long[10000]);'),
    lacks: ['import com.google.gson.Gson;\nclass Main {}', 'com.google.gson'],
    needsInput: inJava('new Scanner(System.in).nextInt();'),
  },
};

describe.each(Object.entries(LANGUAGES))('%s', (language, programs) => {
  const run = (code, more = {}) => server.client.run({ language, code, ...more });
  const isBuilt = !['python', 'javascript', 'bash'].includes(language);

  it.concurrent('succeeds', async ({ expect }) => {
    const execution = await run(programs.doubles, { stdin: '21\n' });
    expect(execution, allOutputOf(execution)).toMatchObject({
      status: 'succeeded',
      language,
      stdout: '42\n',
      stderr: '',
      hints: [],
      compile: isBuilt ? { exitCode: 0, output: '' } : null,
    });
  });

  it.concurrent('reports malformed code in the words of the toolchain', async ({ expect }) => {
    const [code, status, pattern] = programs.malformed;
    const execution = await run(code);
    expect(execution).toMatchObject({ status, hints: [] });
    expect(isBuilt ? execution.compile.output : execution.stderr).toMatch(pattern);
  });

  it.concurrent('reports a crash, and keeps the output', async ({ expect }) => {
    const [code, ending, pattern] = programs.crashes;
    const execution = await run(code);
    expect(execution, allOutputOf(execution)).toMatchObject({
      status: 'failed',
      stdout: 'before\n',
      hints: [],
      ...ending,
    });
    expect(execution.stderr).toMatch(pattern);
  });

  it.concurrent('is stopped in time, and keeps the output', async ({ expect }) => {
    const execution = await run(programs.loops, { limits: { timeoutMs: timeToStart(server.service, 3000) } });
    expect(execution, allOutputOf(execution)).toMatchObject({ status: 'timed_out', stdout: 'before\n' });
    expect(hintCodes(execution)).toEqual(['time_limit']);
  });

  it.concurrent('runs out of memory', async ({ expect }) => {
    const execution = await run(programs.hoards, { limits: { memoryMb: 128, timeoutMs: 60_000 } });
    expect(execution, allOutputOf(execution)).toMatchObject({ status: 'out_of_memory', oomKilled: true });
    expect(hintCodes(execution)).toEqual(['memory_limit']);
  });

  it.concurrent('names a missing package', async ({ expect }) => {
    const [code, name] = programs.lacks;
    const execution = await run(code);
    expect(execution.hints, allOutputOf(execution)).toEqual([
      { code: 'missing_package', message: expect.stringContaining(`"${name}" is not in the template`) },
    ]);
  });

  // Bash, C and C++ report no error at the end of their input, so they get no hint.
  if (!programs.needsInput) return;
  it.concurrent('says that the program wanted input', async ({ expect }) => {
    const execution = await run(programs.needsInput);
    expect(hintCodes(execution), allOutputOf(execution)).toEqual(['no_stdin']);
  });
});
