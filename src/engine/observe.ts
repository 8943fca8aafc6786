// Gathers, inside one real container, what the proof of isolation judges.

import type { Exit } from '../guest/exit.js';
import { GUEST_DIR, type Guest } from '../guest/guest.js';
import { MISSED, within } from '../system/deadline.js';
import { type ContainerSize, EngineError } from './engine.js';
import { writableFolders } from './hardening.js';

const PROBE_TIMEOUT_MS = 20_000;
const TEXT_BYTES = 256 * 1024;

export interface Observations {
  /** The limits that the container should have. */
  size: ContainerSize;
  /** The probe's "name value" lines. */
  facts: ReadonlyMap<string, number>;
  /** Files of the guest's, whose rights every program inherits. */
  status: string;
  mountinfo: string;
  hosts: string;
  /** A program that touched half as much again as the memory limit. */
  memoryHog: Exit;
  /** The cgroup's quota and period, in microseconds. */
  cpuQuota: string;
}

export async function observe(guest: Guest, size: ContainerSize): Promise<Observations> {
  const facts = new Map<string, number>();
  const probe = async (...args: (string | number)[]): Promise<Exit> => {
    let text = '';
    const { exited, drained } = guest.spawn({
      argv: [`${GUEST_DIR}/probe`, ...args.map(String)],
      env: {},
      cwd: '/',
      stdin: Buffer.alloc(0),
      timeoutMs: PROBE_TIMEOUT_MS,
      exclusive: true,
      headBytes: TEXT_BYTES,
      tailBytes: 0,
      onOutput: (_stream, chunk) => {
        text += chunk.toString();
      },
    });
    const ended = await within(PROBE_TIMEOUT_MS + 5000, Promise.all([exited, drained]));
    if (ended === MISSED) throw new EngineError(`The probe of ${args[0]} did not end.`);
    for (const [, name = '', value] of text.matchAll(/^(\S+) (\d+)$/gm)) facts.set(name, Number(value));
    return ended[0];
  };
  const read = async (path: string): Promise<string> => (await guest.readFile(path, TEXT_BYTES)).toString();
  const readCgroup = async (...names: string[]): Promise<string> =>
    (await Promise.all(names.map((name) => read(`/sys/fs/cgroup/${name}`).catch(() => '')))).join('');

  await probe('facts', ...writableFolders(size).map(({ path }) => path));
  await probe('forks', size.pids * 2);
  return {
    size,
    facts,
    status: await read('/proc/self/status'),
    mountinfo: await read('/proc/self/mountinfo'),
    hosts: await read('/etc/hosts').catch(() => ''),
    cpuQuota: (await readCgroup('cpu.max')) || (await readCgroup('cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us')),
    memoryHog: await probe('memory', size.memoryMb * 1.5),
  };
}
