// E2B's SDKs turn a Dockerfile into steps themselves. This restores what the Dockerfile meant where they leave it wrong.
import type { BuildSpec, BuildStep } from '../../../core/contract/builds.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';

/** The SDKs give this ready command for every CMD, and here each sandbox would wait that long. */
const READY_COMMAND_FOR_CMD = 'sleep 20';

/** The SDKs begin every Dockerfile with these two steps. */
function isFromDockerfile([first, second]: readonly BuildStep[]): boolean {
  return first?.type === 'USER' && first.args[0] === 'root' && second?.type === 'WORKDIR' && second.args[0] === '/';
}

function unquote(text: string): string {
  return text.replace(
    /^"([^"]*)"$|^'([^']*)'$/,
    (_match, double?: string, single: string = '') => double ?? single.replaceAll('$', '\\$'),
  );
}

/** The JavaScript SDK keeps a value's quotes, and takes `A="b c"` for the name `A="b` and the value `c"`. */
function mendVariables(args: readonly string[]): string[] {
  const [, name, value] = (args.length === 2 && /^([^= ]+)=(.*)$/s.exec(args.join(' '))) || [];
  const pairs = name !== undefined && value !== undefined ? [name, value] : args;
  return pairs.map((text, index) => (index % 2 === 0 ? text : unquote(requireWhole(text, pairs[index - 1] ?? ''))));
}

/** Where a line has more words than that, the SDK drops those with no equals sign, and the value can't be mended. */
function requireWhole(value: string, name: string): string {
  if (!/^"[^"]*$|^'[^']*$/.test(value)) return value;
  throw new SandboxError(
    'invalid',
    `ENV: the SDK has cut the quoted value of ${quoteForMessage(name)} at a space. Give that variable with setEnvs.`,
  );
}

function mendStep(step: BuildStep): BuildStep {
  if (step.type === 'WORKDIR') return { ...step, args: step.args.map(unquote) };
  // Our command line has read the quotes already, and only it sends `persist`.
  const isSdkVariable = step.type === 'ENV' && typeof step.persist !== 'boolean';
  return isSdkVariable ? { ...step, args: mendVariables(step.args) } : step;
}

export function mendDockerfileSpec(spec: BuildSpec): BuildSpec {
  if (!isFromDockerfile(spec.steps)) return spec;
  const steps = spec.steps.map(mendStep);
  const isCmd = spec.startCommand !== undefined && spec.readyCommand === READY_COMMAND_FOR_CMD;
  return isCmd ? { ...spec, steps, readyCommand: undefined, findsReadyPort: true } : { ...spec, steps };
}
