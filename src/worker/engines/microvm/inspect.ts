// Looks at a VM's QEMU from the host, for the proof of isolation.
import { readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { z } from 'zod';
import { readControl } from '../bubblewrap/cgroups/control-files.js';
import { EngineError, type HypervisorFacts } from '../engine.js';
import type { JailLimits } from './jail.js';
import type { VirtualMachine } from './vm.js';

const NAMESPACES = ['mnt', 'pid', 'net', 'ipc', 'uts'];
/** QEMU lists here the devices that were added to the machine, with a name and without. */
const DEVICE_FOLDERS = ['/machine/peripheral', '/machine/peripheral-anon'];

const propertiesSchema = z.array(z.object({ type: z.string() }));
const disksSchema = z.array(z.object({ inserted: z.object({ ro: z.boolean() }).optional() }));

export async function inspectHypervisor(vm: VirtualMachine, limits: JailLimits): Promise<HypervisorFacts> {
  const { cgroup, name } = vm.jail;
  const read = (pid: number, file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  const pid = cgroup.listProcesses().find((each) => read(each, 'comm').startsWith('qemu-'));
  if (pid === undefined) throw new EngineError('QEMU is not in its cgroup.');

  const ask = (command: string, args?: object): Promise<unknown> =>
    vm.step('list its devices', vm.qmp.execute(command, args));
  const listings = await Promise.all(DEVICE_FOLDERS.map((path) => ask('qom-list', { path })));
  const types = listings.flatMap((listing) => propertiesSchema.parse(listing)).map(({ type }) => type);
  const disks = disksSchema.parse(await ask('query-block'));

  const cgroupsJoined = read(pid, 'cgroup')
    .split('\n')
    .filter((line) => line.endsWith(`/${name}`));
  const hasLimits = cgroup
    .limitWrites(limits, true)
    .every(([path, value]) => readControl(dirname(path), basename(path)) === String(value));
  const namespaceOf = (process: number | 'self', kind: string): string => readlinkSync(`/proc/${process}/ns/${kind}`);
  return {
    status: read(pid, 'status'),
    mountinfo: read(pid, 'mountinfo'),
    sharedNamespaces: NAMESPACES.filter((kind) => namespaceOf(pid, kind) === namespaceOf('self', kind)),
    isCapped: hasLimits && cgroupsJoined.length === cgroup.folders.length,
    devices: types.flatMap((type) => /^child<(.+)>$/.exec(type)?.[1] ?? []),
    writableDisks: disks.filter(({ inserted }) => inserted?.ro !== true).length,
  };
}
