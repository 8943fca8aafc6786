// Wires together the parts of an api that serve sandboxes, snapshots and volumes.
import type { Redis } from 'ioredis';
import { SandboxLeases } from '../../core/store/sandbox-leases.js';
import type { SandboxRecords } from '../../core/store/sandbox-records.js';
import { SnapshotRecords } from '../../core/store/snapshot-records.js';
import { VolumeRecords } from '../../core/store/volume-records.js';
import type { Services } from '../services.js';
import { TemplateBuilds } from '../templates/template-builds.js';
import { TemplateWait } from '../templates/template-wait.js';
import { VolumeContent } from '../volumes/volume-content.js';
import { VolumeService } from '../volumes/volume-service.js';
import { Placement } from './placement.js';
import { SandboxRestorer } from './restorer.js';
import { SandboxCreator } from './sandbox-creator.js';
import { SandboxService } from './sandbox-service.js';
import { Snapshots } from './snapshots.js';
import type { WorkerClient } from './worker-client.js';

interface SandboxParts
  extends Pick<Services, 'config' | 'fleet' | 'keys' | 'trees' | 'draining' | 'catalogue' | 'templateRecords'> {
  redis: Redis;
  records: SandboxRecords;
  workerClient: WorkerClient;
}

export function createSandboxServices(
  parts: SandboxParts,
): Pick<Services, 'sandboxes' | 'sandboxCreator' | 'snapshots' | 'volumes' | 'volumeContent'> {
  const { redis, records, fleet, workerClient, keys, catalogue, templateRecords, config } = parts;
  const volumes = new VolumeRecords(redis);
  const templateWait = new TemplateWait(fleet, new TemplateBuilds(workerClient));
  const placement = new Placement(records, templateWait, workerClient, config, new SandboxLeases(redis));
  const restorer = new SandboxRestorer(records, keys, placement, catalogue, config);
  const sandboxes = new SandboxService({ ...parts, volumes, restorer });
  return {
    sandboxes,
    sandboxCreator: new SandboxCreator(records, placement, sandboxes, catalogue, config),
    snapshots: new Snapshots(new SnapshotRecords(redis), sandboxes, templateRecords, config),
    volumes: new VolumeService(volumes, config),
    volumeContent: new VolumeContent({ ...parts, volumes, sandboxes }),
  };
}
