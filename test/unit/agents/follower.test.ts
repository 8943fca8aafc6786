// What the client makes of a command that it can't find, with a sandbox that plays a script.
import { Readable } from 'node:stream';
import { expect, it, vi } from 'vitest';
import { CommandFollower } from '../../../src/client/agents/command-follower.js';
import { newTag } from '../../../src/client/agents/command-record.js';
import { InputSender } from '../../../src/client/agents/input-sender.js';
import { STATE_FOLDER } from '../../../src/client/agents/workspace-scripts.js';
import { ApiError, ConnectionError } from '../../../src/client/errors.js';
import { StreamError } from '../../../src/client/sandboxes/connect-stream.js';
import { whyCommandDenied } from '../../../src/core/policy/commands.js';

const START = { type: 'start', pid: 2, offset: 0, replayBytes: 0 };
const END = { type: 'end', exitCode: 0, description: 'exit status 0' };
const BREAK = new ConnectionError('It broke.');
/** At this step the sandbox gets a new container. */
const REPLACE = 'replace';

/** Each start plays the next list of steps. Nothing is ever found running, and no transcript is saved. */
async function follow(starts: unknown[][], { argv = ['task'], resumeCommand = undefined, restores = 0 } = {}) {
  vi.useFakeTimers();
  const started: string[] = [];
  const restoredAt = () => new Date(restores * 1000).toISOString();
  const record = { tag: newTag(), hasTerminal: false, resumeCommand, restoredAt: restores ? restoredAt() : undefined };
  const sandbox = {
    async *startCommand(request) {
      started.push(request.argv[0]);
      for (const step of starts[started.length - 1]) {
        if (step instanceof Error) throw step;
        if (step === REPLACE) restores++;
        else yield step;
      }
    },
    followCommand() {
      throw new StreamError('not_found', '');
    },
    readFile: () => Promise.reject(new ApiError('', { status: 404 })),
    writeFile: async () => '',
  };
  const readInfo = async () => ({
    restored: restores ? { at: restoredAt(), filesSavedAt: restoredAt(), cause: 'moved' } : undefined,
  });
  const following = new CommandFollower({ sandbox, record, cwd: '/', readInfo, onAttached() {} }, {}).follow(
    argv ?? undefined,
  );
  await vi.runAllTimersAsync().finally(() => vi.useRealTimers());
  return [(await following).status, ...started];
}

it('starts a command again only if the container that was asked shows that it never started', async () => {
  expect(await follow([[BREAK], [START, END]])).toEqual(['ended', 'task', 'task']);
  expect(await follow([[REPLACE, BREAK]])).toEqual(['lost', 'task']);
  expect(await follow([[START, BREAK]])).toEqual(['lost', 'task']);
});

it('resumes a command only for a restore that came after its start, and not for ever', async () => {
  const resumeCommand = ['resume'];
  expect(
    await follow(
      [
        [START, REPLACE, BREAK],
        [START, END],
      ],
      { resumeCommand, restores: 1 },
    ),
  ).toEqual(['ended', 'task', 'resume']);
  expect(await follow([], { argv: null, resumeCommand, restores: 1 })).toEqual(['lost']);
  expect(await follow(Array(9).fill([START, REPLACE, BREAK]), { resumeCommand })).toEqual([
    'lost',
    'task',
    ...Array(5).fill('resume'),
  ]);
});

it('tries again to end the input', async () => {
  const closeInput = vi
    .fn()
    .mockRejectedValueOnce(new ApiError('', { status: 503 }))
    .mockResolvedValue(undefined);
  await new InputSender({ closeInput }, { tag: 't' }, Readable.from([]), {
    signal: new AbortController().signal,
  }).resume();
  expect(closeInput).toHaveBeenCalledTimes(2);
});

it("names a rule that lets the copy's scripts through a policy that denies all else", () => {
  const scripts = [
    ['sh', `${STATE_FOLDER}/unpack.sh`, 'sha1'],
    ['sh', `${STATE_FOLDER}/diff.sh`],
  ];
  expect(whyCommandDenied(scripts, { allow: [], ask: [], deny: ['*'] })).toBeDefined();
  expect(whyCommandDenied(scripts, { allow: [`sh ${STATE_FOLDER}/*`], ask: [], deny: ['*'] })).toBeUndefined();
});
