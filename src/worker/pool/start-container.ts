import type { Metrics } from '../../core/telemetry/metrics.js';
import { type BootedContainer, bootContainer } from '../engines/boot.js';
import type { ContainerSpec, Launcher } from '../engines/engine.js';

/** Boots a container for a pool or a job, and records in the metrics how long that took or that it failed. */
export async function startContainer(
  launcher: Pick<Launcher, 'start'>,
  template: string,
  spec: ContainerSpec,
  metrics: Metrics,
): Promise<BootedContainer> {
  const stopTimer = metrics.containerStartSeconds.startTimer({ template });
  const booted = await bootContainer(launcher, spec).catch((error: unknown) => {
    metrics.containerFailures.inc({ operation: 'start' });
    throw error;
  });
  stopTimer();
  return booted;
}
