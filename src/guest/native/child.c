#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptors.h"

#define STAND_INS_DIR "/.fumehood/bin"

/* The exit codes are a shell's: 127 for a program that was not found, and 126 for one that cannot be run. */
static _Noreturn void report_errno_and_exit(int report_fd) {
  int error = errno;
  while (write(report_fd, &error, sizeof error) < 0 && errno == EINTR) continue;
  _exit(error == ENOENT ? 127 : 126);
}

void raise_oom_score(void) {
  int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  if (fd < 0) return;
  while (write(fd, "1000", 4) < 0 && errno == EINTR) continue;
  close(fd);
}

/* Our stand-ins for sudo and apt-get must come before an image's real ones, which can't work without root. */
static void put_stand_ins_on_path(void) {
  const char *image_path = getenv("PATH");
  char *path;
  if (!image_path || asprintf(&path, "%s:%s", STAND_INS_DIR, image_path) < 0) return;
  setenv("PATH", path, 1);
  free(path);
  /* An image's own file, such as one that sets up conda, matters more than ours. */
  setenv("BASH_ENV", "/.fumehood/etc/bash-env.sh", 0);
}

void set_up_inherited_state(void) {
  umask(022);
  put_stand_ins_on_path();
}

pid_t fork_with_signals_blocked(void) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &previous);
  pid_t pid = fork();
  if (pid != 0) sigprocmask(SIG_SETMASK, &previous, NULL);
  return pid;
}

static void reset_signals(void) {
  sigset_t none;
  sigemptyset(&none);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The hard limit stays, because programs often raise their own stack and would fail if they could not. The container's
 * memory bounds it anyway. */
static bool limit_stack(uint32_t stack_mb) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_STACK, &limit) < 0) return false;
  rlim_t bytes = (rlim_t)stack_mb << 20;
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  return setrlimit(RLIMIT_STACK, &limit) == 0;
}

_Noreturn void exec_program(const struct launch *launch) {
  const int report_fd = launch->fd_count;
  for (int fd = 0; fd < launch->fd_count; fd++) {
    if (dup2(launch->fds[fd], fd) < 0) report_errno_and_exit(launch->report_fd);
  }
  if (dup3(launch->report_fd, report_fd, O_CLOEXEC) < 0) report_errno_and_exit(launch->report_fd);
  /* The order matters. A dumpable process is open to its siblings, so the guest's descriptors must be closed before it
   * becomes one. Its oom_score_adj is writable only after that. */
  close_from(report_fd + 1);
  prctl(PR_SET_DUMPABLE, 1);
  raise_oom_score();
  reset_signals();
  if (setsid() < 0 || chdir(launch->cwd) < 0) report_errno_and_exit(report_fd);
  if (launch->stack_mb && !limit_stack(launch->stack_mb)) report_errno_and_exit(report_fd);
  if (launch->has_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) report_errno_and_exit(report_fd);

  char *image_path_env[] = {getenv("PATH"), NULL};
  for (char **pair = launch->env; *pair; pair++) {
    if (putenv(*pair) != 0) report_errno_and_exit(report_fd);
  }
  execvp(launch->argv[0], launch->argv);
  /* A request that sets PATH must not hide the image's own interpreter, so try again on the image's PATH. execvpe
   * searches the PATH in `environ`, and gives the program `env`. */
  if (errno == ENOENT && image_path_env[0]) {
    char **env = environ;
    /* getenv pointed at the value, so step back to the start of the whole NAME=value pair. */
    image_path_env[0] -= sizeof "PATH=" - 1;
    environ = image_path_env;
    execvpe(launch->argv[0], launch->argv, env);
  }
  report_errno_and_exit(report_fd);
}
