import { z } from 'zod';
import { MB } from '../../contract/disk.js';
import { EngineError, type EngineProfile } from '../engine.js';

const infoSchema = z.object({
  OSType: z.string(),
  MemoryLimit: z.boolean().optional(),
  SwapLimit: z.boolean().optional(),
  PidsLimit: z.boolean().optional(),
  CpuCfsQuota: z.boolean().optional(),
  CgroupDriver: z.string().optional(),
  SecurityOptions: z.array(z.string()).nullish(),
  DefaultRuntime: z.string(),
  KernelVersion: z.string(),
  NCPU: z.number(),
  MemTotal: z.number(),
});

/** What the daemon admits that it can't do. The proof would fail too, but this can name the remedy. */
export function checkHost(answer: unknown, runtime: string | undefined): EngineProfile {
  const info = infoSchema.parse(answer);
  const seccomp = info.SecurityOptions?.find((option) => option.startsWith('name=seccomp'));
  const needs: [boolean | undefined, string][] = [
    [info.OSType === 'linux', 'run Linux containers (switch it to them)'],
    [info.CgroupDriver !== 'none', 'use cgroups (rootless Docker needs cgroup v2 and systemd)'],
    [info.MemoryLimit, 'cap memory (boot with cgroup_enable=memory)'],
    [info.SwapLimit, 'cap swap (boot with swapaccount=1)'],
    [info.PidsLimit, 'cap processes (enable or delegate the pids cgroup controller)'],
    [info.CpuCfsQuota, 'cap CPU (enable or delegate the cpu cgroup controller)'],
    [seccomp?.includes('unconfined') === false, "apply seccomp (restore the daemon's default profile)"],
  ];
  const lacks = needs.flatMap(([met, ability]) => (met ? [] : [ability]));
  if (lacks.length > 0) throw new EngineError(`This Docker host cannot ${lacks.join(', or ')}.`);
  return {
    engine: 'docker',
    runtime: runtime ?? info.DefaultRuntime,
    cpus: info.NCPU,
    memoryMb: Math.floor(info.MemTotal / MB),
    kernel: info.KernelVersion,
    ownKernel: false,
    // Until the proof finds otherwise.
    canResize: true,
    survivesOom: true,
    appliesSeccomp: true,
    shieldsGuest: true,
    boundsInodes: true,
    keepsCounters: true,
    measuresCpu: true,
  };
}
