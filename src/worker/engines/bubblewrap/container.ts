// Under bubblewrap, a container is a cgroup, and a connection to a spawner. This file makes a `Container` of the two.
import { TIMED_OUT, withTimeout } from '../../../core/system/deadline.js';
import type { Container, Diagnosis } from '../engine.js';
import type { Cgroup } from './cgroups/cgroup.js';
import { freezeCgroup, removeCgroup, setLimits } from './cgroups/lifecycle.js';
import { withEngineErrors } from './errors.js';
import type { ContainerReport, SpawnedContainer } from './spawner.js';

const REPORT_TIMEOUT_MS = 5000;
const SIGKILL_EXIT_CODE = 128 + 9;

export function createContainerHandle(
  id: string,
  cgroup: Cgroup,
  { stream, ended }: SpawnedContainer,
  onDestroyed: () => void,
): Container {
  let destroying: Promise<void> | undefined;
  /** This is true if the stream ended before we closed it. */
  let wasCut = false;
  const noteCut = (): void => {
    wasCut = true;
  };
  stream.on('end', noteCut).on('error', noteCut);

  /** Returns undefined if the container's monitor has not reported in time. */
  const awaitReport = async (): Promise<ContainerReport | undefined> => {
    const report = await withTimeout(REPORT_TIMEOUT_MS, ended);
    return report === TIMED_OUT ? undefined : report;
  };
  /** The cgroup goes as soon as the container has ended, and from then on the report has its count. */
  const hadOom = async (): Promise<boolean> => {
    try {
      return cgroup.readOomKills() > 0;
    } catch (error) {
      const report = await awaitReport();
      if (!report) throw error;
      return report.oomKills > 0;
    }
  };
  const diagnose = async (): Promise<Diagnosis> => {
    const report = wasCut ? await awaitReport() : undefined;
    // The kernel counts an OOM kill before it sends the signal, so the count is already up to date.
    const oomKilled = await hadOom();
    const wasKilledFromOutside = wasCut && !oomKilled && !couldProgramCause(report?.exitCode);
    return {
      oomKilled,
      engineFault: wasKilledFromOutside ? 'The container was killed from outside.' : undefined,
      guestLog: report?.log.trim() ?? '',
    };
  };
  const destroy = async (): Promise<void> => {
    stream.destroy();
    const report = await awaitReport();
    if (!report?.isCgroupRemoved) await removeCgroup(cgroup);
  };

  return {
    id,
    stream,
    diagnose: () => withEngineErrors('examine a container', diagnose),
    readStats: () => withEngineErrors("read a container's statistics", cgroup.readUsage),
    hadOom: () => withEngineErrors("read a container's statistics", hadOom),
    resize: (size) => withEngineErrors('resize a container', () => setLimits(cgroup, size)),
    freeze: (isFrozen) =>
      withEngineErrors(`${isFrozen ? 'pause' : 'resume'} a container`, () => freezeCgroup(cgroup, isFrozen)),
    destroy: () => {
      destroying ??= withEngineErrors('remove a container', destroy).finally(onDestroyed);
      return destroying;
    },
  };
}

/** A program can't signal its monitor or its own PID 1, and a guest exits with 0 only when its stream is closed. */
function couldProgramCause(exitCode: number | undefined): boolean {
  return exitCode !== undefined && exitCode !== 0 && exitCode !== SIGKILL_EXIT_CODE;
}
