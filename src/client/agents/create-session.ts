// Makes an agent's sandbox, and copies a checkout into it.
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { relative, resolve, sep } from 'node:path';
import { checkInteger } from '../options.js';
import type { SandboxClient } from '../sandboxes/sandboxes.js';
import { CLEAN_UP_TIMEOUT_MS, createWhenBuilt } from './create-sandbox.js';
import { checkIsNotHome, findCheckoutRoot } from './git/checkout.js';
import { type Snapshot, takeSnapshot } from './git/snapshot.js';
import { type AgentSettings, toMetadata } from './metadata.js';
import { Outage } from './outage.js';
import { MIN_ATTENDED_MS, postponePause } from './pause-timer.js';
import { AgentSession } from './session.js';
import type { AgentOptions, WorkspaceRequest } from './types.js';
import { copyIn } from './workspace.js';

const DEFAULT_PAUSE_AFTER_MS = 60 * 60_000;
const PAUSE_AFTER_MS = { min: 1000, max: 24 * 60 * 60_000 };
const MAX_LABEL_CHARACTERS = 200;
/** The sandbox's first timeout leaves this long for the copy. */
const COPY_TIMEOUT_MS = 30 * 60_000;

function noticesAbout({ emptySubmodules, unwatchedCount, lfsFileCount }: Snapshot): string[] {
  const notices: string[] = [];
  if (emptySubmodules.length > 0) {
    notices.push(
      `These submodules are not checked out, so they are empty in the copy: ${emptySubmodules.join(', ')}. ` +
        'If the agent needs them, run "git submodule update --init --recursive" first.',
    );
  }
  if (unwatchedCount > 0) {
    notices.push(
      `Files that are marked assume-unchanged or skip-worktree, or are outside a sparse checkout (${unwatchedCount}), ` +
        'are copied as git last saw them, and a change to one may not apply. "git ls-files -v" marks them with h or S.',
    );
  }
  if (lfsFileCount > 0) {
    notices.push(
      `Files that Git LFS keeps (${lfsFileCount}) are only pointers in the copy. ` +
        'If the agent needs one, copy it to a name that LFS does not track.',
    );
  }
  return notices;
}

export async function createSession(
  sandboxes: SandboxClient,
  request: WorkspaceRequest,
  options: AgentOptions,
): Promise<AgentSession> {
  const { folder, template, allowHosts = [], secrets = [], env, history = true, label = '' } = request;
  const { pauseAfterMs = DEFAULT_PAUSE_AFTER_MS } = request;
  const { signal, onEvent } = options;
  checkInteger('pauseAfterMs', pauseAfterMs, PAUSE_AFTER_MS.min, PAUSE_AFTER_MS.max);
  const checkout = await findCheckoutRoot(folder);
  await checkIsNotHome(checkout);
  const settings: AgentSettings = {
    checkout,
    subfolder: relative(checkout, await realpath(folder)).replaceAll(sep, '/'),
    label: label.slice(0, MAX_LABEL_CHARACTERS).toWellFormed(),
    secrets: [...secrets],
    pauseAfterMs,
  };
  const sandboxRequest = {
    templateID: template,
    envVars: env,
    metadata: toMetadata(settings),
    autoPause: true,
    network: { allowPublicTraffic: false },
  };

  const scratchFolder = await mkdtemp(resolve(tmpdir(), 'fumehood-agent-'));
  const snapshotFailed = new AbortController();
  const unwanted = AbortSignal.any([snapshotFailed.signal, signal ?? []].flat());
  const taking = takeSnapshot(checkout, { scratchFolder, hasHistory: history, signal });
  taking.catch(() => snapshotFailed.abort());
  const [created, taken] = await Promise.allSettled([
    createWhenBuilt(sandboxes, sandboxRequest, unwanted, options),
    taking,
  ]);
  try {
    signal?.throwIfAborted();
    if (taken.status === 'rejected') throw taken.reason;
    if (created.status === 'rejected') throw created.reason;
    const session = new AgentSession(sandboxes, created.value, settings);
    await postponePause(sandboxes, session.id, COPY_TIMEOUT_MS, signal);
    if (allowHosts.length > 0 || secrets.length > 0) await session.allowHosts(allowHosts, options);
    for (const message of noticesAbout(taken.value)) await onEvent?.({ type: 'notice', message });
    await copyIn(created.value, taken.value, settings.subfolder, new Outage(options));
    await postponePause(sandboxes, session.id, Math.max(pauseAfterMs, MIN_ATTENDED_MS), signal);
    return session;
  } catch (error) {
    if (created.status === 'fulfilled') {
      await sandboxes.kill(created.value.id, AbortSignal.timeout(CLEAN_UP_TIMEOUT_MS)).catch(() => {});
    }
    throw error;
  } finally {
    await rm(scratchFolder, { recursive: true, force: true });
  }
}
