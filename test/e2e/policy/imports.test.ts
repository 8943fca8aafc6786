// These tests cover a key's rules for imports in real containers, through REST, E2B's SDK and MCP.
import { Sandbox } from '@e2b/code-interpreter';
import { Client as McpClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { postBatch } from '../../support/batches.js';
import { Client, hintCodes, problemOf } from '../../support/client.js';
import { useServer, warmPool } from '../../support/deployment.js';
import { connectionTo, failure, stdoutOf } from '../../support/e2b.js';
import { useForkingServer } from '../../support/forks.js';

const imports = { deny: ['*'], allow: ['pandas', 'importlib', 'math', 'path', 'worker_threads'] };
const DENIES_OS = 'imports "os", which is denied by this key\'s rule "*"';
/** These programs import os in a way that only the check at run time can see. */
const HIDDEN = { python: '__import__("o" + "s")', javascript: 'require("o" + "s")' };

function configWith(more: object = {}): string {
  return stringify({
    pool: { max: 1 },
    templates: { 'code-interpreter-v1': { pool: { max: 0 } } },
    keys: { analyst: { imports }, ...more },
  });
}

describe('a key with rules for imports', () => {
  const server = useServer({ only: ['python', 'node', 'python-data', 'code-interpreter-v1'], config: configWith() });
  let analyst: Client;

  beforeAll(async () => {
    analyst = new Client(server.client.url, (await server.deployment.cli(['keys', 'create', 'analyst'])).stdout.trim());
  });

  async function sandboxOf({ key }: Client, envs: Record<string, string> = {}): Promise<Sandbox> {
    const sandbox = await Sandbox.create({ ...connectionTo(server.deployment, server.service), apiKey: key, envs });
    onTestFinished(async () => void (await sandbox.kill()));
    return sandbox;
  }

  it('is refused an execution or a batch that names a denied module, which another key may run', async () => {
    const request = { language: 'python', code: 'import math\nimport os\nprint(os.sep)' };
    expect(await analyst.refusal(request, 403)).toMatchObject({
      code: 'policy_denied',
      detail: expect.stringContaining(`code: line 2 ${DENIES_OS}`),
    });
    const executions = [{ language: 'python', code: 'import math' }, request];
    expect((await problemOf(await postBatch(analyst, { executions }), 403)).detail).toContain(`line 2 ${DENIES_OS}`);
    expect(await server.client.run(request)).toMatchObject({ status: 'succeeded', stdout: '/\n' });
  });

  it.each([
    ['a new Python', { language: 'python', code: HIDDEN.python, env: { PYTHONPATH: '.', FUMEHOOD_IMPORT_RULES: '' } }],
    ['a new Node', { language: 'javascript', code: HIDDEN.javascript, env: { NODE_OPTIONS: '--no-warnings' } }],
    ['import()', { language: 'javascript', code: 'await import("node:" + "os")' }],
    ['TypeScript', { language: 'typescript', code: 'const name: string = "os";\nrequire(name);' }],
    ['a command', { template: 'python', command: ['python3', '-c', 'exec("import os", {})'] }],
    ['a shell script', { template: 'node', language: 'bash', code: 'node -e \'require("os")\'' }],
    [
      "the request's other file",
      { language: 'python', code: 'import helper', files: [{ path: 'helper.py', content: HIDDEN.python }] },
    ],
  ])('is stopped at run time in %s, with a hint and none of our frames', async (_name, request) => {
    const execution = await analyst.run(request);
    expect([execution.status, hintCodes(execution)]).toEqual(['failed', ['import_denied']]);
    expect(execution.stderr).toContain(DENIES_OS);
    expect(execution.stderr).not.toContain('fumehood');
  });

  it.each([
    ['python', `print("ran")\n${HIDDEN.python}`, DENIES_OS],
    ['node', `console.log("ran");\n${HIDDEN.javascript}`, DENIES_OS],
    ['python-data', 'import pandas\nprint(pandas.Series(["ran"])[0])\n__import__("num" + "py")', 'imports "numpy"'],
  ])('is refused a module that the waiting interpreter of %s has loaded', async (template, code, denial) => {
    await warmPool(server.service, template);
    const used = (): Promise<number> =>
      server.service.metric(`fumehood_waiting_interpreters_used_total{template="${template}"}`);
    const before = await used();
    expect(await analyst.run({ template, code })).toMatchObject({
      stdout: 'ran\n',
      stderr: expect.stringContaining(denial),
    });
    await expect.poll(used).toBeGreaterThan(before);
  });

  it('has its checker held to the rules, in every case', async () => {
    const checker = { language: 'python', code: HIDDEN.python };
    const { cases } = await analyst.python('print(1)', { cases: [{}, {}], checker });
    const rejected = { passed: false, checkerOutput: expect.stringContaining(DENIES_OS) };
    expect(cases).toMatchObject([rejected, rejected]);
  });

  it("has a sandbox's cells screened, and checked as they run", async () => {
    const sandbox = await sandboxOf(analyst);
    const cells = [
      ['python', 'print("ran")\nimport os', HIDDEN.python],
      ['javascript', 'console.log("ran");\nrequire("os")', HIDDEN.javascript],
      ['typescript', 'console.log("ran"); type A = 1;\nimport os from "node:os";', 'await import("o" + String("s"))'],
    ];
    for (const [language, plain, hidden] of cells) {
      const screened = await sandbox.runCode(plain, { language });
      expect([screened.logs.stdout, screened.error?.value], language).toEqual([
        [],
        expect.stringContaining(`Line 2 ${DENIES_OS}`),
      ]);
      const { error } = await sandbox.runCode(hidden, { language, envs: { FUMEHOOD_IMPORT_RULES: '' } });
      expect(error?.traceback, language).toContain(`This code ${DENIES_OS}`);
      expect(error?.traceback, language).not.toContain('fumehood');
    }
    await sandbox.files.write('helper.py', 'import pandas\ntotal = int(pandas.Series([1, 2]).sum())');
    expect((await sandbox.runCode('import helper\nhelper.total')).text).toBe('3');
  });

  it("has the scripts of a sandbox's commands checked, while its tools work", async () => {
    const sandbox = await sandboxOf(analyst, { PYTHONPATH: '/home/user/lib' });
    await sandbox.files.write('lib/helper.py', 'import math');
    await sandbox.files.write('test_a.py', 'import helper\ndef test_a():\n    assert helper.math.pi > 3');
    await sandbox.files.write('a.py', 'import helper\nimport os');
    await sandbox.files.write('a.mjs', 'import "node:os";');
    expect(await stdoutOf(sandbox, 'pip --version && npm --version && pytest -q test_a.py')).toContain('1 passed');
    for (const command of ['python3 a.py', 'node a.mjs']) {
      const { stderr } = await failure(sandbox.commands.run(command, { envs: { NODE_OPTIONS: '--no-warnings' } }));
      expect(stderr, command).toContain(DENIES_OS);
    }
  });

  it("gives the denial to MCP's tools", async () => {
    const mcp = new McpClient({ name: 'test', version: '1' });
    const requestInit = { headers: { authorization: `Bearer ${analyst.key}` } };
    await mcp.connect(new StreamableHTTPClientTransport(new URL(`${analyst.url}/mcp`), { requestInit }));
    onTestFinished(() => mcp.close());
    const errorOf = async (name: string, input: Record<string, string>): Promise<string> => {
      const { content, isError } = await mcp.callTool({ name, arguments: input }, undefined, { timeout: 170_000 });
      const [{ text }] = content as { text: string }[];
      expect(isError, text).toBe(true);
      return text;
    };
    expect(await errorOf('run_code', { language: 'python', code: 'import os' })).toContain(`line 1 ${DENIES_OS}`);
    expect(await errorOf('run_code', { language: 'python', code: HIDDEN.python })).toContain('Hint (import_denied)');
    const { sandboxId } = await sandboxOf(analyst);
    expect(await errorOf('sandbox_run_code', { sandboxId, code: 'import os' })).toContain(`Line 1 ${DENIES_OS}`);
    expect(await errorOf('sandbox_run_command', { sandboxId, command: 'python3 -c "import os"' })).toContain(DENIES_OS);
  });

  it('is bound by new rules in a sandbox that is running, and freed when they go', async () => {
    const sandbox = await sandboxOf(server.client);
    const errors = async (): Promise<(string | undefined)[]> => [
      (await sandbox.runCode(HIDDEN.python)).error?.value,
      (await sandbox.runCode(`void ${HIDDEN.javascript}`, { language: 'javascript' })).error?.value,
      (await stdoutOf(sandbox, 'python3 -c "import os" 2>&1 || true')) || undefined,
    ];
    const none = [undefined, undefined, undefined];
    expect(await errors()).toEqual(none);
    expect(await stdoutOf(sandbox, 'echo "$PYTHONPATH$NODE_OPTIONS$FUMEHOOD_IMPORT_RULES"')).toBe('\n');
    server.deployment.write('fumehood.yaml', configWith({ default: { imports } }));
    await expect.poll(errors).toEqual(none.map(() => expect.stringContaining(DENIES_OS)));
    server.deployment.write('fumehood.yaml', configWith());
    await expect.poll(errors).toEqual(none);
  });
});

describe('a fork', () => {
  const forking = useForkingServer('python', {
    config: stringify({ pool: { max: 1 }, keys: { default: { imports } } }),
  });

  it('is refused a module that its server has loaded', async () => {
    const execution = await forking.run({ code: `import math\nprint("ran")\n${HIDDEN.python}` });
    expect([execution.stdout, hintCodes(execution)]).toEqual(['ran\n', ['import_denied']]);
  });
});
