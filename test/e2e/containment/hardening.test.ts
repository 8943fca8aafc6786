// These tests show each protection by what a program can and cannot do.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { hasLimitedKernel, kernelMemoryMb } from '../../../src/worker/engines/hardening.js';
import { builtImages, until, useServer } from '../../support/deployment.js';
import { docker } from '../../support/docker.js';
import { engine } from '../../support/engines.js';
import { useForkingServer } from '../../support/forks.js';
import { ATTEMPT_EACH } from '../../support/python-attempts.js';

const server = useServer({
  env: { WORKER_SECRET: 'only-for-the-worker' },
  config: 'templates: { bash: { env: { FROM_TEMPLATE: t, BOTH: t } } }\npool: { max: 0 }',
});

const forking = engine.hasForkServers ? useForkingServer('python') : undefined;

/**
 * Returns the errno that a program gets when it names root. A container that is in a VM, or has its own kernel
 * allowances, is in a user namespace, where root does not exist.
 */
const errnoForRoot = (): string =>
  server.service.profile.allowances || server.service.profile.vm ? 'EINVAL' : 'EPERM';

/** Evaluates each Python expression in a container, and returns its value or the name of its errno. A fork must agree. */
async function evaluateInContainer(expressions: string[], more: object = {}) {
  const env = { EXPRESSIONS: JSON.stringify(expressions) };
  const { stdout, stderr } = await server.client.python(ATTEMPT_EACH, { env, ...more });
  expect(stderr).toBe('');
  if (forking) expect(await forking.run({ code: ATTEMPT_EACH, env, ...more })).toMatchObject({ stdout, stderr });
  return JSON.parse(stdout ?? '');
}

describe('network', () => {
  it("has only its own loopback, on which the host's listeners are not", async () => {
    let connections = 0;
    const listener = createServer(() => connections++).listen(0, '127.0.0.1');
    onTestFinished(() => void listener.close());
    await once(listener, 'listening');
    const { port } = listener.address() as { port: number };
    expect(
      await evaluateInContainer([
        // 0x8913 is SIOCGIFFLAGS, whose lowest bit says that the interface is up.
        '[name for _, name in socket.if_nameindex() if fcntl.ioctl(socket.socket(), 0x8913, name.encode().ljust(40, b"\\0"))[16] & 1]',
        'open("/proc/net/route").readlines()[1:]',
        `socket.create_connection(("127.0.0.1", ${port}))`,
      ]),
    ).toEqual([['lo'], [], 'ECONNREFUSED']);
    expect(connections).toBe(0);
  });

  it('resolves localhost and its own name', async () => {
    expect(
      await evaluateInContainer(['socket.gethostbyname("localhost")', 'socket.gethostbyname(socket.gethostname())']),
    ).toEqual(['127.0.0.1', '127.0.0.1']);
  });

  it('has no raw, vsock or kernel-crypto sockets', async () => {
    expect(
      await evaluateInContainer([
        'socket.socket(socket.AF_PACKET, socket.SOCK_RAW)',
        'socket.socket(socket.AF_VSOCK)',
        'socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)',
      ]),
    ).toEqual(['EPERM', expect.stringMatching(/^(EAFNOSUPPORT|EPERM)$/), 'EAFNOSUPPORT']);
  });
});

describe('privileges', () => {
  it('is 65534:65534 and cannot become anyone else', async () => {
    expect(
      await evaluateInContainer([
        '[*os.getresuid(), *os.getresgid()]',
        'sorted(set(os.getgroups()) - {65534})',
        'os.setuid(0)',
        'os.setgid(0)',
      ]),
    ).toEqual([Array(6).fill(65_534), [], errnoForRoot(), errnoForRoot()]);
  });

  it('has no capability, even in reserve', async () => {
    const { stdout } = await server.client.bash('grep ^Cap /proc/self/status | cut -f2 | sort -u');
    expect(stdout).toBe('0000000000000000\n');
    expect(
      await evaluateInContainer(['os.chown("main.py", 0, 0)', 'os.chroot("/tmp")', 'socket.sethostname("x")']),
    ).toEqual([errnoForRoot(), 'EPERM', 'EPERM']);
  });

  it('gains nothing from a setuid program', async () => {
    // su waits for a password, which leaves time to look at it.
    const code =
      'test -u /usr/bin/su && echo setuid; su < <(sleep 60) &>/dev/null & until [ "$(cat /proc/$!/comm)" = su ]; do :; done; grep ^Uid /proc/$!/status';
    expect((await server.client.bash(code)).stdout).toBe(
      `${engine.keepsSetuidBits ? 'setuid\n' : ''}Uid:\t65534\t65534\t65534\t65534\n`,
    );
  });

  it("is under our seccomp filter, and the engine's where it runs on the host's kernel", async () => {
    const clone = '{"x86_64": 56, "aarch64": 220}[os.uname().machine]';
    const keyctl = '{"x86_64": 250, "aarch64": 219}[os.uname().machine]';
    expect(
      await evaluateInContainer([
        'os.unshare(os.CLONE_NEWUSER)',
        `checked(libc.syscall(${clone}, os.CLONE_NEWUSER | 17, 0, 0, 0, 0))`,
        'checked(libc.syscall(435, 0, 0))',
        'checked(libc.syscall(425, 1, ctypes.create_string_buffer(120)))',
        `checked(libc.syscall(${keyctl}, 0, -3, 1))`,
      ]),
    ).toEqual(['EPERM', 'EPERM', 'ENOSYS', 'ENOSYS', 'ENOSYS']);
    if (server.service.profile.appliesSeccomp)
      expect(await evaluateInContainer(['checked(libc.personality(0x40000))'])).toEqual(['EPERM']);
  });

  it.runIf(process.arch === 'x64')('gets nothing from a call of another ABI', async () => {
    // The machine code calls getpid as a 32-bit program does: mov eax, 20; int 0x80; ret.
    const code = `import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=7); page.write(bytes.fromhex("b814000000cd80c3")); print("calling")
print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))())`;
    const { signal, stdout } = await server.client.python(code);
    // The kernel kills the program, or answers with ENOSYS.
    expect(stdout).toBe(signal ? 'calling\n' : 'calling\n-38\n');
  });

  it('sees no process but the guest and itself', async () => {
    expect(await evaluateInContainer(['sum(name.isdigit() for name in os.listdir("/proc"))'])).toEqual([2]);
  });
});

describe('files', () => {
  it('cannot write the root, the guest or the hosts file', async () => {
    // /var/tmp is open to all, so only the mount can refuse it. For the others, a kernel may look at the mode first.
    const refused = hasLimitedKernel(server.service.profile) ? expect.stringMatching(/^(EROFS|EACCES)$/) : 'EROFS';
    expect(
      await evaluateInContainer(['/var/tmp/x', '/x', '/.fumehood/x'].map((path) => `open("${path}", "w")`)),
    ).toEqual(['EROFS', refused, refused]);
    expect(
      await evaluateInContainer(
        ['/.fumehood/guest', '/etc/hosts'].map((path) => `bool(os.statvfs("${path}").f_flag & os.ST_RDONLY)`),
      ),
    ).toEqual([true, true]);
  });

  it('can write nowhere but in memory', async () => {
    // A folder's listing gives the type of a mount point, and not of the device that is mounted on it.
    const { stdout } = await server.client.bash(
      'find / -path /proc -prune -o \\( -type d -o -type f \\) -writable ! -exec test -c {} \\; -printf "%p %F\\n" 2>/dev/null | sort',
    );
    // Not every runtime mounts /dev/mqueue.
    expect(stdout?.replace('/dev/mqueue mqueue\n', '').trim().split('\n')).toEqual([
      '/dev/shm tmpfs',
      '/home/user tmpfs',
      '/tmp tmpfs',
      '/tmp/work tmpfs',
      '/tmp/work/main.sh tmpfs',
    ]);
  });

  it.each([
    ['/tmp', 10, 1280],
    ['/home/user', 8, 1024],
    ['/dev/shm', 32, 4096],
  ])('finds %s full at %i MiB, and at %i files', async (folder, sizeMb, inodes) => {
    const code = `cd ${folder}; cat /dev/zero >big; stat -c %s big; rm big; n=0; while ((n < ${2 * inodes})) && : >f$n; do ((n++)); done; echo $n`;
    const [size, files] =
      (await server.client.bash(code, { limits: { diskMb: 10, timeoutMs: 120_000 } })).stdout
        ?.split('\n')
        .map(Number) ?? [];
    expect((sizeMb << 20) - size).toBeOneOf([0, 4096]);
    // A folder takes one inode itself, and /tmp two more for the working directory and the script. Where the runtime
    // does not limit inodes, the loop makes all of its files, and memory is the limit, as neighbours.test.ts shows.
    expect(inodes - files).toBeOneOf(server.service.profile.boundsInodes ? [1, 3] : [-inodes]);
  });

  it.each(['/tmp', '/tmp/work', '/home/user'])('runs a script that it wrote in %s', async (folder) => {
    expect((await server.client.bash(`cd ${folder}; printf '#!/bin/sh\\necho ran' >s; chmod +x s; ./s`)).stdout).toBe(
      'ran\n',
    );
  });
});

describe('resources', () => {
  it('has no swap to spill into', async () => {
    const code =
      'cd /sys/fs/cgroup; cat memory.swap.max 2>/dev/null || echo $(( $(<memory/memory.memsw.limit_in_bytes) - $(<memory/memory.limit_in_bytes) ))';
    const { profile } = server.service;
    // A runtime such as gVisor shows nothing of the host's cgroup. In a VM, the cgroup is the VM's own.
    if (!hasLimitedKernel(profile)) expect((await server.client.bash(code)).stdout).toBe('0\n');
    expect(
      (await server.client.python(`b"x" * (${70 + kernelMemoryMb(profile)} << 20)`, { limits: { memoryMb: 64 } }))
        .status,
    ).toBe('out_of_memory');
  });

  it('gets exactly its number of processes', async () => {
    const code =
      'import os, time\nn = 1\ntry:\n    while os.fork(): n += 1\n    time.sleep(60)\nexcept BlockingIOError: print(n)';
    expect((await server.client.python(code, { limits: { pids: 20 } })).stdout).toBe('20\n');
  });

  it('gets no more than its share of the CPU', async () => {
    const { timing } = await server.client.bash('spin() { while :; do :; done; }; spin & spin', {
      limits: { cpus: 0.2, timeoutMs: 2000 },
    });
    if (!server.service.profile.measuresCpu) return expect(timing?.cpuMs).toBeNull();
    // The program may start with one scheduling period's CPU quota unspent.
    expect(timing?.cpuMs).toBeLessThan(0.2 * (timing?.runMs ?? 0) + 60);
    expect(timing?.cpuMs).toBeGreaterThan(0);
  });

  it("is held to that share by the host's own count", async () => {
    await expect.poll(() => engine.containersOf(server.deployment.id)).toEqual([]);
    const began = performance.now();
    const code = 'spin() { while :; do :; done; }; echo up; spin & spin';
    const id = await server.client.begin({ language: 'bash', code, limits: { cpus: 0.2, timeoutMs: 170_000 } });
    const [container] = await engine.containersOf(server.deployment.id);
    const atStart = await engine.cpuMsOf(container);
    const cpuMs = await until('half a second of CPU', async () => {
      const now = await engine.cpuMsOf(container);
      return now > atStart + 500 ? now : undefined;
    });
    expect(cpuMs).toBeLessThan(0.2 * (performance.now() - began) + 60);
    await server.client.cancel(id);
  });

  it('cannot open more than 1024 files, dump core, or raise either limit', async () => {
    expect(await evaluateInContainer(['[os.dup(0) for _ in range(1021)][-1]', 'os.dup(0)'])).toEqual([1023, 'EMFILE']);
    const { stdout } = await server.client.bash(
      'ulimit -n 2000 || echo no; ulimit -c 1 || echo no; bash -c "kill -SEGV \\$\\$"; ls',
    );
    expect(stdout).toBe('no\nno\nmain.sh\n');
  });

  it('is told its share of the cores, not the number that the host has', async () => {
    expect(
      (
        await server.client.bash('nproc; echo $PYTHON_CPU_COUNT $GOMAXPROCS $OPENBLAS_NUM_THREADS', {
          limits: { cpus: 0.5 },
        })
      ).stdout,
    ).toBe('1\n1 1 1\n');
  });
});

it("has the image's, the template's and the request's variables, and none of the worker's", async () => {
  const { stdout } = await server.client.bash('env; cat /proc/*/environ /proc/*/cmdline', { env: { BOTH: 'r' } });
  expect(stdout?.split('\n')).toEqual(
    expect.arrayContaining([expect.stringMatching(/^PATH=.*\/usr\/bin/), 'FROM_TEMPLATE=t', 'BOTH=r']),
  );
  expect(stdout).not.toMatch(/only-for-the-worker|FUMEHOOD_|DOCKER_|e2b_/);
});

it('is started by digest, and the engine keeps neither its output nor its request', async () => {
  await expect.poll(() => engine.containersOf(server.deployment.id)).toEqual([]);
  const id = await server.client.begin({
    language: 'bash',
    code: 'echo private-output; sleep 100',
    args: ['private-arg'],
    env: { A: 'private-env' },
    limits: { timeoutMs: 100_000 },
  });
  const [container] = await engine.containersOf(server.deployment.id);
  const { digest } = builtImages().templates.bash;
  const settings = await engine.settingsOf(container);
  expect(await engine.runningOf(server.deployment.id, digest)).toEqual([container]);
  if (engine.hasDaemon) {
    await expect(docker('logs', container)).rejects.toThrow('does not support reading');
    expect(JSON.parse(settings)[0]).toMatchObject({ LogPath: '', Config: { Image: digest } });
  }
  await server.client.cancel(id);
  expect(settings).toContain(server.service.profile.vm ? 'qemu-system' : '/.fumehood/guest');
  expect(settings).not.toContain('private-');
});

it('leaves nothing for the next execution', async () => {
  const code =
    'ls -A /tmp /tmp/work /home/user /dev/shm | grep -c left; ipcs -m | grep -c ^0x; touch {/tmp,.,/home/user,/dev/shm}/left; ipcmk -M 10 >/dev/null';
  for (let turn = 0; turn < 3; turn++)
    expect(await server.client.bash(code)).toMatchObject({ status: 'succeeded', stdout: '0\n0\n' });
});

it('leaves no message queue or System V object for the next case', async () => {
  // Each object has a fixed name, so one that an earlier case left would give EEXIST.
  const code = `
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
for make in [
    lambda: libc.shmget(7, 4096, 0o3600),
    lambda: libc.msgget(7, 0o3600),
    lambda: libc.semget(7, 1, 0o3600),
    lambda: libc.mq_open(b"/left", os.O_CREAT | os.O_EXCL | os.O_RDWR, 0, None),
]: print("made" if make() >= 0 else errno.errorcode[ctypes.get_errno()])
print(os.path.isdir("/dev/mqueue"))`;
  const { cases } = await server.client.python(code, { cases: [{}, {}, {}] });
  const outputs = cases?.map(({ stdout }) => stdout) ?? [];
  // Without /dev/mqueue, POSIX message queues could not be removed, so they must be unavailable.
  expect(outputs[0]).toMatch(/^(made\n){3}(made\nTrue|ENOSYS\nFalse)\n$/);
  expect(outputs).toEqual(Array(3).fill(outputs[0]));
});
