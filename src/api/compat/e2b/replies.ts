// Converts a sandbox's record into the replies that E2B's SDKs expect.
import { MB } from '../../../core/contract/disk.js';
import type {
  SandboxHandle,
  SandboxIdentity,
  SandboxInfo,
  SandboxMetric,
  SnapshotInfo,
} from '../../../core/contract/e2b/control-replies.js';
import type { NetworkRequest } from '../../../core/contract/network.js';
import type { Restoration, SandboxSize, UsageSample } from '../../../core/contract/sandbox.js';
import { keepsAllFiles } from '../../../core/contract/sandbox-end.js';
import type { SandboxRecord } from '../../../core/store/sandbox-rows.js';
import type { SnapshotRecord } from '../../../core/store/snapshot-records.js';
import { snapshotIdOf } from '../../sandboxes/snapshots.js';
import { toEgressInfo } from './network.js';

/** The SDKs enable features by the version of envd, E2B's agent. This version has every feature that we serve. */
export const ENVD_VERSION = '0.6.4';
/** If a reply had no domain at all, the SDK would build the addresses of previews on E2B's own domain. */
const PLACEHOLDER_DOMAIN = 'previews-are-off.invalid';

function toRestorationInfo({
  at,
  filesSavedAt,
  cause,
  keptProcesses = false,
}: Restoration): SandboxIdentity['restored'] {
  return {
    at: new Date(at).toISOString(),
    filesSavedAt: new Date(filesSavedAt).toISOString(),
    cause,
    keptAllFiles: keepsAllFiles(cause),
    keptProcesses,
  };
}

function identityOf({ id, description, lifetime }: SandboxRecord, domain: string | undefined): SandboxIdentity {
  const { template, snapshot, size } = description;
  return {
    sandboxID: id,
    templateID: snapshot ?? template,
    alias: template,
    clientID: 'fumehood',
    envdVersion: ENVD_VERSION,
    domain: domain ?? PLACEHOLDER_DOMAIN,
    cpuCount: Math.ceil(size.cpus),
    memoryMB: size.memoryMb,
    restored: lifetime.restored && toRestorationInfo(lifetime.restored),
  };
}

export function toSandboxHandle(sandbox: SandboxRecord, domain: string | undefined): SandboxHandle {
  return {
    ...identityOf(sandbox, domain),
    envdAccessToken: sandbox.tokens.access,
    trafficAccessToken: sandbox.tokens.traffic,
  };
}

/** Only the sandbox's worker knows its `network`, so a sandbox that was read from Redis alone has none. */
export function toSandboxInfo(
  sandbox: SandboxRecord & { network?: NetworkRequest },
  domain: string | undefined,
): SandboxInfo {
  const { size, metadata, previews, onTimeout, autoResume, volumeMounts = [] } = sandbox.description;
  const { state, startedAt, endAt, pausedMs } = sandbox.lifetime;
  return {
    ...identityOf(sandbox, domain),
    state,
    startedAt: new Date(startedAt).toISOString(),
    endAt: new Date(endAt).toISOString(),
    expiresAt: state === 'paused' ? new Date(endAt).toISOString() : null,
    pausedRetentionSeconds: Math.round(pausedMs / 1000),
    diskSizeMB: size.homeMb + size.diskMb,
    metadata,
    allowInternetAccess: sandbox.network ? Boolean(sandbox.network.allow?.length) : undefined,
    network: {
      ...toEgressInfo(sandbox.network ?? {}),
      allowPublicTraffic: previews.isPublic,
      maskRequestHost: previews.host ?? undefined,
    },
    lifecycle: { onTimeout, autoResume },
    volumeMounts: volumeMounts.map(({ name, path }) => ({ name, path })),
    stored: sandbox.worker === undefined,
    filesSavedAt: sandbox.savedAt === undefined ? null : new Date(sandbox.savedAt).toISOString(),
  };
}

export function toSnapshotInfo(snapshot: Pick<SnapshotRecord, 'reference' | 'isNamed'>, keyName: string): SnapshotInfo {
  const snapshotID = snapshotIdOf(snapshot, keyName);
  return { snapshotID, names: snapshot.isNamed ? [snapshotID.slice(0, snapshotID.indexOf(':'))] : [] };
}

export function toSandboxMetric(usage: UsageSample, size: SandboxSize): SandboxMetric {
  return {
    timestamp: new Date(usage.at).toISOString(),
    timestampUnix: Math.floor(usage.at / 1000),
    cpuCount: Math.ceil(size.cpus),
    // An unknown share is sent as 0, because the SDKs require a number.
    cpuUsedPct: Math.round((usage.cpuShare ?? 0) * 10_000) / 100,
    memUsed: usage.memoryBytes,
    memTotal: size.memoryMb * MB,
    memCache: usage.cacheBytes,
    diskUsed: usage.diskBytes,
    diskTotal: (size.homeMb + size.diskMb) * MB,
  };
}
