#include "monitor.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../confine/require.h"
#include "cgroup.h"
#include "container.h"
#include "request.h"

#define MAX_LOG_BYTES 1000
/* A write of up to this size is never mixed with another monitor's. */
#define MAX_REPORT_BYTES 2048
#define SETUP_FAILED 1
/* A fork server's pid comes after this one. Libraries such as OpenSSL reseed when they find that their pid has changed,
 * so it must be one that no fork, and hardly any child of a fork, gets in its container. */
#define PID_BEFORE_FORK_SERVER "30000"

static _Noreturn void clean_up_and_report(const struct request *request, int exit_code, char *log) {
  long oom_kills = cgroup_oom_kills(request);
  bool is_removed = cgroup_remove(request);
  for (char *character = log; *character; character++) {
    if ((unsigned char)*character < ' ') *character = ' ';
  }
  char line[MAX_REPORT_BYTES];
  snprintf(line, sizeof line, "%.512s %d %ld %d %s\n", request->name, exit_code, oom_kills, is_removed, log);
  _exit(write(STDOUT_FILENO, line, strlen(line)) < 0);
}

/* `pid` is the container's first process, or 0 if there is none yet. */
static _Noreturn void give_up(const struct request *request, pid_t pid, const char *action) {
  char log[MAX_LOG_BYTES];
  snprintf(log, sizeof log, "spawner: could not %s: %s", action, strerror(errno));
  if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, NULL, 0);
  clean_up_and_report(request, SETUP_FAILED, log);
}

/* Works as fork does. The namespaces are made under the container's user, because the kernel also charges the use of its
 * per-user allowances to whoever made a user namespace. */
static pid_t fork_into_namespaces(uid_t outer_uid) {
  uid_t own_uid = geteuid();
  if (seteuid(outer_uid) < 0) return -1;
  /* The child's real user is still root, so nobody who has only the container's user may trace it, or map its users. */
  if (outer_uid != own_uid && prctl(PR_SET_DUMPABLE, 0) < 0) return -1;
  pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, NULL, NULL, NULL, NULL);
  int error = errno;
  if (pid != 0) require(seteuid(own_uid) == 0, "return to its own user");
  errno = error;
  return pid;
}

static pid_t fork_with_high_pid(void) {
  return write_text("/proc/sys/kernel/ns_last_pid", PID_BEFORE_FORK_SERVER) ? fork() : -1;
}

static bool write_process_file(pid_t pid, const char *name, const char *text) {
  char path[TEXT_BYTES];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return write_text(path, text);
}

/* The container's user namespace has one user and one group. */
static bool map_ids(pid_t pid, const struct request *request) {
  char user_map[TEXT_BYTES];
  char group_map[TEXT_BYTES];
  snprintf(user_map, sizeof user_map, "%u %u 1", request->inner_id, request->outer_uid);
  snprintf(group_map, sizeof group_map, "%u %u 1", request->inner_id, getegid());
  return write_process_file(pid, "setgroups", "deny") && write_process_file(pid, "uid_map", user_map) &&
         write_process_file(pid, "gid_map", group_map);
}

/* Returns the pid of the container's first process, which has `log_fd` as its stderr. */
static pid_t start(const struct request *request, int stream, int log_fd, struct fork_socket fork_socket) {
  struct container_fds fds = {.stream = stream, .log = log_fd, .fork_socket = fork_socket};
  if (!cgroup_create(request, &fds.join_files)) give_up(request, 0, "make a cgroup");
  int mapped[2];
  if (pipe2(mapped, O_CLOEXEC) < 0) give_up(request, 0, "make a pipe");
  fds.ids_mapped = mapped[0];

  bool is_server = request->kind == KIND_FORK_SERVER;
  cgroups_close();
  pid_t pid = is_server ? fork_with_high_pid() : fork_into_namespaces(request->outer_uid);
  if (pid == 0) {
    close(mapped[1]);
    if (is_server) become_fork_server(request, &fds);
    become_guest(request, &fds);
  }
  int fork_error = errno;
  cgroups_reopen();
  errno = fork_error;
  if (pid < 0) give_up(request, 0, is_server ? "start a fork server" : "make a user namespace");
  if (!is_server && !(map_ids(pid, request) && write(mapped[1], "", 1) == 1)) give_up(request, pid, "map the user");
  close_passed_fds(&fds.join_files);
  return pid;
}

_Noreturn void monitor_container(int stream, int watched_fd, struct fork_socket fork_socket) {
  signal(SIGCHLD, SIG_DFL);
  const struct request request = read_request(stream);
  int log_pipe[2];
  if (pipe2(log_pipe, O_CLOEXEC) < 0) give_up(&request, 0, "make a pipe");
  pid_t pid = start(&request, stream, log_pipe[1], fork_socket);
  close(log_pipe[1]);
  if (fork_socket.server_end >= 0) close(fork_socket.server_end);

  /* The log hangs up when the first process ends, and the other when the worker has finished with the container. */
  struct pollfd slots[] = {{.fd = log_pipe[0]}, {.fd = watched_fd}};
  while (poll(slots, 2, -1) < 0) continue;
  if (slots[1].revents) {
    kill(pid, SIGKILL);
    cgroup_thaw(&request);
  }
  /* The kernel ends every other process of a container before its PID 1 can be waited for. */
  int status = 0;
  waitpid(pid, &status, 0);

  char log[MAX_LOG_BYTES] = "";
  fcntl(log_pipe[0], F_SETFL, O_NONBLOCK);
  if (read(log_pipe[0], log, sizeof log - 1) < 0) log[0] = 0;
  clean_up_and_report(&request, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), log);
}
