import { describe, expect, it } from 'vitest';
import { hintCodes } from '../support/client.js';
import { NO_POOL, useServer } from '../support/deployment.js';
import { containersOf } from '../support/docker.js';

const server = useServer({ config: NO_POOL });

it.each(['sleep 300 & echo hi', 'setsid sleep 300 & echo hi', '(setsid nohup sleep 300 &); echo hi'])(
  'does not wait for the child of: %s',
  async (code) => {
    // Waiting for it would end in timed_out.
    expect(await server.client.bash(code, { limits: { timeoutMs: 60_000 } })).toMatchObject({
      status: 'succeeded',
      stdout: 'hi\n',
    });
  },
);

it('stops a program that ignores SIGTERM, and leaves nothing running', async () => {
  const execution = await server.client.bash("trap '' TERM INT HUP; setsid sleep 300 & echo up; while :; do :; done", {
    limits: { timeoutMs: 1500 },
  });
  expect(execution).toMatchObject({ status: 'timed_out', stdout: 'up\n' });
  expect(execution.timing?.runMs).toBeGreaterThanOrEqual(1500);
  // Only the guest can measure this, so the kill was its own, at the deadline, and not the worker's later one.
  expect(execution.timing?.cpuMs).not.toBeNull();
  await expect.poll(() => containersOf(server.deployment.id)).toEqual([]);
});

it('cancels a program that has taken every pid and all the CPU', async () => {
  const code = 'import os\ntry:\n    while os.fork(): pass\nexcept OSError: print("full")\nwhile True: pass';
  const id = await server.client.begin({ language: 'python', code, limits: { timeoutMs: 600_000 } });
  expect(await server.client.cancel(id)).toMatchObject({ status: 'cancelled', stdout: 'full\n', timedOut: false });
});

it('ends a fork bomb, while a neighbour gets its answer', async () => {
  const [bomb, neighbour] = await Promise.all([
    server.client.python('import os\nwhile True:\n    try: os.fork()\n    except OSError: pass', {
      limits: { timeoutMs: 3000 },
    }),
    server.client.python('import time; time.sleep(1); print(6 * 7)'),
  ]);
  expect(bomb.status).toBe('timed_out');
  expect(hintCodes(bomb)).toContain('pids_limit');
  expect(neighbour).toMatchObject({ status: 'succeeded', stdout: '42\n' });
});

describe('the guest', () => {
  it('survives every signal', async () => {
    expect(
      await server.client.bash('for n in {1..64}; do kill -$n 1; done; kill -9 -1; echo alive; exit 7'),
    ).toMatchObject({ stdout: 'alive\n', exitCode: 7 });
  });

  it('cannot be traced, read, written to or starved', async () => {
    const code = `
import ctypes, os, resource
libc = ctypes.CDLL(None, use_errno=True)
def trace():
    if libc.ptrace(16, 1, 0, 0): raise OSError(ctypes.get_errno(), "")
for attempt in [
    trace,
    lambda: open("/proc/1/mem", "rb"),
    lambda: open("/proc/1/fd/0", "rb"),
    lambda: open("/proc/1/fd/1", "wb"),
    lambda: open("/proc/1/oom_score_adj", "w"),
    lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0)),
    lambda: os.setpriority(os.PRIO_PROCESS, 1, 19),
    lambda: os.setpriority(os.PRIO_PGRP, 1, 19),
    lambda: os.setpriority(os.PRIO_USER, 0, 19),
    lambda: os.sched_setaffinity(1, os.sched_getaffinity(0)),
    lambda: os.sched_setscheduler(1, os.SCHED_IDLE, os.sched_param(0)),
]:
    try: attempt(); print("allowed")
    except PermissionError: print("refused")
os.nice(5); resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99)); os.sched_setaffinity(0, os.sched_getaffinity(0))`;
    expect(await server.client.python(code)).toMatchObject({ status: 'succeeded', stdout: 'refused\n'.repeat(11) });
  });
});
