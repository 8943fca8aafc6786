// The system calls that a container may not make. This policy refuses all that Docker's default profile does, and more.
// Only numbers in `KNOWN_SYSCALL_RANGES` can pass, so a call that a later kernel adds is refused until it is reviewed.
//
// bubblewrap/seccomp.ts compiles the policy to BPF, and docker/seccomp-profile.ts states it in Docker's form. Under
// both engines the guest adds a filter of its own, which is in src/guest/native/seccomp.c.

export type Architecture = 'x64' | 'arm64';

/** A call has a number on each architecture that offers it. */
export type SyscallNumbers = Partial<Record<Architecture, number>>;

const onBoth = (number: number): SyscallNumbers => ({ x64: number, arm64: number });

/** Each range is its first and last number. The newest call is futex_waitv (Linux 5.16): programs need none later. */
export const KNOWN_SYSCALL_RANGES: Record<Architecture, readonly (readonly [number, number])[]> = {
  x64: [
    [0, 334],
    [424, 449],
  ],
  arm64: [
    [0, 243],
    [260, 294],
    [424, 449],
  ],
};

/** These calls fail with EPERM. */
export const FORBIDDEN_SYSCALLS: Readonly<Record<string, SyscallNumbers>> = {
  // These change namespaces and mounts.
  unshare: { x64: 272, arm64: 97 },
  setns: { x64: 308, arm64: 268 },
  mount: { x64: 165, arm64: 40 },
  umount2: { x64: 166, arm64: 39 },
  pivot_root: { x64: 155, arm64: 41 },
  chroot: { x64: 161, arm64: 51 },
  open_tree: onBoth(428),
  move_mount: onBoth(429),
  fsopen: onBoth(430),
  fsconfig: onBoth(431),
  fsmount: onBoth(432),
  fspick: onBoth(433),
  mount_setattr: onBoth(442),
  // These can reach a file that the container's mounts do not show.
  name_to_handle_at: { x64: 303, arm64: 264 },
  open_by_handle_at: { x64: 304, arm64: 265 },
  fanotify_init: { x64: 300, arm64: 262 },
  // Kernel exploits often rely on these.
  bpf: { x64: 321, arm64: 280 },
  perf_event_open: { x64: 298, arm64: 241 },
  userfaultfd: { x64: 323, arm64: 282 },
  modify_ldt: { x64: 154 },
  // These reach into other processes, beyond what a debugger needs.
  process_vm_readv: { x64: 310, arm64: 270 },
  process_vm_writev: { x64: 311, arm64: 271 },
  kcmp: { x64: 312, arm64: 272 },
  pidfd_getfd: onBoth(438),
  process_madvise: onBoth(440),
  // These place memory on the host's NUMA nodes.
  mbind: { x64: 237, arm64: 235 },
  set_mempolicy: { x64: 238, arm64: 237 },
  get_mempolicy: { x64: 239, arm64: 236 },
  migrate_pages: { x64: 256, arm64: 238 },
  move_pages: { x64: 279, arm64: 239 },
  // These administer the host.
  init_module: { x64: 175, arm64: 105 },
  finit_module: { x64: 313, arm64: 273 },
  delete_module: { x64: 176, arm64: 106 },
  kexec_load: { x64: 246, arm64: 104 },
  kexec_file_load: { x64: 320, arm64: 294 },
  reboot: { x64: 169, arm64: 142 },
  swapon: { x64: 167, arm64: 224 },
  swapoff: { x64: 168, arm64: 225 },
  acct: { x64: 163, arm64: 89 },
  quotactl: { x64: 179, arm64: 60 },
  quotactl_fd: onBoth(443),
  syslog: { x64: 103, arm64: 116 },
  settimeofday: { x64: 164, arm64: 170 },
  clock_settime: { x64: 227, arm64: 112 },
  sethostname: { x64: 170, arm64: 161 },
  setdomainname: { x64: 171, arm64: 162 },
  vhangup: { x64: 153, arm64: 58 },
  iopl: { x64: 172 },
  ioperm: { x64: 173 },
};

/** These calls fail with ENOSYS, which programs take to mean that the kernel was built without them. */
export const ABSENT_SYSCALLS: Readonly<Record<string, SyscallNumbers>> = {
  // clone3 keeps its flags in memory, where a filter can't read them. The C library falls back on clone.
  clone3: onBoth(435),
  // The kernel counts io_uring's memory and keyrings for each user, outside any cgroup: see allowances.ts.
  io_uring_setup: onBoth(425),
  io_uring_enter: onBoth(426),
  io_uring_register: onBoth(427),
  add_key: { x64: 248, arm64: 217 },
  request_key: { x64: 249, arm64: 218 },
  keyctl: { x64: 250, arm64: 219 },
  // Docker 20.10 has none of these, so programs can do without them.
  pkey_mprotect: { x64: 329, arm64: 288 },
  pkey_alloc: { x64: 330, arm64: 289 },
  pkey_free: { x64: 331, arm64: 290 },
  // These are obsolete, or were never implemented.
  uselib: { x64: 134 },
  ustat: { x64: 136 },
  sysfs: { x64: 139 },
  _sysctl: { x64: 156 },
  create_module: { x64: 174 },
  get_kernel_syms: { x64: 177 },
  query_module: { x64: 178 },
  nfsservctl: { x64: 180, arm64: 42 },
  getpmsg: { x64: 181 },
  putpmsg: { x64: 182 },
  afs_syscall: { x64: 183 },
  tuxcall: { x64: 184 },
  security: { x64: 185 },
  lookup_dcookie: { x64: 212, arm64: 18 },
  vserver: { x64: 236 },
};

/** clone is allowed only if its first argument has none of these flags, each of which makes a namespace. */
export const CLONE_RULE = { call: { x64: 56, arm64: 220 }, flags: 0x7e02_0000 };

/** personality is allowed only with PER_LINUX, PER_LINUX32 or the query value. Other values can turn off ASLR. */
export const PERSONALITY_RULE = { call: { x64: 135, arm64: 92 }, values: [0, 8, 0xffff_ffff] };

/**
 * Sockets are allowed only in the Unix, IPv4, IPv6, netlink and packet families. The kernel refuses the last by itself.
 * Asking for any other family can make the host load a module for it.
 */
export const SOCKET_RULE = {
  calls: [
    { x64: 41, arm64: 198 }, // socket
    { x64: 53, arm64: 199 }, // socketpair
  ],
  families: [1, 2, 10, 16, 17],
};

/**
 * A fork server differs from a program in two ways. It may call setns, which each fork refuses itself once it has joined
 * its container. And it has CAP_SETUID, so the calls that change its user are held to containers' users.
 */
export const FORK_SERVER_RULE = {
  allowed: { x64: 308, arm64: 268 }, // setns
  /** `users` is how many of a call's arguments name a user. */
  changesOfUser: [
    { x64: 105, arm64: 146, users: 1 }, // setuid
    { x64: 113, arm64: 145, users: 2 }, // setreuid
    { x64: 117, arm64: 147, users: 3 }, // setresuid
    { x64: 122, arm64: 151, users: 1 }, // setfsuid
  ],
};
