// Everything that Fumehood keeps in Redis: each key's name, type, content and lifetime, and each pub/sub channel.
// The Lua scripts get `redisKeys` and `redisChannels` from this file too: lua-script.ts generates them.
//
// An "owner" is the id of an API key. An execution is "open" while it is queued or running. Times are in milliseconds
// by Redis's clock, unless a comment says otherwise.

export const KEY_PREFIX = 'fumehood:';

const QUEUE_PREFIX = `${KEY_PREFIX}queue`;

/** A function here may only insert its parameters into a fixed text, because it is also translated to Lua. */
export const redisKeys = {
  // Executions

  /**
   * Hash: an execution's record. It expires `retentionMs` after the execution ends.
   *
   * - From its creation: `v` (the format), `owner`, `keyName`, `requestId`, `queue`, `header` (the ExecutionSpec as
   *   JSON), `language`, `compiles`, `queueTimeoutMs`, `retentionMs`, `createdAt`, `status` and `attempts`.
   * - With an idempotency key: `idempotency` (the Redis key that points here), `fingerprint` (the hash of the body) and
   *   `repeated` (set once a caller has repeated the request).
   * - If it has a checker: `checker` (that part of its JobSize, as JSON).
   * - If its key's policy limits how many run at once: `maxRunning`.
   * - Until it ends, if it has a webhook: `webhook` (JSON).
   * - If an ask rule matched: `approval` (that id), and `awaitsApproval` or, once a person has agreed, `approved`.
   * - If its request is to be kept: `keepRequest`. It then keeps `input` when it ends, or has `requestFile` and `requestBytes`.
   * - If it is an item of a batch: `batch`, `index` and `queuedAt` (when it was fed). Such a record does not expire and is
   *   in no index of its owner's. Once it has ended it has `storedBytes` and `redisBytes` (its part of `usage`), until
   *   it moves to one of the batch's files.
   * - If its api sends traces: `trace` (see telemetry/tracing/stored-trace.ts). An item has that of its batch's record.
   * - If its caller waits for the result: `waitingApi` (the id of that caller's api).
   * - While it is open: `input` (the request as JSON) or `inputFile` (its key in storage), and `inputBytes`.
   *   If it starts from a snapshot, also `tree`, and if its template is a built one, `image` (that tree's id).
   * - While they are counted in `accounts` or `usage`: `queuedBytes`, `turn`, `reserved` and `openBytes`.
   * - Once it has started: `claim` (the token of the current attempt), `startedAt`, `released` (how many attempts were
   *   handed back) and `cancel` (set once a caller has cancelled it).
   * - Once it has ended: `outcome` and `output` (both JSON), `outputFile` (the output's key in storage, if it is
   *   large), `endedBy` (the attempt's number), `finishedAt`, `expiresAt` and `expiration` (its entry in
   *   `expirations`).
   */
  execution: (id: string) => `${KEY_PREFIX}execution:${id}`,
  /**
   * Stream: an execution's events, with the ids "attempt-sequence" and the fields `event` and `data`. A "file" event
   * names an object in storage that stands for the events up to its id. The stream expires with the record.
   */
  executionEvents: (id: string) => `${KEY_PREFIX}execution:${id}:events`,
  /** Hash: the key → size of each object that an execution has in storage. An api deletes it after the record. */
  executionObjects: (id: string) => `${KEY_PREFIX}execution:${id}:objects`,
  /** String: how many callers are reading an output file as it expires. It expires unless one of them renews it. */
  executionReaders: (id: string) => `${KEY_PREFIX}execution:${id}:readers`,
  /** String: the id of the execution that an idempotency key created. It expires with that record. */
  executionIdempotency: (owner: string, hash: string) => `${KEY_PREFIX}idempotency:${owner}:${hash}`,
  /** String: a mark that stops a late create of an execution or a batch, after its api has given up on it. It expires after an hour. */
  retracted: (id: string) => `${KEY_PREFIX}retracted:${id}`,
  /** Sorted set: the ids of open executions, scored by the time at which an api gives up on them. */
  deadlines: `${KEY_PREFIX}deadlines`,
  /**
   * Sorted set: "owner:id:status:storedBytes:redisBytes" for each ended execution, scored by its expiry. An api removes
   * the entry after that time.
   */
  expirations: `${KEY_PREFIX}expirations`,
  /** Set: the keys of objects that no record needs. Each stays until an api has deleted the object from storage. */
  trash: `${KEY_PREFIX}trash`,

  // Indexes of an owner's executions

  /** Sorted set: the ids of all its executions until they are erased or expire, scored by creation in microseconds. */
  ownerExecutions: (owner: string) => `${KEY_PREFIX}owner:${owner}:executions`,
  /** Sorted set: the part of `ownerExecutions` that now has this status. */
  ownerExecutionsByStatus: (owner: string, status: string) => `${KEY_PREFIX}owner:${owner}:status:${status}`,
  /** Set: the ids of its open executions, if its policy limits their number. */
  ownerOpen: (owner: string) => `${KEY_PREFIX}owner:${owner}:open`,
  /**
   * Sorted set: the ids of its "parked" executions, scored by creation. They are queued but have no job, until the
   * owner is below its stored limit again.
   */
  ownerParked: (owner: string) => `${KEY_PREFIX}owner:${owner}:parked`,
  /** Set: the ids of its open executions that have one of its `maxRunning` slots. Only those get a job. */
  ownerSlots: (owner: string) => `${KEY_PREFIX}owner:${owner}:slots`,
  /** Sorted set: the ids of its "held" executions, which wait for such a slot, in the order in which they will get one. */
  ownerHeld: (owner: string) => `${KEY_PREFIX}owner:${owner}:held`,
  /** Set: the owners that have parked executions. An api removes an owner that has none left. */
  parkedOwners: `${KEY_PREFIX}parked-owners`,

  // Batches. A batch's items are "fed" to the queues a few at a time, and "archived" to storage after they have ended.
  // A result's "position" is its place in the order in which they ended. All these keys go when the batch is erased.

  /**
   * Hash: a batch's record.
   *
   * - From its creation: `v` (the format), `owner`, `keyName`, `requestId`, `status`, `total`, `metadata` (JSON),
   *   `createdAt` and `retentionMs`. It may have `idempotency`, `fingerprint`, `repeated`, `webhook` and `trace` as an execution does.
   * - Counts of items: `fed`, `queued` (fed and never started), `ended`, `archived`, and `count:STATUS` for those that ended.
   * - Its part of `usage`: `inputBytes`, `storedBytes` and `redisBytes`.
   * - Sizes: `queuedBytes` (the requests of its queued items) and `tailBytes` (the records in its tail).
   * - While it runs: `tree:ID` for each tree that it holds, `runner` and `runnerUntil` (the api that feeds it, and the
   *   end of that lease), and `cancel` once a caller has cancelled it.
   * - Once it has ended: `finishedAt` and `expiresAt`.
   */
  batch: (id: string) => `${KEY_PREFIX}batch:${id}`,
  /** Sorted set: its files of requests, each a BatchFile as JSON, scored by the index of the first. */
  batchInputs: (id: string) => `${KEY_PREFIX}batch:${id}:inputs`,
  /** Sorted set: its files of results, in the same form, scored by the position of the first. */
  batchResults: (id: string) => `${KEY_PREFIX}batch:${id}:results`,
  /** Set: the ids of its items that are fed and have not ended. */
  batchOpen: (id: string) => `${KEY_PREFIX}batch:${id}:open`,
  /** List: the ids of its items that have ended and are not archived, by position. */
  batchTail: (id: string) => `${KEY_PREFIX}batch:${id}:tail`,
  /** String: for each index, 32 bits with the position of that item's result plus 1, once it is archived. */
  batchPositions: (id: string) => `${KEY_PREFIX}batch:${id}:positions`,
  /** Set: the keys of its objects in storage, with the output files of its archived items. */
  batchObjects: (id: string) => `${KEY_PREFIX}batch:${id}:objects`,
  /** String: the id of the batch that an idempotency key created. */
  batchIdempotency: (owner: string, hash: string) => `${KEY_PREFIX}batch-idempotency:${owner}:${hash}`,
  /** Sorted set: the ids of an owner's batches, scored by creation in microseconds. */
  ownerBatches: (owner: string) => `${KEY_PREFIX}owner:${owner}:batches`,
  /** Set: the part of `ownerBatches` that is running. */
  ownerRunningBatches: (owner: string) => `${KEY_PREFIX}owner:${owner}:running-batches`,
  /** Set: the ids of all running batches. */
  runningBatches: `${KEY_PREFIX}running-batches`,
  /** Sorted set: the ids of ended batches, scored by the time at which an api erases them. */
  batchExpirations: `${KEY_PREFIX}batch-expirations`,

  // Webhooks

  /**
   * Hash: the delivery that reports the end of the execution or batch with this id, until it succeeds or is given up. It
   * has `v` (the format), `owner`, `keyName`, `webhook` (JSON), `record` (the ended record as JSON), `tries` and
   * `chargedBytes` (its part of `usage`).
   */
  delivery: (id: string) => `${KEY_PREFIX}delivery:${id}`,
  /** Sorted set: the ids of an owner's deliveries, scored by the time of the next try. */
  ownerDeliveries: (owner: string) => `${KEY_PREFIX}owner:${owner}:deliveries`,
  /** Sorted set: the owners that have deliveries, scored by the time of the soonest. */
  deliveryOwners: `${KEY_PREFIX}delivery-owners`,

  // Quotas

  /**
   * Hash of counters, each of which is deleted when nothing is left to count:
   *
   * - `executions`, `bytes`, `executions:OWNER` and `bytes:OWNER`: what is queued, in all and for each owner.
   * - `reserved`: the bytes of Redis's memory that are kept free for the outcomes of open executions.
   * - `waiting:QUEUE` and `waiting:QUEUE:LANE`: how many executions wait in a queue.
   * - `turn:QUEUE` and `last:QUEUE:LANE`: the turn that a queue is serving, and the last turn given to a lane.
   *
   * An owner's single executions have the lane "OWNER", and all its batches together "OWNER:batches".
   */
  accounts: `${KEY_PREFIX}accounts`,
  /**
   * Hash of counters of bytes, each of which is deleted at zero:
   *
   * - `stored` and `stored:OWNER`: results and trees, in Redis and in storage together.
   * - `inputs` and `inputs:OWNER`: requests in storage.
   * - `redis:OWNER`: all of its records in Redis.
   */
  usage: `${KEY_PREFIX}usage`,
  /**
   * Hash: owner → its quota of stored bytes, and `capacity` → the size of storage, as an api last knew them. An owner's
   * field stays until its key is revoked.
   */
  storedLimits: `${KEY_PREFIX}stored-limits`,

  // BullMQ

  /** BullMQ keeps its own keys under "PREFIX:QUEUE:". They last as long as the deployment, apart from jobs. */
  queuePrefix: QUEUE_PREFIX,
  /** Hash: BullMQ's job for an execution, until a worker completes it. lua/includes/job.lua writes it. */
  job: (queue: string, id: string) => `${QUEUE_PREFIX}:${queue}:${id}`,
  /** One of BullMQ's keys for a queue, by BullMQ's name for it. */
  queuePart: (queue: string, name: string) => `${QUEUE_PREFIX}:${queue}:${name}`,

  // API keys

  /** Hash: the name → KeyRecord, as JSON, of each API key until it is revoked. */
  apiKeys: `${KEY_PREFIX}keys`,
  /** Hash: the SHA-256 → id of each API key until it is revoked or replaced. */
  apiKeyOwners: `${KEY_PREFIX}key-owners`,
  /** Hash: the SHA-256 → expiry of each of those that has one. After a rotation, a key can have two. */
  apiKeyExpiries: `${KEY_PREFIX}key-expiries`,
  /** Set: the SHA-256 of each revoked key, for good, so that a restart does not bring back a revoked default key. */
  revokedApiKeys: `${KEY_PREFIX}revoked-keys`,
  /** Hash: owner → when its key was revoked. The field stays until all its executions are erased. */
  revokedOwners: `${KEY_PREFIX}revoked-owners`,
  /** String: the time, in microseconds, up to which an owner's requests have used up its rate. It expires then. */
  rate: (owner: string) => `${KEY_PREFIX}rate:${owner}`,

  // The console's sessions. A backup leaves out every key that begins as these do.

  /** String: a StoredSession as JSON, under the SHA-256 of its page's token. It expires after 12 hours. */
  session: (id: string) => `${KEY_PREFIX}session:${id}`,
  /** Sorted set: the ids of an owner's sessions, scored by creation in microseconds. It expires with the newest. */
  ownerSessions: (owner: string) => `${KEY_PREFIX}session:owner:${owner}`,

  // Approvals

  /**
   * Hash: an approval's record, until a day after it has closed.
   *
   * - From its creation: `v` (the format), `owner`, `keyName`, `status`, `question` (JSON, without its variables),
   *   `summary` (for the audit log), `chargedBytes` (its part of `usage`), `createdAt`, `expiresAt`, and `execution` or `sandbox` (that id).
   * - While it is pending: `env` (JSON).
   * - Once it has closed: `closedAt`. If a person answered, it may have `answeredBy` and `reason`.
   */
  approval: (id: string) => `${KEY_PREFIX}approval:${id}`,
  /** Sorted set: the ids of an owner's approvals, scored by creation in microseconds. */
  ownerApprovals: (owner: string) => `${KEY_PREFIX}owner:${owner}:approvals`,
  /** Sorted set: the part of `ownerApprovals` that is pending. */
  ownerPendingApprovals: (owner: string) => `${KEY_PREFIX}owner:${owner}:pending-approvals`,
  /** Sorted set: the ids of all approvals, scored by the time at which an api closes or deletes each. */
  approvalDeadlines: `${KEY_PREFIX}approval-deadlines`,

  // What the operator reads

  /** Sorted set: "id<tab>AuditEvent as JSON" for one part of the audit log, scored by the id. An api trims it. */
  audit: (part: string) => `${KEY_PREFIX}audit:${part}`,
  /** String: the latest id in the audit log. An id is a time in microseconds, made unique. */
  lastAuditId: `${KEY_PREFIX}last-audit-id`,
  /**
   * Hash: the usage on one day, counted from 1970 in UTC. It expires after 400 days. Each owner has `name:OWNER`, and any
   * of `executions`, `cpuMs`, `sandboxMbSeconds`, `storedBytes` and `egressBytes` in the same form.
   */
  dailyUsage: (day: string) => `${KEY_PREFIX}stats:day:${day}`,
  /** String: the number of a worker's last report of usage, so that a repeat does not count. It expires after a day. */
  usageReport: (worker: string) => `${KEY_PREFIX}stats:report:${worker}`,
  /**
   * Hash: what happened in one minute, counted from 1970, to an owner or to "*", which is all of them. It expires after an
   * hour. Each field begins with the number of a 10 s interval: `N:status:STATUS` and `N:latency:BUCKET` count ended
   * executions, and `N:queued` and `N:workers` are peaks.
   */
  activity: (scope: string, minute: string) => `${KEY_PREFIX}stats:minute:${scope}:${minute}`,

  // Sandboxes

  /**
   * Hash: a sandbox's record, until the sandbox ends.
   *
   * - From its creation: `v` (the format), `owner`, `accessToken`, `trafficToken`, `description` (the SandboxSpec as
   *   JSON), `volumes` (their ids as JSON) and `chargedBytes` (its part of `usage`). With an idempotency key it also has
   *   `idempotency` and `fingerprint`, and with a built template `image`, as an execution's record does.
   * - While an api is finding it a worker: `placingUntil`, and for a stored sandbox `placer` (that attempt's token).
   * - Once an api has chosen a worker: `offeredTo` (that worker's id) and `epoch`. Each write by a worker names both.
   * - Once a worker has taken it: `lifetime` (JSON) and `sealed` (its variables and network rules, encrypted).
   * - While a worker holds it: `worker`, and `mounted:VOLUME` (the trees that the worker merges against, as JSON).
   * - Once it has been saved: `tree` and `savedAt`. While no worker holds it, also `storedFor` (the reason).
   *
   * Format 1 has no `epoch`, which counts as 0, and none of the fields about saving. It expires until a worker reports.
   */
  sandbox: (id: string) => `${KEY_PREFIX}sandbox:${id}`,
  /** Hash: the `owner` of an ended sandbox, and the `reason` for its end. It expires after 15 minutes. */
  sandboxEnd: (id: string) => `${KEY_PREFIX}sandbox-end:${id}`,
  /** String: the id of the sandbox that an idempotency key created. It lasts until that ends, or for a day at most. */
  sandboxIdempotency: (owner: string, hash: string) => `${KEY_PREFIX}sandbox-idempotency:${owner}:${hash}`,
  /** Set: the id of every sandbox, until it ends or a script finds it dead. */
  sandboxes: `${KEY_PREFIX}sandboxes`,
  /** Set: the part of `sandboxes` that belongs to one owner. */
  ownerSandboxes: (owner: string) => `${KEY_PREFIX}owner:${owner}:sandboxes`,
  /** Set: the part of `ownerSandboxes` that is paused, and that no worker holds. */
  ownerStoredSandboxes: (owner: string) => `${KEY_PREFIX}owner:${owner}:stored-sandboxes`,
  /** Sorted set: the id of every sandbox, scored by the time at which an api must look at it. */
  sandboxDeadlines: `${KEY_PREFIX}sandbox-deadlines`,
  /** Stream: the `id` of each sandbox that was created in the last 5 minutes, in order. */
  sandboxesCreated: `${KEY_PREFIX}sandboxes-created`,
  /** String: the time since which Redis has answered apis without a break. It expires unless an api renews it. */
  answeringSince: `${KEY_PREFIX}answering-since`,

  // Snapshots and volumes

  /** Hash: a snapshot's `v`, `spec` (JSON), and `tree`, `image`, `sealed` and `savedAt` as in a sandbox, until it is deleted. */
  snapshot: (owner: string, reference: string) => `${KEY_PREFIX}snapshot:${owner}:${reference}`,
  /** Sorted set: the "name:tag" of each of an owner's snapshots, scored by creation in microseconds. */
  ownerSnapshots: (owner: string) => `${KEY_PREFIX}owner:${owner}:snapshots`,
  /** Hash: a volume's `v`, `owner`, `name` and `token`, and its `tree` once it has files, until it is deleted. */
  volume: (id: string) => `${KEY_PREFIX}volume:${id}`,
  /** Set: the ids of the sandboxes that mount a volume. */
  volumeSandboxes: (id: string) => `${KEY_PREFIX}volume:${id}:sandboxes`,
  /** Hash: the name → id of each of an owner's volumes. */
  ownerVolumes: (owner: string) => `${KEY_PREFIX}owner:${owner}:volumes`,

  // Templates that are built through the API

  /**
   * Hash: a template's `v`, `owner`, `name`, `createdAt`, `buildCount` and `uploadToken`, the id of its `latest` build,
   * and a field `tag:NAME` with the id of each tag's build. It lasts until it is deleted.
   */
  template: (id: string) => `${KEY_PREFIX}template:${id}`,
  /** Sorted set: the ids of a template's builds that are still kept, scored by their number. */
  templateBuilds: (id: string) => `${KEY_PREFIX}template:${id}:builds`,
  /** Hash: the name → id of each of an owner's templates. */
  ownerTemplates: (owner: string) => `${KEY_PREFIX}owner:${owner}:templates`,
  /**
   * Hash: a build's record, until it is neither open, nor tagged, nor among its template's latest.
   *
   * - From its creation: `v`, `owner`, `template`, `status`, `tags` (those that it is to get) and `size` (both JSON),
   *   `createdAt` and `chargedBytes` (its part of `usage`).
   * - Once a worker has taken it: `worker`.
   * - Once it has ended: `finishedAt`, and either `image` (an ImageSummary) or `failure` (a BuildFailure), as JSON.
   */
  build: (id: string) => `${KEY_PREFIX}build:${id}`,
  /** List: a build's BuildLogEntry items, as JSON. */
  buildLog: (id: string) => `${KEY_PREFIX}build:${id}:log`,
  /** Set: the ids of the trees that a build holds: its uploads, its base, the result of each step, and its image. */
  buildTrees: (id: string) => `${KEY_PREFIX}build:${id}:trees`,
  /** Sorted set: the ids of builds that have not ended, scored by the time at which an api ends them. */
  buildDeadlines: `${KEY_PREFIX}build-deadlines`,
  /** Set: the ids of an owner's builds that a worker has taken and not ended. */
  ownerRunningBuilds: (owner: string) => `${KEY_PREFIX}owner:${owner}:running-builds`,
  /** String: the id of the tree that an upload or a step gave. It does not hold that tree, and is deleted with it. */
  buildCache: (owner: string, hash: string) => `${KEY_PREFIX}owner:${owner}:build-cache:${hash}`,

  // The images of the operator's templates

  /** Hash: "NAME PLATFORM INPUTS" → a StoredImage as JSON. Each holds the trees of its config and its layers. */
  images: `${KEY_PREFIX}images`,
  /** Sorted set: the fields of `images`, scored by when a worker last wanted each. */
  imagesWanted: `${KEY_PREFIX}images-wanted`,
  /** String: a mark that a worker has said which images it wants. It expires after half of the time that they are kept. */
  imagesReviewed: `${KEY_PREFIX}images-reviewed`,
  /** String: the id of the worker that is building the image for a field of `images`. It expires unless it is renewed. */
  imageBuilder: (field: string) => `${KEY_PREFIX}image-builder:${field}`,

  // Trees of saved files

  /** Hash: a tree's `owner`, `tree` (the Tree as JSON) and any `cached:HASH`, for as long as it has a holder. */
  tree: (id: string) => `${KEY_PREFIX}tree:${id}`,
  /** Set: the keys of the records that hold a tree. */
  treeHolders: (id: string) => `${KEY_PREFIX}tree:${id}:holders`,
  /** Set: the ids of trees that may have lost their last holder, until an api has looked. */
  unheldTrees: `${KEY_PREFIX}unheld-trees`,
  /** Hash: a pack's id → how many trees use it, while any does. */
  packUsers: `${KEY_PREFIX}pack-users`,
  /** Sorted set: the ids of packs that no tree uses, scored by when that began, until an api has deleted them. */
  packTrash: `${KEY_PREFIX}pack-trash`,
  /** Hash: an open draft's `owner`, and a field `tree:ID` for each tree that it holds. */
  draft: (id: string) => `${KEY_PREFIX}draft:${id}`,
  /** Sorted set: the ids of open drafts, scored by the time at which an api closes them. */
  drafts: `${KEY_PREFIX}drafts`,

  // Workers

  /** String: a worker's WorkerStatus as JSON. It expires after WORKER_STATUS_TTL_MS unless the worker renews it. */
  worker: (id: string) => `${KEY_PREFIX}worker:${id}`,
  /** Set: the ids of workers, until a listing finds that their status is gone. */
  workers: `${KEY_PREFIX}workers`,
  /** Sorted set: the `work` channels' ids of the workers that wait for a queue's next job, scored by their last renewal. It expires. */
  queueListeners: (queue: string) => `${KEY_PREFIX}listeners:${queue}`,

  // The egress log

  /**
   * Stream: the egress proxy's decisions for one owner, with the fields `v` (the format) and `entry` (an EgressEntry as
   * JSON). It is trimmed to the configured length and age, and expires with its newest entry.
   */
  ownerEgressLog: (owner: string) => `${KEY_PREFIX}owner:${owner}:egress`,
  /** Hash: owner → key name for each owner that has had a log. It is kept for good, as a log outlives a revocation. */
  egressOwners: `${KEY_PREFIX}egress-owners`,

  // The deployment

  /** String: the key of the object that marks the deployment's storage. It is kept for good. */
  storageIdentity: `${KEY_PREFIX}storage-identity`,
  /** String: a mark that a backup is being made, so nothing is deleted from storage. It expires unless it is renewed. */
  backup: `${KEY_PREFIX}backup`,
  /** String: a mark that the append-only file was rewritten recently. It expires when the next rewrite is due. */
  lastAofRewrite: `${KEY_PREFIX}last-rewrite`,
  /** This key never exists. The health check sends it a PEXPIRE to learn whether Redis takes writes. */
  writeProbe: `${KEY_PREFIX}write-probe`,

  // Record formats 1 and 2, until migration.ts has converted them

  /** Sorted set: "owner:id" for each ended execution, scored by its expiry. */
  oldExpiries: `${KEY_PREFIX}expiries`,
  /** String: in format 2, a large output as JSON. The record's field `outputApart` has its size. */
  oldExecutionOutput: (id: string) => `${KEY_PREFIX}execution:${id}:output`,
} as const;

/** A message can be lost, so it only tells its listeners to look now, and they also poll. */
export const redisChannels = {
  /** Carries to one worker the name of a queue that has a new job. */
  work: (listener: string) => `${KEY_PREFIX}work:${listener}`,
  /** Carries the id of an execution that its worker should stop. */
  cancel: `${KEY_PREFIX}cancel`,
  /** Carries the id of an execution that has new events. */
  progress: `${KEY_PREFIX}progress`,
  /** Carries the id of an execution or a batch that has ended or was erased. */
  ended: `${KEY_PREFIX}ended`,
  /** Carries the id of a batch that has a new result, or was cancelled. */
  batch: `${KEY_PREFIX}batch`,
  /** Carries the word "due" when there is a new delivery of a webhook. */
  deliveries: `${KEY_PREFIX}deliveries`,
  /**
   * Carries to one api an execution's id, a line break, and its ended record as a JSON object. It comes
   * just before the message on `ended`, and saves the api from reading the record.
   */
  results: (api: string) => `${KEY_PREFIX}results:${api}`,
} as const;

/** The format of the execution records that this release writes. */
export const RECORD_VERSION = 3;
