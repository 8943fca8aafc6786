// Turns the arguments of `fumehood run` into an execution request.
import { extname } from 'node:path';
import type { ExecutionRequest, Fumehood, Limits } from '../../client/index.js';
import { DEFAULT_QUEUE_TIMEOUT_MS } from '../../core/contract/request.js';
import { findLanguage, LANGUAGE_NAMES } from '../../core/languages/index.js';
import { OperatorError } from '../../core/system/errors.js';
import { limitsFromFlags, type NetworkFlags } from './flags.js';
import { InputReader } from './input-reader.js';

export interface RunFlags extends Partial<Limits>, NetworkFlags {
  language?: string;
  template?: string;
  file?: string[];
  env?: string[];
  out?: string;
  artifact?: string[];
  stdin: boolean;
  json?: boolean;
}

/** Returns one of the user's environment variables exactly as it is. `Settings.readVariable` would trim it. */
export type EnvironmentReader = (name: string) => string | undefined;

export interface RunInvocation {
  /** The path of the source file, or `-` for stdin. */
  file: string;
  args: string[];
  flags: RunFlags;
  readVariable: EnvironmentReader;
}

/** Captures the interpreter's name in a line such as `#!/bin/bash` or `#!/usr/bin/env -S python3 -u`. */
const SHEBANG = /^#! ?\S{0,200}\/(?:env +(?:-S +)?)?([a-z]+)/;

export async function buildRunRequest(
  { file, args, flags, readVariable }: RunInvocation,
  client: Fumehood,
): Promise<ExecutionRequest> {
  if (flags.artifact && flags.out === undefined && !flags.json) {
    throw new OperatorError('--artifact needs --out, the folder to save them in.');
  }
  const script = file === '-' ? undefined : file;
  const reader = new InputReader(script);
  const env = Object.fromEntries((flags.env ?? []).map((flagValue) => parseEnvFlag(flagValue, readVariable)));
  const code = await reader.readSource();
  const language = flags.language ?? detectLanguage(script, code);
  const files = await reader.readFiles(flags.file ?? []);
  const stdin = script && flags.stdin && !process.stdin.isTTY ? await reader.readStdin() : undefined;
  const limits = limitsFromFlags(flags);
  // The server's default output limit is sized for a model's context, and would cut the middle out of piped output.
  if (!flags.json) limits.outputBytes ??= await fetchMaxOutputBytes(client);
  return {
    language,
    code,
    args,
    env,
    files,
    limits,
    template: flags.template,
    network: { allow: flags.allowHost, secrets: flags.secret },
    filename: script && canKeepFilename(script, language) ? reader.containerPathOf(script) : undefined,
    stdin: stdin?.toString('base64'),
    stdinEncoding: 'base64',
    outputEncoding: flags.json ? 'utf8' : 'base64',
    artifacts: flags.artifact ?? (flags.out === undefined ? [] : ['**']),
    queueTimeoutMs: DEFAULT_QUEUE_TIMEOUT_MS.waiting,
  };
}

function detectLanguage(script: string | undefined, code: string): string {
  const extension = extname(script ?? '').slice(1);
  const interpreter = SHEBANG.exec(code)?.[1] ?? '';
  const language = findLanguage(extension) ?? findLanguage(interpreter);
  if (language) return language.name;
  throw new OperatorError(
    `The language of ${script ?? 'stdin'} is not known. Give --language, with one of: ${LANGUAGE_NAMES.join(', ')}.`,
  );
}

/** Parses `NAME=value`, or a bare `NAME`, which takes its value from the user's environment. */
export function parseEnvFlag(text: string, readVariable: EnvironmentReader): [name: string, value: string] {
  const equalsAt = text.indexOf('=');
  if (equalsAt >= 0) return [text.slice(0, equalsAt), text.slice(equalsAt + 1)];
  const value = readVariable(text);
  if (value === undefined) throw new OperatorError(`--env ${text}: it is not set here. Give it as ${text}=value.`);
  return [text, value];
}

/** A key has the same maximum in every template, so it also holds for one that is not built yet. */
async function fetchMaxOutputBytes(client: Fumehood): Promise<number | undefined> {
  const [template] = await client.templates();
  return template?.maxLimits.outputBytes;
}

/**
 * A compiler needs the right extension, and Java's also needs the file to be named after its class. Where the script's
 * own name might not do, the request names no file and the server picks a name that works.
 */
function canKeepFilename(script: string, languageName: string): boolean {
  const language = findLanguage(languageName);
  if (language?.name === 'java') return false;
  return !language?.build || findLanguage(extname(script).slice(1)) === language;
}
