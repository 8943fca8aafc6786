import type { CurrentConfig } from '../config/live-config.js';
import type { Sandboxes } from '../sandbox/remote/sandboxes.js';
import type { EgressLog } from '../store/egress-log.js';
import type { StoreHealth } from '../store/health.js';
import type { Keys } from '../store/keys.js';
import type { Notices } from '../store/notices.js';
import type { Records } from '../store/records.js';
import type { Submissions } from '../store/submissions.js';
import type { Fleet } from './fleet.js';

/** What the routes work with. */
export interface Services {
  config: CurrentConfig;
  health: StoreHealth;
  keys: Keys;
  records: Records;
  egressLog: EgressLog;
  submissions: Submissions;
  sandboxes: Sandboxes;
  notices: Notices;
  fleet: Fleet;
  /** The api is stopping, and takes no new request. */
  draining: AbortSignal;
  /** Its grace period is over too, so calls that still wait must answer now. */
  graceOver: AbortSignal;
}
