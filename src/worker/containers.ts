import { type BootedContainer, boot } from '../engine/boot.js';
import type { ContainerSize, Launcher } from '../engine/engine.js';
import type { Lease } from '../execution/lease.js';
import type { Offer } from '../store/roster.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';

/** The containers of one execution. None is ever lent again. */
export class Loans {
  private readonly boots: Promise<BootedContainer>[] = [];

  constructor(
    private readonly launcher: Launcher,
    private readonly offer: Offer,
    private readonly metrics: Metrics,
    private readonly log: Log,
  ) {}

  readonly take = async ({ memoryMb, cpus, pids, diskMb }: ContainerSize): Promise<Lease> => {
    const { metrics, offer } = this;
    const stopTimer = metrics.containerStartSeconds.startTimer({ template: offer.template });
    const booting = boot(this.launcher, { image: offer.image, memoryMb, cpus, pids, diskMb });
    this.boots.push(booting);
    const { container, guest } = await booting.catch((error: unknown) => {
      metrics.containerFailures.inc({ operation: 'start' });
      throw error;
    });
    stopTimer();
    metrics.containers.inc({ state: 'busy' });
    return { guest, warm: false, examine: container.examine };
  };

  async destroyAll(): Promise<void> {
    await Promise.allSettled(this.boots.map(async (booting) => this.destroy(await booting)));
  }

  private async destroy({ container }: BootedContainer): Promise<void> {
    await container.destroy().catch((err: unknown) => {
      this.metrics.containerFailures.inc({ operation: 'remove' });
      this.log.warn({ err, container: container.id }, 'a container is left to the reaper');
    });
    this.metrics.containers.dec({ state: 'busy' });
  }
}
