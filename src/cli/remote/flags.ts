// The flags that stand for fields of a request.
import { InvalidArgumentError, Option } from 'commander';
import type { Limits } from '../../client/index.js';
import { LIMIT_NAMES } from '../../core/contract/limits.js';

/** `totalTimeoutMs` has no flag: it applies only to a request with `cases`, which the command line never sends. */
const LIMIT_HELP: Record<Exclude<keyof Limits, 'totalTimeoutMs'>, string> = {
  timeoutMs: 'wall time of the program, in milliseconds',
  cpuMs: 'CPU time of the program and all that it starts, in milliseconds',
  memoryMb: 'memory in MiB, its files included',
  stackMb: 'the stack, in MiB',
  cpus: 'cores, or a fraction of one',
  pids: 'processes and threads at once',
  diskMb: 'space for files, in MiB',
  outputBytes: 'output kept of each stream',
  artifactBytes: 'all the artifacts together',
};

/** Turns `timeoutMs` into `--timeout-ms`. */
function flagFor(field: string): string {
  return `--${field.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function parsePlainNumber(text: string): number {
  if (/^(\d{1,15}(\.\d+)?|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a plain number, with no unit.');
}

export function collectRepeated(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

export interface NetworkFlags {
  allowHost?: string[];
  secret?: string[];
}

export function networkOptions(): Option[] {
  const repeatable = (flags: string, help: string): Option =>
    new Option(flags, help)
      .argParser(collectRepeated)
      .helpGroup("Network (within the key's policy; default: the template's):");
  return [
    repeatable('--allow-host <host>', 'let it reach this host, such as pypi.org or *.example.org:8443 (repeatable)'),
    repeatable('--secret <name>', "have the operator's secret added to its requests to that host (repeatable)"),
  ];
}

export function limitOptions(): Option[] {
  return Object.entries(LIMIT_HELP).map(([name, help]) =>
    new Option(`${flagFor(name)} <n>`, help).argParser(parsePlainNumber).helpGroup("Limits (default: the server's):"),
  );
}

export function limitsFromFlags(flags: Partial<Limits>): Partial<Limits> {
  return Object.fromEntries(LIMIT_NAMES.map((name) => [name, flags[name]]));
}

/** The server's hints and errors name fields of the request, which a user of the command line knows only as flags. */
export function replaceFieldsWithFlags(message: string): string {
  return message
    .replace(/\blimits\.(\w+)/g, (_field, name: string) => flagFor(name))
    .replace(/\bnetwork\.allow(?:Out)?(?:\[\d+\])?/g, '--allow-host')
    .replace(/\bnetwork\.secrets(?:\[\d+\])?/g, '--secret')
    .replace(/"template": "([\w.-]+)"/g, '--template $1');
}
