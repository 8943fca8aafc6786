import type { CurrentConfig } from '../core/config/live-config.js';
import type { ObjectStore } from '../core/storage/object-store.js';
import type { ActivityLog } from '../core/store/activity.js';
import type { ApiKeyStore } from '../core/store/api-keys.js';
import type { Approvals } from '../core/store/approvals.js';
import type { AuditLog } from '../core/store/audit-log.js';
import type { BatchItems } from '../core/store/batch-items.js';
import type { BatchRecords } from '../core/store/batch-records.js';
import type { DailyUsage } from '../core/store/daily-usage.js';
import type { EgressLog } from '../core/store/egress-log.js';
import type { ExecutionRecords } from '../core/store/execution-records.js';
import type { StoreHealth } from '../core/store/health.js';
import type { KeyChanges } from '../core/store/key-changes.js';
import type { PubSub } from '../core/store/pub-sub.js';
import type { RefusalLog } from '../core/store/refusal-log.js';
import type { Sessions } from '../core/store/sessions.js';
import type { Submissions } from '../core/store/submissions.js';
import type { TemplateRecords } from '../core/store/template-records.js';
import type { TreeStore } from '../core/trees/tree-store.js';
import type { BatchRunner } from './batches/runner.js';
import type { Fleet } from './fleet.js';
import type { SandboxCreator } from './sandboxes/sandbox-creator.js';
import type { SandboxService } from './sandboxes/sandbox-service.js';
import type { Snapshots } from './sandboxes/snapshots.js';
import type { BuildService } from './templates/build-service.js';
import type { Catalogue } from './templates/catalogue.js';
import type { Uploads } from './templates/uploads.js';
import type { VolumeContent } from './volumes/volume-content.js';
import type { VolumeService } from './volumes/volume-service.js';

/** The routes are given these as their dependencies. */
export interface Services {
  config: CurrentConfig;
  health: StoreHealth;
  keys: ApiKeyStore;
  keyChanges: KeyChanges;
  sessions: Sessions;
  approvals: Approvals;
  audit: AuditLog;
  refusals: RefusalLog;
  usage: DailyUsage;
  activity: ActivityLog;
  records: ExecutionRecords;
  egressLog: EgressLog;
  submissions: Submissions;
  batches: BatchRecords;
  batchItems: BatchItems;
  batchRunner: BatchRunner;
  objects: ObjectStore;
  trees: TreeStore;
  sandboxes: SandboxService;
  sandboxCreator: SandboxCreator;
  snapshots: Snapshots;
  catalogue: Catalogue;
  templateRecords: TemplateRecords;
  builds: BuildService;
  uploads: Uploads;
  volumes: VolumeService;
  volumeContent: VolumeContent;
  pubSub: PubSub;
  fleet: Fleet;
  /** This aborts when the api begins to stop. From then on it takes no new request. */
  draining: AbortSignal;
  /** This aborts when the grace period for stopping is over, and requests that are still waiting must be answered. */
  graceOver: AbortSignal;
}
