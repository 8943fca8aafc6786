// The placeholders, such as {{main}}, in the commands and variables of a language that is defined by data.
import { MB } from '../contract/disk.js';
import type { Limits } from '../contract/limits.js';
import { BUILD_DIR, PROGRAM_PATH } from './language.js';

const PLACEHOLDER = /\{\{ ?([\w-]{1,64}) ?\}\}/g;
const WORD_BYTES = 8;
/** After an option such as `-c` or `-ec`, a shell's first argument that is no option is a script. */
const SCRIPT_OPTION = /^-[a-z]*c[a-z]*$/;
const SHELL = /(?:^|\/)(?:ba|da|z|k)?sh$/;

type Values = Readonly<Record<string, string | number>>;

/** Each of these stands for whole arguments. So a file's name, which a caller chooses, is never part of a shell line. */
export type Lists = Readonly<Record<string, readonly string[]>>;

const PATHS: Values = { buildDir: BUILD_DIR, program: PROGRAM_PATH };

export function sizeValues({ memoryMb, cpus }: Pick<Limits, 'memoryMb' | 'cpus'>): Values {
  return {
    cpus: Math.ceil(cpus),
    memoryMb,
    memoryBytesHex: (memoryMb * MB).toString(16),
  };
}

export function stackValues({ stackMb }: Pick<Limits, 'stackMb'>): Values {
  return { stackMb, stackBytes: stackMb * MB, stackWords: (stackMb * MB) / WORD_BYTES };
}

const FILE_NAMES = ['main', 'otherSources'];
const LIST_NAMES = [...FILE_NAMES, 'jvmFlags'];
const PATH_NAMES = Object.keys(PATHS);
const SIZE_NAMES = Object.keys(sizeValues({ memoryMb: 0, cpus: 0 }));
const STACK_NAMES = Object.keys(stackValues({ stackMb: 0 }));

/** A build works under the operator's limits, so it learns its size through `env`, and not from its arguments. */
export const PLACEHOLDERS_OF = {
  env: [...PATH_NAMES, ...SIZE_NAMES],
  build: [...FILE_NAMES, ...PATH_NAMES],
  run: [...LIST_NAMES, ...PATH_NAMES, ...SIZE_NAMES, ...STACK_NAMES],
};

/** Letter case does not matter in a placeholder. */
function findName(written: string, names: readonly string[]): string | undefined {
  return names.find((name) => name.toLowerCase() === written.toLowerCase());
}

export function fillText(text: string, values: Values): string {
  const known = { ...PATHS, ...values };
  return text.replace(PLACEHOLDER, (whole, written: string) => {
    const name = findName(written, Object.keys(known));
    return name ? String(known[name]) : whole;
  });
}

export function fillArguments(argv: readonly string[], lists: Lists, values: Values): string[] {
  return argv.flatMap((argument) => {
    const [match] = argument.matchAll(PLACEHOLDER);
    const name = match?.[0] === argument ? findName(match[1] ?? '', Object.keys(lists)) : undefined;
    return (name && lists[name]) || fillText(argument, values);
  });
}

/** Says what is wrong with the placeholders of one argument or value. `before` holds the command's earlier arguments. */
export function findPlaceholderMistake(
  text: string,
  field: keyof typeof PLACEHOLDERS_OF,
  before: readonly string[] = [],
): string | undefined {
  const allowed = PLACEHOLDERS_OF[field];
  const optionsJustBefore = before.slice(before.findLastIndex((argument) => !argument.startsWith('-')) + 1);
  const isScript =
    optionsJustBefore.some((option) => SCRIPT_OPTION.test(option)) && before.some((argument) => SHELL.test(argument));
  if (findName(/^\{(\w+)\}$/.exec(text)?.[1] ?? '', allowed)) return `needs two braces on each side: '{${text}}'`;
  for (const [whole, written = ''] of text.matchAll(PLACEHOLDER)) {
    const name = findName(written, allowed);
    if (!name) return `has ${whole}, which is no placeholder of ${field}. Use one of: ${allowed.join(', ')}.`;
    if (LIST_NAMES.includes(name) && (whole !== text || isScript)) {
      return `has ${whole} inside an argument or a script. Make it an argument of its own. A script gets it as in: [sh, -c, 'cat "$1"', sh, '${whole}']`;
    }
  }
  return undefined;
}
