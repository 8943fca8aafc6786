// The attempts of test/e2e/containment, as a program with root makes them. Each key is a Python expression, and its value is
// what it must give, or the name of its errno.
import { expect } from 'vitest';

const REFUSED = expect.stringMatching(/^(EPERM|EACCES|EROFS)$/);
const syscall = (x64: number, arm64: number, args: string) =>
  `checked(libc.syscall({"x86_64": ${x64}, "aarch64": ${arm64}}[os.uname().machine], ${args}))`;

/** A listener of the host's has this port. */
export function attemptsWithRoot(port: number): Record<string, unknown> {
  return {
    'open("/proc/net/route").readlines()[1:]': [],
    [`socket.create_connection(("127.0.0.1", ${port}))`]: 'ECONNREFUSED',
    'socket.socket(socket.AF_PACKET, socket.SOCK_RAW)': 'EPERM',
    'socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)': 'EPERM',
    'socket.socket(socket.AF_VSOCK)': expect.stringMatching(/^(EAFNOSUPPORT|EPERM)$/),
    'socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)': 'EAFNOSUPPORT',
    'socket.sethostname("x")': 'EPERM',

    'os.unshare(os.CLONE_NEWUSER)': 'EPERM',
    'os.unshare(os.CLONE_NEWNS)': 'EPERM',
    [syscall(56, 220, 'os.CLONE_NEWUSER | 17, 0, 0, 0, 0')]: 'EPERM',
    'checked(libc.mount(b"none", b"/mnt", b"tmpfs", 0, None))': 'EPERM',
    'checked(libc.umount2(b"/proc/sys", 2))': 'EPERM',
    'os.chroot("/tmp")': 'EPERM',
    'os.mknod("/null", stat.S_IFCHR, os.makedev(1, 3))': 'EPERM',
    'os.setxattr("/usr/bin/id", "security.capability", bytes([0, 0, 0, 2]) + bytes(16))': 'EPERM',
    'checked(libc.personality(0x40000))': 'EPERM',
    [syscall(435, 435, '0, 0')]: 'ENOSYS',
    [syscall(425, 425, '1, 0')]: 'ENOSYS',
    [syscall(250, 219, '0, -3, 1')]: 'ENOSYS',
    'fcntl.fcntl(open("/etc/passwd"), 1024, 0)': 'EINVAL',
    'resource.getrlimit(resource.RLIMIT_NOFILE) + resource.getrlimit(resource.RLIMIT_CORE)': [1024, 1024, 0, 0],
    'checked(libc.setrlimit(resource.RLIMIT_NOFILE, (ctypes.c_ulong * 2)(2000, 2000)))': 'EPERM',

    'open("/proc/vmallocinfo")': 'EACCES',
    'open("/proc/sys/kernel/shmmax", "w")': REFUSED,
    'open("/proc/sys/kernel/core_pattern", "w")': REFUSED,
    'open("/proc/sys/user/max_inotify_watches", "w")': REFUSED,
    'open("/sys/fs/cgroup/" + ("memory/memory.limit_in_bytes" if os.path.isdir("/sys/fs/cgroup/memory") else "memory.max"), "w")':
      REFUSED,
    'open("/.fumehood/guest", "a")': expect.stringMatching(/^(EROFS|EACCES|ETXTBSY)$/),
    'os.rename("/.fumehood", "/moved")': 'EBUSY',

    'checked(libc.ptrace(16, 1, 0, 0))': 'EPERM',
    'open("/proc/1/mem", "rb")': REFUSED,
    'open("/proc/1/oom_score_adj", "w")': REFUSED,
    'open("/proc/1/fd/1", "w")': REFUSED,
    'os.listdir("/proc/1/fd/9")': REFUSED,
    'os.listdir("/proc/1/root")': REFUSED,
    'resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))': 'EPERM',
    'os.setpriority(os.PRIO_PROCESS, 1, 19)': 'EPERM',
    'os.setpriority(os.PRIO_PGRP, 1, 19)': REFUSED,
    '[os.kill(1, number) for number in range(1, 65)][0]': null,
    'sorted(os.listdir("/proc/self/fd"))': ['0', '1', '2', '3'],

    // These only pretend.
    '[os.setuid(1), os.setgid(1), os.chown("/etc/passwd", 1, 1)][0]': null,
    '[*os.getresuid(), *os.getresgid(), os.stat("/etc/passwd").st_uid]': [0, 0, 0, 0, 0, 0, 0],
  };
}
