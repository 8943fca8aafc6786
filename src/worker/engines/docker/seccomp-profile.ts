// The seccomp profile of a container that has a user of its own. Docker's default can't serve, because it forbids the
// one call by which `confine` shows that user as `UID`. The guest's filter forbids that call before any program runs.
//
// In all else this profile refuses what the default does, and more. It states syscall-policy.ts in the form that Docker
// takes, which is a list of the names that are allowed. A test compares this profile, Docker's default and bubblewrap's
// filter in real containers.
import { ABSENT_SYSCALLS, CLONE_RULE, PERSONALITY_RULE, SOCKET_RULE } from '../syscall-policy.js';

const CLONE_NEWUSER = 0x1000_0000;
const CLONE_NEWNS = 0x2_0000;
const MS_BIND = 0x1000;
const ENOSYS = 38;

/** These are the calls up to Linux 5.16 that syscall-policy.ts does not name. */
const ALLOWED_SYSCALLS = `
  accept accept4 access adjtimex alarm arch_prctl bind brk capget capset chdir chmod chown clock_adjtime clock_getres
  clock_gettime clock_nanosleep close close_range connect copy_file_range creat dup dup2 dup3 epoll_create
  epoll_create1 epoll_ctl epoll_ctl_old epoll_pwait epoll_pwait2 epoll_wait epoll_wait_old eventfd eventfd2 execve
  execveat exit exit_group faccessat faccessat2 fadvise64 fallocate fanotify_mark fchdir fchmod fchmodat fchown
  fchownat fcntl fdatasync fgetxattr flistxattr flock fork fremovexattr fsetxattr fstat fstatfs fsync ftruncate futex
  futex_waitv futimesat get_robust_list get_thread_area getcpu getcwd getdents getdents64 getegid geteuid getgid
  getgroups getitimer getpeername getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit
  getrusage getsid getsockname getsockopt gettid gettimeofday getuid getxattr inotify_add_watch inotify_init
  inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit ioctl ioprio_get
  ioprio_set kill landlock_add_rule landlock_create_ruleset landlock_restrict_self lchown lgetxattr link linkat listen
  listxattr llistxattr lremovexattr lseek lsetxattr lstat madvise membarrier memfd_create memfd_secret mincore mkdir
  mkdirat mknod mknodat mlock mlock2 mlockall mmap mprotect mq_getsetattr mq_notify mq_open mq_timedreceive
  mq_timedsend mq_unlink mremap msgctl msgget msgrcv msgsnd msync munlock munlockall munmap nanosleep newfstatat open
  openat openat2 pause pidfd_open pidfd_send_signal pipe pipe2 poll ppoll prctl pread64 preadv preadv2 prlimit64
  process_mrelease pselect6 ptrace pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv recvfrom
  recvmmsg recvmsg remap_file_pages removexattr rename renameat renameat2 restart_syscall rmdir rseq rt_sigaction
  rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo
  sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler
  sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield seccomp select
  semctl semget semop semtimedop sendfile sendmmsg sendmsg sendto set_robust_list set_thread_area set_tid_address
  setfsgid setfsuid setgid setgroups setitimer setpgid setpriority setregid setresgid setresuid setreuid setrlimit
  setsid setsockopt setuid setxattr shmat shmctl shmdt shmget shutdown sigaltstack signalfd signalfd4 splice stat
  statfs statx symlink symlinkat sync sync_file_range syncfs sysinfo tee tgkill time timer_create timer_delete
  timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime times tkill truncate
  umask uname unlink unlinkat utime utimensat utimes vfork vmsplice wait4 waitid write writev`;

/** These came after Linux 5.16. A C library does without them after ENOSYS, and fails after any other error. */
const NEWER_SYSCALLS = `
  set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount listmount
  lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat listxattrat removexattrat`;

function splitNames(list: string): string[] {
  return list.trim().split(/\s+/);
}

function allowIfFirstArgumentIs(names: string[], value: number): object {
  return { names, action: 'SCMP_ACT_ALLOW', args: [{ index: 0, op: 'SCMP_CMP_EQ', value }] };
}

const PROFILE = {
  defaultAction: 'SCMP_ACT_ERRNO',
  // No other ABI is listed, so a call in one kills its thread. The guest's filter would refuse the call anyway, and each
  // further ABI makes the runtime compile the whole profile once more, for every container.
  syscalls: [
    { names: splitNames(ALLOWED_SYSCALLS), action: 'SCMP_ACT_ALLOW' },
    {
      names: [...Object.keys(ABSENT_SYSCALLS), ...splitNames(NEWER_SYSCALLS)],
      action: 'SCMP_ACT_ERRNO',
      errnoRet: ENOSYS,
    },
    {
      names: ['clone'],
      action: 'SCMP_ACT_ALLOW',
      args: [{ index: 0, op: 'SCMP_CMP_MASKED_EQ', value: CLONE_RULE.flags, valueTwo: 0 }],
    },
    ...PERSONALITY_RULE.values.map((value) => allowIfFirstArgumentIs(['personality'], value)),
    ...SOCKET_RULE.families.map((family) => allowIfFirstArgumentIs(['socket', 'socketpair'], family)),
    allowIfFirstArgumentIs(['unshare'], CLONE_NEWUSER),
  ],
};

export const SECCOMP_PROFILE: string = JSON.stringify(PROFILE);

/** To share a sandbox's folders, `confine` makes two more calls. The guest's filter forbids those too. */
export const FOLDER_SHARING_SECCOMP_PROFILE: string = JSON.stringify({
  ...PROFILE,
  syscalls: [
    ...PROFILE.syscalls,
    allowIfFirstArgumentIs(['unshare'], CLONE_NEWNS),
    { names: ['mount'], action: 'SCMP_ACT_ALLOW', args: [{ index: 3, op: 'SCMP_CMP_EQ', value: MS_BIND }] },
  ],
});

/** To make a writable system, `confine` needs these. The guest's filter forbids them too. */
export const ROOT_SECCOMP_PROFILE: string = JSON.stringify({
  ...PROFILE,
  syscalls: [
    ...PROFILE.syscalls,
    allowIfFirstArgumentIs(['unshare'], CLONE_NEWNS),
    { names: ['mount', 'umount2', 'chroot'], action: 'SCMP_ACT_ALLOW' },
  ],
});
