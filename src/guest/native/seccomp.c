#include "seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ipc.h"
#include "wire.h"

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#else
#error "the guest supports x86-64 and arm64"
#endif

/* On x86-64, the numbers from here up are the same system calls again, for the x32 ABI. */
#define FIRST_X32_SYSCALL 0x40000000
#define GUEST_PID 1
#define IOPRIO_WHO_USER 3
#define SET_LEASE 1024
#define SET_DELEGATION 1040

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN_ERRNO(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define SKIP_UNLESS_EQUAL(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), 0, (count))

#define DENY(call, error) LOAD(nr), SKIP_UNLESS_EQUAL(SYS_##call, 1), RETURN_ERRNO(error)
/* This compares only the low 32 bits of the argument, which is all that the kernel reads of an int. */
#define DENY_IF(call, index, value, error) \
  LOAD(nr), SKIP_UNLESS_EQUAL(SYS_##call, 3), LOAD(args[index]), SKIP_UNLESS_EQUAL(value, 1), RETURN_ERRNO(error)
#define DENY_FLAG(call, index, flag, error) \
  LOAD(nr), SKIP_UNLESS_EQUAL(SYS_##call, 3), LOAD(args[index]), \
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, (flag), 0, 1), RETURN_ERRNO(error)

static struct sock_filter rules[] = {
    /* Refuse every other ABI, because its calls have different numbers and would slip past the rules below. */
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0),
    RETURN_ERRNO(ENOSYS),
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_X32_SYSCALL, 0, 1),
    RETURN_ERRNO(ENOSYS),

    /* The program has the same uid as the guest, so it could starve the guest by lowering its limits or priority. */
    DENY_IF(prlimit64, 0, GUEST_PID, EPERM),
    DENY_IF(sched_setaffinity, 0, GUEST_PID, EPERM),
    DENY_IF(sched_setattr, 0, GUEST_PID, EPERM),
    DENY_IF(sched_setparam, 0, GUEST_PID, EPERM),
    DENY_IF(sched_setscheduler, 0, GUEST_PID, EPERM),
    DENY_IF(setpriority, 1, GUEST_PID, EPERM),
    DENY_IF(setpriority, 0, PRIO_USER, EPERM),
    DENY_IF(ioprio_set, 1, GUEST_PID, EPERM),
    DENY_IF(ioprio_set, 0, IOPRIO_WHO_USER, EPERM),

    /* A user namespace would give the program capabilities. Under Docker, the engine's profile has to let `confine`
     * make one, so only these rules stop a program from doing the same.
     * clone3 passes its flags in memory, which a filter cannot read. On ENOSYS the C library falls back on clone. */
    DENY_FLAG(unshare, 0, CLONE_NEWUSER, EPERM),
    DENY_FLAG(clone, 0, CLONE_NEWUSER, EPERM),
    DENY(clone3, ENOSYS),
    /* `confine` makes these calls for a sandbox's folders and system. They need capabilities that no program has. */
    DENY_FLAG(unshare, 0, CLONE_NEWNS, EPERM),
    DENY(mount, EPERM),
    DENY(umount2, EPERM),
    DENY(chroot, EPERM),

    /* A lease on a file makes everyone else's open() wait, and the file's owner may take one. Under a worker that is
     * not root, the program's user owns the image's files, which other containers open, and its cgroup's files, which
     * the worker opens. */
    DENY_IF(fcntl, 1, SET_LEASE, EINVAL),
    DENY_IF(fcntl, 1, SET_DELEGATION, EINVAL),

    /* The whole host shares one limit on AIO contexts, with none for a user or a cgroup, so one program could use them
     * all up. Programs fall back on threads. */
    DENY(io_setup, ENOSYS),

    /* Older engines leave these parts of the kernel open to attack. Programs take these errors to mean that the feature
     * is not built in. */
    DENY(io_uring_setup, ENOSYS),
    DENY(io_uring_enter, ENOSYS),
    DENY(io_uring_register, ENOSYS),
    DENY(add_key, ENOSYS),
    DENY(request_key, ENOSYS),
    DENY(keyctl, ENOSYS),
    DENY_IF(socket, 0, AF_ALG, EAFNOSUPPORT),
    /* vsock ignores network namespaces, so it could reach the hypervisor. */
    DENY_IF(socket, 0, AF_VSOCK, EAFNOSUPPORT),

    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

/* These rules apply where POSIX message queues cannot be listed. ipc_clear could not remove the queues there, so one
 * test case would leave them for the next. */
static struct sock_filter posix_queue_rules[] = {
    DENY(mq_open, ENOSYS),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

/* An errno of 0 reports success, without making the call. */
#define PRETEND(call) DENY(call, 0)

/* A container with root has one user and one group, so these calls would fail for any other. Packages make them as they
 * are installed, to give files to accounts of their own and to run as those, and would stop at the failure. */
static struct sock_filter root_rules[] = {
#ifdef SYS_chown
    PRETEND(chown),
    PRETEND(lchown),
#endif
    PRETEND(fchown),
    PRETEND(fchownat),
    PRETEND(setuid),
    PRETEND(setgid),
    PRETEND(setreuid),
    PRETEND(setregid),
    PRETEND(setresuid),
    PRETEND(setresgid),
    PRETEND(setgroups),
    PRETEND(capset),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static void install_filter(struct sock_filter *instructions, size_t bytes) {
  struct sock_fprog filter = {.len = (unsigned short)(bytes / sizeof *instructions), .filter = instructions};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0) {
    fatal("the kernel refused the seccomp filter");
  }
}

void seccomp_install(bool has_root) {
  /* Of two errors the later filter's counts, so another ABI's calls get those of `rules`. */
  if (has_root) install_filter(root_rules, sizeof root_rules);
  install_filter(rules, sizeof rules);
  if (access(POSIX_QUEUES_DIR, R_OK) < 0) install_filter(posix_queue_rules, sizeof posix_queue_rules);
}
