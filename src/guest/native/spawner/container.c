#include "container.h"

#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../child.h"
#include "../confine/capabilities.h"
#include "../confine/require.h"
#include "../confine/steps.h"
#include "../confine/system.h"
#include "../fork.h"
#include "../seccomp.h"

static void set_limit(int resource, rlim_t value) {
  require(setrlimit(resource, &(struct rlimit){value, value}) == 0, "lower a resource limit");
}

static void raise_loopback(void) {
  struct ifreq interface = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  require(fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &interface) == 0 && close(fd) == 0, "raise the loopback interface");
}

static void make_mounts(char **mounts) {
  for (char **fields = mounts; *fields; fields += MOUNT_FIELDS) {
    unsigned long flags = strtoul(fields[MOUNT_FLAGS], NULL, 10);
    if (mount(fields[MOUNT_SOURCE], fields[MOUNT_TARGET], fields[MOUNT_TYPE], flags, fields[MOUNT_OPTIONS]) == 0) continue;
    char action[TEXT_BYTES];
    snprintf(action, sizeof action, "mount %s", fields[MOUNT_TARGET]);
    require(false, action);
  }
}

/* The cgroup comes first, so that the namespaces count towards its memory, and so that it is the root of the new cgroup
 * namespace. */
static void isolate(const struct request *request, const struct passed_fds *join_files) {
  for (int i = 0; i < join_files->count; i++) require(write(join_files->fds[i], "0", 1) == 1, "join the cgroup");
  int namespaces = CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
  require(unshare(namespaces) == 0, "make the namespaces");
  require(sethostname(request->hostname, strlen(request->hostname)) == 0, "set the host name");
  raise_loopback();
  make_mounts(request->mounts);
  set_limit(RLIMIT_NOFILE, request->max_open_files);
  set_limit(RLIMIT_CORE, 0);
  if (request->share_divisor) divide_resource_limits(request->share_divisor);
}

static void install_filter(const struct request *request) {
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &request->filter) == 0, "install the seccomp filter");
}

/* Returns the guest's end of the channel. If the server has gone, the guest finds the channel closed. */
static int request_fork(const struct request *request, const struct container_fds *fds) {
  int channel[2];
  require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel) == 0, "make a channel for the fork");
  struct passed_fds message = {.number = request->outer_uid};
  message.fds[message.count++] = channel[1];
  static const char *const namespaces[] = FORK_NAMESPACES;
  for (int i = 0; i < FORK_NAMESPACE_COUNT; i++) {
    char path[TEXT_BYTES];
    snprintf(path, sizeof path, "/proc/self/ns/%s", namespaces[i]);
    require((message.fds[message.count++] = open(path, O_RDONLY | O_CLOEXEC)) >= 0, "open a namespace");
  }
  for (int i = 0; i < fds->join_files.count; i++) message.fds[message.count++] = fds->join_files.fds[i];
  send_fds(fds->fork_socket.client_end, &message);
  return channel[0];
}

_Noreturn void become_guest(const struct request *request, const struct container_fds *fds) {
  require(dup2(fds->log, STDERR_FILENO) >= 0, "take the log");
  require(dup2(fds->stream, STDIN_FILENO) >= 0 && dup2(fds->stream, STDOUT_FILENO) >= 0, "take the stream");
  char byte;
  require(read(fds->ids_mapped, &byte, 1) == 1, "wait for the user namespace");
  require(setresuid(request->inner_id, request->inner_id, request->inner_id) == 0, "become the container's user");
  /* A further user namespace would give a program capabilities. */
  require(write_text("/proc/sys/user/max_user_namespaces", "0"), "forbid user namespaces");
  isolate(request, &fds->join_files);
  require(setsid() >= 0 && chdir(request->cwd) == 0, "start a session");

  bool is_forked = request->kind == KIND_FORKED;
  if (is_forked) require(dup2(request_fork(request, fds), FORK_CHANNEL_FD) >= 0, "keep the channel for the fork");
  close_from(is_forked ? FORK_CHANNEL_FD + 1 : STDERR_FILENO + 1);

  bool has_root = request->kind == KIND_ROOT;
  if (*request->shared_folders) share_folders(request->shared_folders);
  if (request->share_divisor) divide_inotify_limits(request->share_divisor);
  if (has_root) enter_writable_system();
  drop_capabilities(has_root ? ROOT_CAPABILITIES : 0);
  install_filter(request);
  execv(request->argv[0], request->argv);
  require(false, "start the guest");
  __builtin_unreachable();
}

/* Only an ambient capability outlasts the exec of a user who is not root. */
static void keep_only_setuid(void) {
  const unsigned kept = 1U << CAP_SETUID;
  drop_capabilities(kept);
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, kept}};
  require(syscall(SYS_capset, &header, sets) == 0, "keep CAP_SETUID");
  require(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SETUID, 0UL, 0UL) == 0, "keep CAP_SETUID");
}

_Noreturn void become_fork_server(const struct request *request, const struct container_fds *fds) {
  require(dup2(fds->log, STDERR_FILENO) >= 0, "take the log");
  uid_t uid = request->outer_uid;
  /* The steps that follow need the capabilities, which a change of user would otherwise clear. */
  require(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 && setresuid(uid, uid, uid) == 0, "change its user");
  require(prctl(PR_SET_SECUREBITS, 0UL) == 0, "change its user");
  isolate(request, &fds->join_files);
  keep_only_setuid();
  install_filter(request);
  bool can_be_root = setresuid(0, 0, 0) == 0;
  if (can_be_root) errno = EPERM;
  require(!can_be_root, "give up the right to become root");

  /* From here on, the server starts as a program of the guest's does, so that its forks are like those. An interpreter
   * looks at its standard streams as it starts, so they must be pipes. */
  seccomp_install(false);
  set_up_inherited_state();
  int input[2];
  require(pipe2(input, O_CLOEXEC) == 0 && mkdir(request->cwd, 0755) == 0, "prepare for the interpreter");
  /* A report is not text, so it must stay out of the log. The exit code tells of a failure. */
  int unread_report = open("/dev/null", O_WRONLY | O_CLOEXEC);
  int inherited[] = {input[0], fds->log, fds->log, fds->fork_socket.server_end};
  exec_program(&(struct launch){
      .cwd = request->cwd,
      .argv = request->argv,
      .env = request->env,
      .stack_mb = request->stack_mb,
      .fds = inherited,
      .fd_count = FORK_REQUESTS_FD + 1,
      .report_fd = unread_report,
  });
}
