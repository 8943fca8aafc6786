// These tests run a project's own tests through `command`, under its template's default memory, disk and pids.
import { it } from 'vitest';
import { allOutputOf, filesOf, useToolchains } from './toolchains.js';

const server = useToolchains();

/** Each project has a test that 6 times 7 equals WANTED, which is replaced by a right or a wrong number. */
const PROJECTS = [
  {
    language: 'python',
    command: ['python', '-m', 'pytest', '-q'],
    files: {
      'times.py': 'def times(a, b): return a * b',
      'test_times.py': 'from times import times\ndef test_it(): assert times(6, 7) == WANTED',
    },
    passed: /1 passed/,
  },
  {
    language: 'javascript',
    command: ['npm', 'test'],
    files: {
      'package.json': '{ "scripts": { "test": "node --test" } }',
      'times.test.js': 'require("node:test")("times", (t) => t.assert.equal(6 * 7, WANTED))',
    },
    passed: /pass 1/,
  },
  {
    language: 'typescript',
    command: ['node', '--test'],
    files: {
      'sides.ts': 'export enum Sides { Six = 6 }',
      'sides.test.ts':
        'import test from "node:test"; import { Sides } from "./sides";\ntest("times", (t) => t.assert.equal(Sides.Six * 7, WANTED))',
      'later.test.ts':
        'import test from "node:test"; import { Sides } from "./sides";\nawait test("await", (t) => t.assert.ok(Sides.Six))',
    },
    passed: /pass 2/,
  },
  {
    language: 'cpp',
    command: ['make', 'test'],
    files: {
      Makefile: 'test: check\n\t./check\ncheck: check.o times.o\n\t$(CXX) -o $@ $^\n',
      'times.c': 'int times(int a, int b) { return a * b; }',
      'check.cpp':
        '#include <cassert>\n#include <cstdio>\nextern "C" int times(int, int);\nint main() { assert(times(6, 7) == WANTED); puts("all well"); }',
    },
    passed: /all well/,
  },
  {
    language: 'go',
    command: ['sh', '-c', 'go vet ./... && go test -cover ./... && go run .'],
    files: {
      'go.mod': 'module example.com/times\n\ngo 1.22\n',
      'main.go': 'package main\nimport _ "net/http"\nfunc times(a, b int) int { return a * b }\nfunc main() {}',
      'main_test.go':
        'package main\nimport "testing"\nfunc TestTimes(t *testing.T) { if times(6, 7) != WANTED { t.Fail() } }',
    },
    passed: /ok\s+example.com\/times/,
  },
  {
    language: 'rust',
    command: ['cargo', 'test'],
    files: {
      'Cargo.toml': '[package]\nname = "times"\nversion = "0.1.0"\nedition = "2021"\n',
      'src/lib.rs':
        '/// ```\n/// times::times(1, 2);\n/// ```\npub fn times(a: i32, b: i32) -> i32 { a * b }\n#[test] fn works() { assert_eq!(times(6, 7), WANTED); }',
    },
    passed: /1 passed.*1 passed/s,
  },
  {
    language: 'java',
    command: ['sh', '-c', 'javac *.java && java -ea Check'],
    files: {
      'Check.java':
        'class Check { public static void main(String[] a) { int n = 6; assert n * 7 == WANTED; System.out.println("all well"); } }',
    },
    passed: /all well/,
  },
];

it.concurrent.for(PROJECTS)(
  'runs the tests of a project in $language',
  async ({ language, command, files, passed }, { expect }) => {
    const wanting = (wanted: string) =>
      server.client.run({
        language,
        command,
        files: filesOf(files).map((file) => ({ ...file, content: file.content.replace('WANTED', wanted) })),
        limits: { timeoutMs: 120_000 },
      });
    const right = await wanting('42');
    expect(right, allOutputOf(right)).toMatchObject({
      status: 'succeeded',
      compile: null,
      oomKilled: false,
      hints: [],
    });
    expect(right.stdout).toMatch(passed);
    expect(await wanting('43')).toMatchObject({ status: 'failed', hints: [] });
  },
);

it.concurrent.for([
  {
    name: 'github.com/google/uuid',
    language: 'go',
    command: ['go', 'build'],
    files: {
      'go.mod': 'module app\n\ngo 1.22\n\nrequire github.com/google/uuid v1.6.0\n',
      'main.go': 'package main\nimport _ "github.com/google/uuid"\nfunc main() {}',
    },
  },
  {
    name: 'serde',
    language: 'rust',
    command: ['cargo', 'build'],
    files: {
      'Cargo.toml': '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nserde = "1"\n',
      'src/lib.rs': '',
    },
  },
])('names the dependency that a project in $language lacks', async ({ name, files, ...request }, { expect }) => {
  const execution = await server.client.run({ ...request, files: filesOf(files) });
  expect(execution.hints, allOutputOf(execution)).toEqual([
    { code: 'missing_package', message: expect.stringContaining(`"${name}"`) },
  ]);
});

it.concurrent('compiles none of the standard library for Go', async ({ expect }) => {
  const code = 'package main\nimport (_ "net/http"; _ "encoding/json")\nfunc main() {}';
  // -v names each package that it compiles.
  const execution = await server.client.run({
    language: 'go',
    code,
    command: ['go', 'build', '-v', 'main.go'],
    limits: { timeoutMs: 120_000 },
  });
  expect(execution).toMatchObject({ status: 'succeeded', stderr: 'command-line-arguments\n' });
});

it("keeps a Java project's services out of the compiler's own process", async ({ expect }) => {
  const { stdout, compile } = await server.client.run({
    language: 'java',
    code: 'public class Main { public static void main(String[] a) { System.out.println("ran"); } }',
    files: [
      { path: 'META-INF/services/java.nio.file.spi.FileSystemProvider', content: 'NotCompiledYet' },
      { path: 'META-INF/services/java.util.spi.ResourceBundleControlProvider', content: 'NotCompiledYet' },
    ],
  });
  expect([stdout, compile?.output]).toEqual(['ran\n', '']);
});
