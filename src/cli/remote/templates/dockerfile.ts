// Turns a Dockerfile of one stage into a build's steps. What a build can't honour is refused by its line, never ignored.
import { Arg, DockerfileParser, Env, type Instruction, JSONInstruction, ModifiableInstruction } from 'dockerfile-ast';
import { splitLines } from '../../../core/config/yaml-file.js';
import { expandVariables } from '../../../core/planning/variables.js';
import { OperatorError } from '../../../core/system/errors.js';
import { type DefinedStep, type TemplateDefinition, toCommandLine } from './definition.js';

const MAX_EXPANDED_CHARACTERS = 4096;
/** These only describe an image. */
const DESCRIPTIVE = ['LABEL', 'MAINTAINER', 'EXPOSE', 'VOLUME', 'STOPSIGNAL', 'HEALTHCHECK'];
/** A build has one user and no layers, so these flags change nothing. */
const HARMLESS_FLAGS = ['chown', 'link', 'platform'];
const UNPACKED_BY_ADD = /^[a-z]+:\/\/|^git@|\.(tar|tgz|tar\.(gz|bz2|xz|zst))$/i;

class DockerfileReader {
  readonly definition: TemplateDefinition = {
    steps: [
      { type: 'USER', args: ['root'] },
      { type: 'WORKDIR', args: ['/'] },
    ],
    notices: [],
  };
  /** These are the values of the ARGs before FROM. */
  private readonly globals = new Map<string, string>();
  /** These are the variables so far, as far as the file itself gives them. They are needed for COPY's sources. */
  private readonly variables = new Map<string, string>();
  private readonly setByEnv = new Set<string>();
  private readonly seenKeywords = new Set<string>();

  constructor(private readonly buildArguments: ReadonlyMap<string, string>) {}

  /** This throws a RangeError for what it refuses. */
  read(instruction: Instruction): void {
    const { definition } = this;
    const keyword = instruction.getKeyword();
    if (DESCRIPTIVE.includes(keyword)) return;
    checkFlags(instruction);
    if (instruction instanceof Arg) this.readArguments(instruction);
    else if (keyword === 'FROM') this.readFrom(instruction);
    else if (!definition.fromImage) throw new RangeError('FROM must come first.');
    else if (keyword === 'CMD' || keyword === 'ENTRYPOINT') {
      definition.notices.push(`${keyword} has no effect. To run a command in each sandbox, give --start.`);
    } else definition.steps.push(...this.toSteps(instruction));
  }

  finish(): TemplateDefinition {
    if (!this.definition.fromImage) throw new RangeError('it has no FROM.');
    // E2B's SDKs end a Dockerfile in the same way.
    if (!this.seenKeywords.has('USER')) this.definition.steps.push({ type: 'USER', args: ['user'] });
    if (!this.seenKeywords.has('WORKDIR')) this.definition.steps.push({ type: 'WORKDIR', args: ['/home/user'] });
    return this.definition;
  }

  private readFrom(instruction: Instruction): void {
    if (this.definition.fromImage)
      throw new RangeError(
        'a build can have only one stage. Build the image with Docker, push it, and name it in FROM.',
      );
    this.definition.fromImage = expandVariables(wordsOf(instruction)[0] ?? '', this.globals, MAX_EXPANDED_CHARACTERS);
    if (!this.definition.fromImage) throw new RangeError('FROM must name an image.');
  }

  private readArguments(instruction: Arg): void {
    const isGlobal = !this.definition.fromImage;
    for (const [name, fallback] of pairsOf(instruction)) {
      const given = this.buildArguments.get(name) ?? (fallback === undefined ? this.globals.get(name) : undefined);
      const value = given?.replaceAll('$', '\\$') ?? fallback;
      if (value === undefined || this.setByEnv.has(name)) continue;
      const variables = isGlobal ? this.globals : this.variables;
      variables.set(name, expandVariables(value, variables, MAX_EXPANDED_CHARACTERS));
      if (!isGlobal) this.definition.steps.push({ type: 'ENV', args: [name, value], persist: false });
    }
  }

  private toSteps(instruction: Instruction): DefinedStep[] {
    const keyword = instruction.getKeyword();
    const text = argumentTextOf(instruction);
    if (!text) throw new RangeError(`${keyword} needs an argument.`);
    if (instruction instanceof Env) return [this.toEnvStep(instruction)];
    if (/^(RUN|COPY|ADD)$/.test(keyword) && /(^|\s)<<-?["']?[A-Za-z_]/.test(text)) {
      throw new RangeError('a here-document is not supported. COPY a script, and RUN that.');
    }
    switch (keyword) {
      case 'RUN': {
        const argv = jsonWordsOf(instruction);
        return [{ type: 'RUN', args: [argv ? toCommandLine(argv) : text] }];
      }
      case 'COPY':
      case 'ADD':
        return [this.toCopyStep(instruction)];
      case 'WORKDIR':
      case 'USER':
        this.seenKeywords.add(keyword);
        return [{ type: keyword, args: [text.replace(/^(["'])(.*)\1$/, '$2')] }];
      case 'SHELL':
        if (/^(\/usr)?(\/bin\/)?(ba)?sh (-l )?-l?c$/.test(jsonWordsOf(instruction)?.join(' ') ?? '')) return [];
        throw new RangeError(
          'SHELL cannot be changed: every RUN is in Bash. Put its options in the command, as with `set -o pipefail`.',
        );
      default:
        throw new RangeError(`${keyword} is not supported.`);
    }
  }

  private toEnvStep(instruction: Env): DefinedStep {
    const pairs = pairsOf(instruction).map(([name, value]): [string, string] => {
      if (value === undefined) throw new RangeError(`ENV must give ${name} a value.`);
      return [name, value];
    });
    const earlier = new Map(this.variables);
    for (const [name, value] of pairs) {
      this.variables.set(name, expandVariables(value, earlier, Infinity).slice(0, MAX_EXPANDED_CHARACTERS));
      this.setByEnv.add(name);
    }
    return { type: 'ENV', args: pairs.flat(), persist: true };
  }

  private toCopyStep(instruction: Instruction): DefinedStep {
    const words = jsonWordsOf(instruction) ?? wordsOf(instruction);
    const sources = words
      .slice(0, -1)
      .map((source) => expandVariables(source, this.variables, MAX_EXPANDED_CHARACTERS));
    const target = words.at(-1);
    if (sources.length === 0 || !target) throw new RangeError('it needs a source and a target.');
    if (instruction.getKeyword() === 'ADD' && sources.some((source) => UNPACKED_BY_ADD.test(source))) {
      throw new RangeError('ADD cannot fetch or unpack. Use RUN with curl, or COPY and then RUN with tar.');
    }
    const mode =
      flagsOf(instruction)
        .find((flag) => flag.getName() === 'chmod')
        ?.getValue() ?? '';
    return { type: 'COPY', sources, target, mode };
  }
}

function flagsOf(instruction: Instruction): ReturnType<ModifiableInstruction['getFlags']> {
  return instruction instanceof ModifiableInstruction ? instruction.getFlags() : [];
}

function checkFlags(instruction: Instruction): void {
  const names = flagsOf(instruction).map((flag) => flag.getName());
  const refused = names.find((name) => name !== 'chmod' && !HARMLESS_FLAGS.includes(name));
  if (refused) throw new RangeError(`--${refused} is not supported.`);
}

/** Joins the instruction's lines as Docker does, without the comments and blank lines among them. */
function argumentTextOf(instruction: Instruction): string {
  const [first = '', ...others] = (instruction.getRawArgumentsContent() ?? '').split('\n');
  const lines = [first, ...others.filter((line) => !/^\s*(#|$)/.test(line))];
  return lines
    .join('\n')
    .replace(/\\[ \t]*\n/g, '')
    .trim();
}

function wordsOf(instruction: Instruction): string[] {
  return instruction.getArguments().map((argument) => argument.getValue().replace(/^"(.*)"$/, '$1'));
}

/** Returns undefined unless the arguments are a JSON array of strings. */
function jsonWordsOf(instruction: Instruction): string[] | undefined {
  if (!(instruction instanceof JSONInstruction)) return undefined;
  try {
    const words: unknown = JSON.parse(argumentTextOf(instruction));
    return Array.isArray(words) && words.every((word) => typeof word === 'string') ? words : undefined;
  } catch {
    return undefined;
  }
}

/** Each value still has its references to variables, and has a backslash before a dollar sign that is none. */
function pairsOf(instruction: Arg | Env): [name: string, value: string | undefined][] {
  return instruction.getProperties().map((property) => {
    const raw = property.getUnescapedValue();
    return [property.getName(), raw === null ? undefined : unquote(raw)];
  });
}

/** The library's own unquoting loses the difference between a quoted dollar sign and a variable. */
function unquote(raw: string): string {
  const withoutEscape = (_match: string, character: string): string => (character === '$' ? '\\$' : character);
  return raw.replace(
    /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/g,
    (match, single?: string, double?: string, escaped: string = '') => {
      if (single !== undefined) return single.replaceAll('$', '\\$');
      return double === undefined ? withoutEscape(match, escaped) : double.replace(/\\(["\\$])/g, withoutEscape);
    },
  );
}

/** `file` is only for messages. */
export function parseDockerfile(
  text: string,
  file: string,
  buildArguments: ReadonlyMap<string, string>,
): TemplateDefinition {
  if (text.includes('\0')) throw new OperatorError(`${file} has NUL bytes, as UTF-16 does. Save it as UTF-8.`);
  const reader = new DockerfileReader(buildArguments);
  let place = file;
  try {
    const dockerfile = DockerfileParser.parse(splitLines(text.replace(/^\uFEFF/, '')).join('\n'));
    if (dockerfile.getEscapeCharacter() !== '\\') throw new RangeError('its escape character must be the backslash.');
    for (const instruction of dockerfile.getInstructions()) {
      place = `${file}:${instruction.getRange().start.line + 1}`;
      reader.read(instruction);
    }
    place = file;
    return reader.finish();
  } catch (error) {
    throw error instanceof RangeError ? new OperatorError(`${place}: ${error.message}`) : error;
  }
}
