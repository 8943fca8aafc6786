// Proves a fork server before it serves anyone. Its forks land in containers of a launcher that has passed the proof of
// isolation, so what is left to show is that a fork has exactly the rights of a process that the guest starts there.
import { WORK_DIR } from '../../core/languages/language.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import { EngineError } from '../engines/engine.js';
import { adoptFork, type InterpreterCommand, resumeMessageFor } from '../executions/waiting-interpreter.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { GuestProcess, ProcessInput } from '../guest-client/process.js';

const PROGRAM_TIMEOUT_MS = 20_000;
/** The guest enforces the program's timeout, and has this much longer to report the exit. */
const EXIT_GRACE_MS = 5000;
const MAX_OUTPUT_BYTES = 256 * 1024;
const MAX_ERROR_CHARACTERS = 300;

/** `guest` is that of a new container of the server's. `program` is the path of the language's proof program. */
export async function proveFork(guest: GuestClient, command: InterpreterCommand, program: string): Promise<void> {
  const fork = adoptFork(guest, command);
  if (!(await fork.ready)) throw new EngineError('No fork reached the container.');
  await guest.makeLink(`${WORK_DIR}/${command.argv.at(-1)}`, Buffer.from(program));
  const ofFork = await readRights((input) => fork.process.resume(resumeMessageFor([], {}), input));
  const ofNewProcess = await readRights((input) =>
    guest.spawn({ ...command, env: command.plainEnv, exclusive: true, ...input }),
  );
  const names = new Set([...ofFork.keys(), ...ofNewProcess.keys()]);
  const differing = [...names].filter((name) => ofFork.get(name) !== ofNewProcess.get(name));
  if (differing.length > 0) throw new EngineError(`A fork differs from a new process in: ${differing.join(', ')}.`);
}

async function readRights(start: (input: ProcessInput) => GuestProcess): Promise<Map<string, string>> {
  const output = { stdout: '', stderr: '' };
  const { exited, drained } = start({
    stdin: Buffer.alloc(0),
    timeoutMs: PROGRAM_TIMEOUT_MS,
    headBytes: MAX_OUTPUT_BYTES,
    tailBytes: 0,
    onOutput: (stream, chunk) => {
      output[stream] += chunk.toString('latin1');
    },
  });
  const ended = await withTimeout(PROGRAM_TIMEOUT_MS + EXIT_GRACE_MS, Promise.all([exited, drained]));
  if (ended === TIMED_OUT || ended[0].exitCode !== 0 || !output.stdout) {
    throw new EngineError(`The proof's program failed. ${output.stderr.slice(-MAX_ERROR_CHARACTERS)}`.trim());
  }
  return new Map([...output.stdout.matchAll(/^(\S+) (.*)$/gm)].map(([, name = '', value = '']) => [name, value]));
}
