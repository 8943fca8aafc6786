// Every ready agent, as its registry serves it, with each of its providers. The scripted model only greets it.
import { expect, it } from 'vitest';
import { defaultResumeCommand } from '../../../src/client/agents/command.js';
import { Agents, type Command } from '../../../src/client/agents/index.js';
import { MODEL_PROVIDERS, READY_AGENTS } from '../../../src/core/config/ready-agents.js';
import { Repository } from '../../support/repository.js';
import { deployAgent, MODEL_KEY, WITH_BUILD } from './agent-deployment.js';

const ARGUMENTS: Record<string, string[]> = {
  pi: ['-p', 'hi'],
  claude: ['-p', 'hi'],
  codex: ['exec', 'hi'],
  gemini: ['-p', 'hi'],
  opencode: ['run', 'hi'],
  mini: ['--yolo', '--exit-immediately', '--model', 'anthropic/claude-sonnet-4-5', '--task', 'hi'],
};
/** mini-swe-agent takes no words for an answer, and ends when a command prints this. */
const MINI_END = 'COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT';

const pairs = READY_AGENTS.flatMap(({ name, providers }) => providers.map((provider) => ({ name, provider })));

it.for(pairs)(
  '$name talks to $provider with the real key, and can be resumed if its entry says so',
  WITH_BUILD,
  async ({ name, provider }) => {
    const { model, deployment, api } = await deployAgent(name, '--provider', provider);
    model.nextTurn = ({ body }) =>
      body.includes(MINI_END)
        ? { tool: 'bash', input: { command: `echo ${MINI_END}; echo Hello there.` } }
        : { words: ['Hello ', 'there.'] };
    const agents = new Agents({ url: api.url, apiKey: deployment.key });
    const session = await agents.create({ folder: Repository.with({ a: '1' }).root, template: name });
    const expectGreeting = async (command: Command) => {
      let output = '';
      const onEvent = (event) => {
        if (event.bytes) output += Buffer.from(event.bytes);
      };
      expect((await session.start(command, { onEvent })).exitCode, output).toBe(0);
      expect(output).toContain('Hello there.');
    };

    const command: Command = [name, ...ARGUMENTS[name]];
    await expectGreeting(command);
    const { host, header } = MODEL_PROVIDERS[provider];
    expect(model.requests.at(-1)).toMatchObject({ host, headers: { [header]: expect.stringContaining(MODEL_KEY) } });
    // OpenCode looks for its plug-ins on npm, and does without.
    expect((await session.deniedHosts()).map((denial) => denial.host)).toEqual(
      name === 'opencode' ? expect.any(Array) : [],
    );
    expect((await session.diff()).changes).toEqual([]);

    const resumeCommand = defaultResumeCommand(command);
    if (!resumeCommand) return;
    model.requests.length = 0;
    await expectGreeting(resumeCommand);
    expect(model.requests.some(({ body }) => body.includes('Hello there.'))).toBe(true);
  },
);
