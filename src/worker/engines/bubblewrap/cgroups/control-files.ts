// Reads and writes a cgroup's files. They live in the kernel's memory, so a synchronous call costs less than a trip to
// the thread pool.
import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';

export function readControl(folder: string, file: string): string {
  return readFileSync(join(folder, file), 'latin1').trim();
}

/** The file is opened without O_CREAT, so that one that this kernel lacks gives ENOENT and not EACCES. */
export function writeControl(path: string, value: string | number): void {
  const fd = openSync(path, constants.O_WRONLY);
  try {
    writeSync(fd, String(value));
  } finally {
    closeSync(fd);
  }
}

/** Reads one value from a file of "name value" lines. */
export function readCounter(folder: string, file: string, name: string): number {
  const value = new RegExp(`^${name} (\\d+)$`, 'm').exec(readControl(folder, file))?.[1];
  if (value === undefined) throw new Error(`${join(folder, file)} has no ${name}`);
  return Number(value);
}

/** Returns Infinity for "max" and for -1, which both mean that there is no limit. */
export function parseLimit(text: string): number {
  const limit = Number.parseInt(text, 10);
  return limit >= 0 ? limit : Infinity;
}

/** A process in another pid namespace is listed as 0. We leave it out, since kill(0) would hit our own group. */
export function listProcesses(folder: string): number[] {
  return readControl(folder, 'cgroup.procs')
    .split('\n')
    .map(Number)
    .filter((pid) => pid > 0);
}

/** Returns the lowest limit that `read` finds, in this cgroup and in those above it that have the file. */
export function tightestLimit(folder: string, file: string, read: (folder: string) => number): number {
  let lowest = Infinity;
  for (let current = folder; current !== '/'; current = dirname(current)) {
    if (existsSync(join(current, file))) lowest = Math.min(lowest, read(current));
  }
  return lowest;
}
