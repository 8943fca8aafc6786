/* Three processes take part in a fork:
 *
 *   server ─vfork▶ joiner ─vfork▶ parent ─fork▶ the fork
 *
 * The joiner enters the container and gives up every privilege, before anything of the server's is visible there. Only
 * its children are in the container's pid namespace. The parent is there only to exit, which makes the guest adopt the
 * fork. Both run in the server's memory while it waits, so the interpreter is copied only once. */
#include "join.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../confine/capabilities.h"
#include "../confine/require.h"
#include "../fork.h"

/* The server's filters differ from a program's only in allowing setns. They already refuse every other ABI. */
static struct sock_filter no_setns[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setns, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

/* The parent leaves the fork's pid here. */
static volatile pid_t fork_pid;

/* The container's user owns its user namespace, and so may join it. Returns false if any step fails. */
static bool enter_container(const struct passed_fds *request) {
  char cwd[PATH_MAX];
  if (request->count <= REQUEST_FIRST_CGROUP || !getcwd(cwd, sizeof cwd)) return false;
  /* The C library's wrapper would also change the user of the server's threads. */
  if (syscall(SYS_setresuid, request->number, request->number, request->number) < 0) return false;
  for (int i = REQUEST_FIRST_CGROUP; i < request->count; i++) {
    if (write(request->fds[i], "0", 1) != 1) return false;
  }
  for (int i = 0; i < FORK_NAMESPACE_COUNT; i++) {
    if (setns(request->fds[REQUEST_FIRST_NAMESPACE + i], 0) < 0) return false;
  }
  drop_capabilities(0);
  struct sock_fprog filter = {.len = sizeof no_setns / sizeof *no_setns, .filter = no_setns};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 && mkdir(cwd, 0755) == 0 && chdir(cwd) == 0;
}

static void wait_for(pid_t pid) {
  while (pid > 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR) continue;
}

bool fork_into_container(const struct passed_fds *request) {
  pid_t joiner = vfork();
  if (joiner != 0) {
    wait_for(joiner);
    return false;
  }
  if (!enter_container(request)) _exit(1);
  fork_pid = -1;
  pid_t parent = vfork();
  if (parent != 0) {
    wait_for(parent);
    /* The server could have been ended meanwhile, so it is the joiner that answers the guest. */
    if (fork_pid > 0) send_fds(request->fds[REQUEST_CHANNEL], &(struct passed_fds){.number = (uint32_t)fork_pid});
    _exit(0);
  }
  pid_t pid = fork();
  /* The fork has a copy of the stack, so it may return. */
  if (pid == 0) return true;
  fork_pid = pid;
  _exit(0);
}
