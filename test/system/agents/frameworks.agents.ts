// Runs the manual's recipe for each framework as it stands, with a scripted model in place of the real one.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { serveAptRepository } from '../../support/apt-repository.js';
import { useServer } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { CAN_HAVE_ROOT } from '../../support/engines.js';
import { startFleet } from '../../support/fleet.js';
import { scriptedModel, type ToolCall } from './scripted-model.js';

const PAGE = 'docs/frameworks.md';
const [OPENAI_AGENTS, INSPECT, DEEP_AGENTS] = blocks(PAGE, 'python');
const [MASTRA, COMPUTESDK] = blocks(PAGE, 'js');
const [MASTRA_TEMPLATE] = blocks(PAGE, 'yaml');

// Mastra's template is not installed, so its first sandbox has to wait for it.
const server = useServer({ templates: ['base', 'code-interpreter-v1'], config: MASTRA_TEMPLATE });

function required(name: string) {
  return process.env[name] ?? expect.unreachable('Run these tests with: npm run test:system -- agents');
}

/** Runs the source with the interpreter that the variable names. Returns its last line, and what the model was told. */
async function run(
  variable: string,
  source: string,
  script: ToolCall[] = [],
  finalText = 'Done.',
  api = server.client,
) {
  const { url, answers } = await scriptedModel(script, finalText);
  const cwd = mkdtempSync(join(server.deployment.dir, 'agent-'));
  const file = variable === 'TEST_FRAMEWORKS_NODE' ? 'recipe.mjs' : 'recipe.py';
  writeFileSync(join(cwd, file), source);
  symlinkSync(join(required('TEST_FRAMEWORKS_DIR'), 'node_modules'), join(cwd, 'node_modules'));
  // Nothing else is inherited, and telemetry is off, so a framework reaches only this test's own servers.
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    E2B_API_URL: api.url,
    E2B_SANDBOX_URL: api.url,
    E2B_API_KEY: api.key,
    E2B_DOMAIN: 'sandbox.invalid',
    OPENAI_BASE_URL: url,
    OPENAI_API_KEY: 'scripted',
    OPENAI_AGENTS_DISABLE_TRACING: '1',
    MASTRA_TELEMETRY_DISABLED: '1',
    MASTRA_OFFLINE: '1',
  };
  const { stdout } = await promisify(execFile)(required(variable), [file], { cwd, env, timeout: 400_000 });
  expect(answers, stdout).toHaveLength(script.length);
  return { printed: stdout.trim().split('\n').at(-1), answers };
}

const PATCH = '*** Begin Patch\n*** Add File: hello.py\n+print("Hello")\n*** End Patch';

it.each(['e2b', 'e2b_code_interpreter'])('runs the OpenAI Agents SDK, with the sandbox type %s', async (type) => {
  const recipe = OPENAI_AGENTS.replace('sandbox_type="e2b"', `sandbox_type="${type}"`);
  const { printed, answers } = await run('TEST_PYTHON_OPENAI_AGENTS', recipe, [
    ['apply_patch', PATCH],
    ['exec_command', { cmd: 'pwd -P && find /workspace -name "*.py" && sudo python hello.py' }],
    [
      'exec_command',
      {
        cmd: 'git init -q && git add . && git commit -qm First && git log --format=%s; kill -HUP $PPID',
        tty: true,
        yield_time_ms: 30_000,
      },
    ],
    ['exec_command', { cmd: 'pip install cowsay', yield_time_ms: 30_000 }],
  ]);
  expect(answers[1]).toContain('/workspace\n/workspace/hello.py\nHello\n');
  expect(answers[2]).toMatch(/First\r?\n/);
  expect(answers[3]).toContain('Fumehood: This sandbox has no network');
  expect(printed).toBe('Done.');
});

it('runs the commands of an OpenAI session as root, with and without a terminal', async () => {
  const source = `
import asyncio
from agents.extensions.sandbox import E2BSandboxClient, E2BSandboxClientOptions

async def main():
    async with await E2BSandboxClient().create(options=E2BSandboxClientOptions(sandbox_type="e2b")) as session:
        # The SDK passes the first user on as an option, and puts "sudo -u NAME --" before the second command.
        plain = await session.exec("id -u", user="root")
        started = await session.pty_exec_start("id -u", user="root", yield_time_s=30)
        print(plain.stdout, started.output)

asyncio.run(main())`;
  expect((await run('TEST_PYTHON_OPENAI_AGENTS', source)).printed).toBe(String.raw`b'65534\n' b'65534\n'`);
});

it.each([
  ['tar', 'False'],
  ['snapshot', 'True'],
])("carries an OpenAI agent's workspace over to a new sandbox, as a %s", async (persistence, isSnapshot) => {
  const source = `
import asyncio, io
from pathlib import Path
from agents.extensions.sandbox import E2BSandboxClient, E2BSandboxClientOptions

async def main():
    client = E2BSandboxClient()
    options = E2BSandboxClientOptions(sandbox_type="e2b", workspace_persistence="${persistence}")
    async with await client.create(options=options) as first:
        await first.write(Path("notes/a.txt"), io.BytesIO(b"kept"))
        archive = await first.persist_workspace()
    async with await client.create(options=options) as second:
        print(archive.getvalue().startswith(b"E2B_SANDBOX_SNAPSHOT"), end=" ")
        await second.hydrate_workspace(archive)
        print([entry.path for entry in await second.ls("/workspace")], (await second.read(Path("notes/a.txt"))).read())

asyncio.run(main())`;
  expect((await run('TEST_PYTHON_OPENAI_AGENTS', source)).printed).toBe(`${isSnapshot} ['/workspace/notes'] b'kept'`);
});

it('resumes an OpenAI session that was paused when it was left', async () => {
  const source = `
import asyncio
from agents.extensions.sandbox import E2BSandboxClient, E2BSandboxClientOptions

async def main():
    client = E2BSandboxClient()
    async with await client.create(options=E2BSandboxClientOptions(sandbox_type="e2b", pause_on_exit=True)) as first:
        await first.exec("echo kept >/tmp/outside-the-workspace")
    async with await client.resume(first.state) as second:
        print((await second.exec("cat /tmp/outside-the-workspace")).stdout.decode())

asyncio.run(main())`;
  expect((await run('TEST_PYTHON_OPENAI_AGENTS', source)).printed).toBe('kept');
});

it('runs an Inspect task, with the tools that Inspect installs in the sandbox', async () => {
  const script: ToolCall[] = [
    ['bash', { command: 'paste -sd+ numbers.txt | bc' }],
    ['text_editor', { command: 'view', path: '/home/user/numbers.txt' }],
    ['bash', { command: 'mkdir /data' }],
  ];
  const { printed, answers } = await run('TEST_PYTHON_INSPECT', INSPECT, script, 'It is 42.');
  expect(answers[0]).toBe('42\n');
  expect(answers[1]).toMatch(/1\t40\n +2\t2/);
  expect(answers[2]).toContain('Write under one of: /tmp, /home/user');
  expect(printed).toBe('1.0');
});

it("passes 40 of Inspect's 50 checks of a sandbox", async () => {
  const source = readFileSync('test/system/agents/clients/inspect_self_check.py', 'utf8');
  const errors: Record<string, string | null> = JSON.parse((await run('TEST_PYTHON_INSPECT', source)).printed ?? '');
  const failed = Object.keys(errors).filter((name) => errors[name] !== null);
  expect(Object.keys(errors)).toHaveLength(50);
  expect(failed, JSON.stringify(errors, null, 1)).toEqual(
    [
      // These create accounts.
      'test_exec_as_user',
      'test_read_file_as_user',
      'test_write_file_as_user',
      // The provider turns none of the SDK's errors into the ones that these expect.
      'test_exec_as_nonexistent_user',
      'test_exec_permission_error',
      'test_read_file_not_allowed',
      'test_write_binary_file_without_permissions',
      'test_write_text_file_without_permissions',
      // E2B's protocol reports a death by a signal as -1.
      'test_exec_timeout_not_raised_on_fast_signal_death',
      // The provider joins a megabyte of arguments into one, and Linux takes 128 KiB.
      'test_exec_large_command',
    ].sort(),
  );
});

it('runs Deep Agents, which keeps a huge result from the model and survives a write to the root', async () => {
  const { printed, answers } = await run('TEST_PYTHON_DEEPAGENTS', DEEP_AGENTS, [
    ['execute', { command: 'seq 100000' }],
    ['read_file', ([huge]) => ({ file_path: /\/large_tool_results\/\w+/.exec(huge)?.[0], offset: 54_320, limit: 1 })],
    ['write_file', { file_path: 'report.md', content: 'Lost' }],
    ['write_file', { file_path: '/output/report.md', content: 'Lost' }],
    ['write_file', { file_path: '/workspace/report.md', content: 'Network is unreachable' }],
    ['write_file', { file_path: '/conversation_history/earlier.md', content: 'Earlier' }],
    ['read_file', { file_path: '/workspace/report.md' }],
    ['execute', { command: 'cat /conversation_history/*' }],
  ]);
  expect(answers[0].length).toBeLessThan(10_000);
  expect(answers[1]).toContain('54321');
  expect(answers[2]).toContain("Failed to write file '/report.md'");
  expect(answers[3]).toContain('Write under one of');
  expect(answers[6]).toMatch(/1\tNetwork is unreachable$/);
  expect(answers[7]).toContain('Earlier');
  expect(printed).toBe('Done.');
});

it.each([
  ['as the recipe has it', MASTRA],
  ['with its default settings, once the operator has defined its template', MASTRA.replace("{ template: 'base' }", '')],
])('runs Mastra %s', async (_, recipe) => {
  const { printed, answers } = await run('TEST_FRAMEWORKS_NODE', recipe, [
    ['mastra_workspace_execute_command', { command: 'python --version && echo $E2B_TEMPLATE_ID' }],
    ['mastra_workspace_execute_command', { command: 'sudo apt-get install -y s3fs' }],
  ]);
  expect(answers[0]).toContain('Python 3.');
  expect(answers[0]).toContain(recipe === MASTRA ? 'base' : 'mastra-');
  expect(answers[1]).toContain('apt: [s3fs]');
  expect(printed).toBe('Done.');
});

it.skipIf(!CAN_HAVE_ROOT)(
  'runs Mastra and an Inspect task with templates that they build themselves',
  { timeout: 900_000 },
  async () => {
    const apt = await serveAptRepository('s3fs', 'fuse');
    // The repository's port differs at each run, so the address comes in a file of the template's, and not in its image.
    const base = {
      from: 'base',
      run: ['rm -rf /etc/apt/sources.list.d/* && ln -sf /home/user/.sources /etc/apt/sources.list'],
      files: { '.sources': apt.source },
    };
    const config = { egress: apt.egress, templates: { base }, keys: { default: { builds: true, ...apt.grants } } };
    const fleet = await startFleet({ workerCount: 0, templates: ['python'], config });
    expect(await fleet.deployment.cli(['images', 'build', 'base'])).toMatchObject({ code: 0 });
    await fleet.addWorker();
    await fleet.api.ready();

    const withDefaults = MASTRA.replace("{ template: 'base' }", '');
    const mastra = await run(
      'TEST_FRAMEWORKS_NODE',
      withDefaults,
      [['mastra_workspace_execute_command', { command: 's3fs' }]],
      'Done.',
      fleet.client,
    );
    expect(mastra).toEqual({ printed: 'Done.', answers: [expect.stringMatching(/^s3fs\s*$/)] });

    const dockerfile = 'FROM template/python\\nWORKDIR /app\\nRUN echo from the image >note\\n';
    const task = `open("Dockerfile", "w").write("${dockerfile}")\n${INSPECT.replace('sandbox="e2b"', 'sandbox=("e2b", "Dockerfile")')}`;
    const inspect = await run(
      'TEST_PYTHON_INSPECT',
      task,
      [['bash', { command: 'cat /app/note numbers.txt' }]],
      'It is 42.',
      fleet.client,
    );
    expect(inspect).toEqual({ printed: '1.0', answers: ['from the image\n40\n2\n'] });
  },
);

it('runs ComputeSDK', async () => {
  expect((await run('TEST_FRAMEWORKS_NODE', COMPUTESDK)).printed).toBe('Hello');
});

it("starts a sandbox from one of ComputeSDK's snapshots", async () => {
  const source = `
import { e2b } from '@computesdk/e2b';

const provider = e2b({});
const first = await provider.sandbox.create();
await first.filesystem.writeFile('/workspace/a', 'kept');
const { id } = await provider.snapshot.create(first.sandboxId, { name: 'prepared' });
await first.destroy();
const second = await provider.sandbox.create({ snapshotId: id });
console.log(await second.filesystem.readFile('/workspace/a'));
await second.destroy();`;
  expect((await run('TEST_FRAMEWORKS_NODE', source)).printed).toBe('kept');
});
