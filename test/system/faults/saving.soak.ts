// Workers are killed, stalled and restarted while callers write, pause, resume and take snapshots. Whatever was
// acknowledged must come back byte for byte.
import { createHash, randomBytes, randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox } from 'e2b';
import { expect, it } from 'vitest';
import type { Service } from '../../support/deployment.js';
import { engine } from '../../support/engines.js';
import { startFleet } from '../../support/fleet.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

const SECONDS = Number(process.env.SOAK_SECONDS ?? 240);
const CALLERS = 4;
const FILES = 6;
/** The longer stall outlasts a worker's status, so its sandboxes are given to the other. */
const FAULTS = ['kill', 'long stall', 'restart', 'kill', 'short stall'] as const;
const STALL_MS = { 'long stall': 14_000, 'short stall': 2000 };
const MAX_RECOVERY_MS = 180_000;

/** This maps a file's name to the SHA-256 of its content. */
type Files = Record<string, string>;

async function retried<T>(call: () => Promise<T>) {
  const deadline = Date.now() + MAX_RECOVERY_MS;
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(300);
    }
  }
}

async function filesOf(sandbox: Sandbox): Promise<Files> {
  const { stdout } = await sandbox.commands.run('sha256sum file-*');
  return Object.fromEntries([...stdout.matchAll(/^(\w+) +(\S+)$/gm)].map(([, sum, name]) => [name, sum]));
}

/** The file is renamed into place, so that a periodic save has all of it or none. */
async function writeRandomFile(sandbox: Sandbox, name: string) {
  const content = randomBytes(randomInt(1, 5_000_000));
  await sandbox.files.write('incoming', new Blob([content]));
  const sum = createHash('sha256').update(content).digest('hex');
  return { sum, place: () => sandbox.commands.run(`sha256sum incoming | grep -q ${sum} && mv incoming ${name}`) };
}

it.each(useBothKindsOfStorage())(
  'brings back every acknowledged pause and snapshot, on %s',
  { timeout: SECONDS * 1000 + 20 * 60_000 },
  async (kind, open) => {
    const fleet = await startFleet({
      storage: await open(),
      config: { sandboxes: { saveIntervalMs: 1000, homeMb: 96 } },
      env: { FUMEHOOD_SHUTDOWN_GRACE_MS: '3000' },
    });
    const options = { timeoutMs: 3_600_000, requestTimeoutMs: 60_000 };
    const snapshots = new Map<string, Files>();
    const counts = { pauses: 0, snapshots: 0, cutOff: 0, faults: 0, faultsDuringCalls: 0 };
    let savesAndResumes = 0;
    let isOver = false;
    const counted = <T>(call: Promise<T>) => {
      savesAndResumes++;
      return call.finally(() => savesAndResumes--);
    };

    async function prepare() {
      const sandbox = await fleet.create(options);
      for (let index = 0; index < FILES; index++) await (await writeRandomFile(sandbox, `file-${index}`)).place();
      const files = await filesOf(sandbox);
      await sandbox.pause();
      return { sandbox, files };
    }

    async function work({ sandbox, files: first }: Awaited<ReturnType<typeof prepare>>) {
      // The sandbox must hold one of these. There are several only after a write that no save is known to have.
      let possible = [first];
      const look = async () => {
        const files = await retried(async () => filesOf(await counted(sandbox.connect(options))));
        expect(possible).toContainEqual(files);
        return files;
      };
      while (!isOver) {
        const before = await look();
        try {
          const name = `file-${randomInt(FILES)}`;
          const { sum, place } = await writeRandomFile(sandbox, name);
          const after = { ...before, [name]: sum };
          possible = possible.flatMap((files) => [files, { ...files, [name]: sum }]);
          const { stderr } = await place();
          // A caller that was told of a restore knows that the files may have gone back, and looks again.
          if (stderr) continue;
          if (randomInt(4) === 0) {
            snapshots.set((await counted(sandbox.createSnapshot())).snapshotId, after);
            counts.snapshots++;
          } else {
            await counted(sandbox.pause({ keepMemory: randomInt(2) === 0 }));
            counts.pauses++;
          }
          possible = [after];
        } catch {
          counts.cutOff++;
        }
      }
      await look();
      await retried(() => sandbox.kill());
    }

    async function injure(worker: Service, fault: (typeof FAULTS)[number]) {
      if (fault === 'kill' || fault === 'restart') {
        await worker.stop(fault === 'kill' ? 'SIGKILL' : 'SIGTERM');
        return fleet.addWorker();
      }
      worker.child.kill('SIGSTOP');
      await sleep(STALL_MS[fault]);
      worker.child.kill('SIGCONT');
      return worker;
    }

    async function injureInTurn() {
      const workers = [...fleet.workers];
      for (const deadline = Date.now() + SECONDS * 1000; !isOver && Date.now() < deadline; counts.faults++) {
        await sleep(randomInt(2000, 6000));
        if (savesAndResumes > 0) counts.faultsDuringCalls++;
        const index = counts.faults % workers.length;
        workers[index] = await injure(workers[index], FAULTS[counts.faults % FAULTS.length]);
      }
    }

    const prepared = await Promise.all(Array.from({ length: CALLERS }, prepare));
    const end = () => {
      isOver = true;
    };
    const outcomes = await Promise.allSettled([...prepared.map(work), injureInTurn()].map((each) => each.finally(end)));
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;

    for (const [template, files] of snapshots) {
      const sandbox = await retried(() => fleet.create({ template }));
      expect(await filesOf(sandbox)).toEqual(files);
      await sandbox.kill();
    }
    console.log(`On ${kind}:`, counts);
    expect(Math.min(counts.pauses, counts.snapshots, counts.cutOff, counts.faultsDuringCalls)).toBeGreaterThan(0);

    // A snapshot whose answer was lost exists too. A killed worker's draft would otherwise wait for its expiry.
    for (const list = Sandbox.listSnapshots(fleet.connection); list.hasNext; ) {
      for (const { snapshotId } of await list.nextItems()) snapshots.set(snapshotId, {});
    }
    for (const id of snapshots.keys()) await Sandbox.deleteSnapshot(id, fleet.connection);
    for (const draft of await fleet.redis.zrange('fumehood:drafts', '0', '-1')) {
      await fleet.redis.zadd('fumehood:drafts', 'XX', 0, draft);
    }
    await expect.poll(fleet.storedBytes).toBe(0);
    await expect.poll(() => engine.containersOf(fleet.deployment.id)).toEqual([]);
  },
);
