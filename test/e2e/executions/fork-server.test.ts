import { closeSync, openSync, readFileSync, readSync } from 'node:fs';
import { expect, it } from 'vitest';
import { Client, hintCodes } from '../../support/client.js';
import { deploy, until } from '../../support/deployment.js';
import { cgroupsOf, processesOf } from '../../support/engines.js';
import { BUBBLEWRAP, forksUsed, untilForking } from '../../support/forks.js';
import { compareForksWithNewInterpreters } from './fork-comparisons.js';
import { observable, PYTHON_PROGRAMS, PYTHON_PROGRAMS_THAT_START_ANEW } from './interpreter-programs.js';

const { forking, runBoth } = compareForksWithNewInterpreters({
  template: 'python',
  same: PYTHON_PROGRAMS,
  anew: PYTHON_PROGRAMS_THAT_START_ANEW,
  imports: 'import random, ssl, tempfile, uuid',
  randomValues: '(random.random(), ssl.RAND_bytes(16), tempfile.mktemp(), uuid.uuid4())',
});

/** A server's cgroup has one Python and no guest, except while it is forking. */
function serverPidsOf(deployment: string) {
  const commandOf = (pid: string) => readFileSync(`/proc/${pid}/comm`, 'utf8').trim();
  return cgroupsOf(deployment).flatMap((cgroup) => {
    const pids = processesOf(cgroup);
    try {
      return pids.length === 1 && commandOf(pids[0]) === 'python3' ? pids : [];
    } catch {
      // That was a container, which has just ended.
      return [];
    }
  });
}

it('gets exactly its number of processes', async () => {
  const code =
    'import os, time\nn = 1\ntry:\n    while os.fork(): n += 1\n    time.sleep(60)\nexcept BlockingIOError: print(n); exit(1)';
  const execution = await forking.run({ code, limits: { pids: 40 } });
  expect([execution.stdout, hintCodes(execution)]).toEqual(['40\n', ['pids_limit']]);
});

it('is stopped at its time limit, and gets no more than its share of the CPU', async () => {
  const { status, stdout, timing } = await forking.run({
    code: 'print("up")\nwhile True: pass',
    limits: { cpus: 0.2, timeoutMs: 1500 },
  });
  expect([status, stdout]).toEqual(['timed_out', 'up\n']);
  // The program may start with one scheduling period's CPU quota unspent.
  expect(timing?.cpuMs).toSatisfy((cpuMs) => cpuMs > 0 && cpuMs < 0.2 * Number(timing?.runMs) + 60);
});

it("can't use what its server could", async () => {
  const code = `
import errno, os
def attempt(call):
    try: call()
    except OSError as error: print(errno.errorcode[error.errno])
attempt(lambda: os.setns(os.open("/proc/self/ns/net", os.O_RDONLY)))
attempt(lambda: os.setuid(0x7000_0001))
attempt(lambda: os.setresuid(0, 0, 0))
attempt(lambda: os.chmod("/proc/self/exe", 0o777))
attempt(lambda: os.open("/proc/1/fd/0", os.O_RDONLY))
os.setuid(65534)
print([name for name in os.listdir("/proc") if name.isdigit()] == ["1", str(os.getpid())], open("/proc/net/unix").readlines()[1:])`;
  const [forked, fresh] = await runBoth({ code });
  expect(forked.stdout).toBe('EPERM\nEINVAL\nEINVAL\nEROFS\nEACCES\nTrue []\n');
  expect(observable(forked)).toEqual(observable(fresh));
});

it('leaves nothing for the next fork', async () => {
  const code = `
import builtins, os
print(hasattr(builtins, "left"), "LEFT" in os.environ, os.listdir("/tmp"), os.listdir("/dev/shm"), os.listdir("/home/user"))
builtins.left = os.environ["LEFT"] = "x"
for folder in ("/tmp", "/dev/shm", "/home/user"): open(f"{folder}/left", "w").close()`;
  for (let turn = 0; turn < 3; turn++)
    expect((await forking.run({ code })).stdout).toBe("False False ['work'] [] []\n");
});

it('shares a hash seed only with forks of the same key', async () => {
  const created = await forking.deployment.cli(['keys', 'create', 'other']);
  const other = new Client(forking.service.url, created.stdout.trim());
  const seedOf = async (client: Client) => (await forking.run({ code: 'print(hash("a"))' }, { client })).stdout;
  const seeds = { own: new Set(), other: new Set() };
  for (let turn = 0; turn < 4; turn++) {
    seeds.own.add(await seedOf(forking.client));
    seeds.other.add(await seedOf(other));
  }
  // A server can be replaced meanwhile, but not for every program.
  expect(Math.max(seeds.own.size, seeds.other.size)).toBeLessThan(4);
  expect([...seeds.own].filter((seed) => seeds.other.has(seed))).toEqual([]);
});

it("keeps a caller's data out of the server, runs on when that is killed, and leaves nothing at the end", async () => {
  const deployment = deploy({ env: BUBBLEWRAP, only: ['python'], config: 'pool: { max: 1 }' });
  const { service, client } = await deployment.serve();
  await untilForking(service, client, 'python');
  const secret = 'only-for-the-program';
  await client.python(`print(input())  # ${secret}`, { stdin: secret, args: [secret], env: { SECRET: secret } });

  const pid = await until('the server', () => serverPidsOf(deployment.id)[0]);
  const memory = writableMemoryOf(pid);
  expect([memory.includes('fumehood_fork_server'), memory.includes(secret)]).toEqual([true, false]);
  expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/^CapPrm:\s+0+80$/m);

  process.kill(Number(pid), 'SIGKILL');
  const outputs = await Promise.all([1, 2, 3, 4].map(async (n) => (await client.python(`print(${n})`)).stdout));
  expect(outputs).toEqual(['1\n', '2\n', '3\n', '4\n']);
  await expect
    .poll(() => service.logs.map(({ msg }) => msg))
    .toContain('a fork server failed, so programs get new interpreters');
  await untilForking(service, client, 'python');

  await service.stop();
  expect(cgroupsOf(deployment.id)).toEqual([]);
});

it('is not used where the operator has turned it off', async () => {
  const config = 'pool: { max: 1 }\ntemplates: { python: { pool: { forkServers: false } } }';
  const { service, client } = await deploy({ env: BUBBLEWRAP, only: ['python'], config }).serve();
  const runs = await Promise.all(Array.from({ length: 30 }, () => client.python('print(hash("a"))')));
  expect(new Set(runs.map(({ stdout }) => stdout)).size).toBe(30);
  expect(await service.metric('fumehood_pool_misses_total{template="python",reason="empty"}')).toBeGreaterThan(3);
  expect([
    await forksUsed(service, 'python'),
    await service.metric('fumehood_fork_servers{template="python"}'),
  ]).toEqual([0, 0]);
});

function writableMemoryOf(pid: string) {
  const memory = openSync(`/proc/${pid}/mem`, 'r');
  const mappings = readFileSync(`/proc/${pid}/maps`, 'utf8').matchAll(/^(\w+)-(\w+) rw/gm);
  const contents = [...mappings].map(([, start, end]) => {
    const bytes = Buffer.alloc(Number(`0x${end}`) - Number(`0x${start}`));
    readSync(memory, bytes, 0, bytes.length, BigInt(`0x${start}`));
    return bytes;
  });
  closeSync(memory);
  return Buffer.concat(contents);
}
