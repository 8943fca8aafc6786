/* Applies the restrictions that an engine has no option for, and then executes the guest.
 *
 *   confine [--user ID] [--apparmor PROFILE] [--terminals COUNT] [--share DIVISOR] [--filter FD] [--root] -- GUEST
 *
 * The kernel counts inotify instances, pipe buffers and the like for each user of the host, and terminals for the whole
 * host. These steps keep one container from using up what the others need: see src/worker/engines/allowances.ts.
 *
 * It also makes each folder in the variable FUMEHOOD_SHARED_FOLDERS a part of the home folder's tmpfs. With --root,
 * the container's user is uid 0 of its namespace, and gets the writable system of system.c.
 *
 * This program runs before any of a caller's code exists in the container. Its only capabilities are those of the
 * container's own user namespace, which mean nothing on the host, and it drops them for good, but for one that
 * root keeps. Any failure ends the container. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"
#include "system.h"

#define TEXT_BYTES 96
#define SHARED_FOLDERS_VARIABLE "FUMEHOOD_SHARED_FOLDERS"

static bool write_text(const char *path, const char *text) {
  int fd = open(path, O_WRONLY | O_CLOEXEC);
  return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) && close(fd) == 0;
}

/* Inside a user namespace, the worker's proof of isolation cannot see which privileges the container has on the host.
 * So they are checked here, before the namespace is made. */
static void require_no_privilege(unsigned long group) {
  bool has_capability = false;
  int is_in_set;
  for (unsigned long capability = 0; (is_in_set = prctl(PR_CAPBSET_READ, capability, 0UL, 0UL, 0UL)) >= 0;
       capability++) {
    has_capability |= is_in_set == 1;
  }
  gid_t other_group = (gid_t)group;
  bool has_only_group = getegid() == group && getgroups(1, &other_group) >= 0 && other_group == group;
  errno = EPERM;
  require(geteuid() != 0 && has_only_group && !has_capability, "start without privileges");
}

/* The engine started this process as an unprivileged user of the host, in the group `group`. In the new namespace, that
 * user and its group both appear as `id`. */
static void enter_user_namespace(unsigned long group, unsigned long id) {
  require_no_privilege(group);
  char user_map[TEXT_BYTES];
  char group_map[TEXT_BYTES];
  snprintf(user_map, sizeof user_map, "%lu %u 1", id, geteuid());
  snprintf(group_map, sizeof group_map, "%lu %u 1", id, getegid());
  require(unshare(CLONE_NEWUSER) == 0, "make a user namespace");
  /* gVisor has no such file. Linux refuses the map of groups unless this write has been made. */
  require(write_text("/proc/self/setgroups", "deny") || errno == ENOENT, "make a user namespace");
  require(write_text("/proc/self/uid_map", user_map) && write_text("/proc/self/gid_map", group_map),
          "make a user namespace");
}

/* The engine did not apply its AppArmor profile, because the profile forbids the step above. This asks the kernel to
 * apply it when the guest is executed. */
static void enter_apparmor_on_exec(const char *profile) {
  char command[TEXT_BYTES];
  snprintf(command, sizeof command, "exec %s", profile);
  require(write_text("/proc/self/attr/apparmor/exec", command), "enter the AppArmor profile");
}

/* Only a mount option can cap the number of terminals, so a capped devpts is mounted over the engine's. */
static void cap_terminals(unsigned long count) {
  char options[TEXT_BYTES];
  snprintf(options, sizeof options, "newinstance,ptmxmode=0666,mode=0620,max=%lu", count);
  require(mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, options) == 0, "cap terminals");
}

/* Makes a new folder in the current one, and mounts it at `path`. The mount keeps the flags of the tmpfs. */
static void mount_new_folder(unsigned number, const char *path) {
  char name[TEXT_BYTES];
  snprintf(name, sizeof name, "%u", number);
  require(mkdir(name, 0755) == 0 && mount(name, path, NULL, MS_BIND, NULL) == 0, "share a writable folder");
}

/* Gives each of the colon-separated paths a folder in the home folder's tmpfs, so that they all have one allowance.
 * Links would do that too, but `find` and `ls -l` don't enter a link, and `pwd -P` gives it away. */
static void share_folders(char *paths) {
  unsigned count = 0;
  umask(0);
  require(chdir(HOME_FOLDER) == 0, "enter the home folder");
  for (const char *path; (path = strsep(&paths, ":"));) mount_new_folder(count++, path);
  /* The home folder gets one too, which hides the others. */
  mount_new_folder(count, HOME_FOLDER);
  require(chdir("/") == 0, "leave the home folder");
}

/* `host_path` shows the host's limit. `namespace_path` sets the limit of this user namespace, and affects nothing
 * outside it. */
static void divide_inotify_limit(const char *host_path, const char *namespace_path, unsigned long divisor) {
  char text[TEXT_BYTES] = "";
  int fd = open(host_path, O_RDONLY | O_CLOEXEC);
  require(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && close(fd) == 0, "read a limit of inotify");
  snprintf(text, sizeof text, "%lu", strtoul(text, NULL, 10) / divisor);
  require(write_text(namespace_path, text), "lower a limit of inotify");
}

static void divide_resource_limit(int resource, unsigned long divisor) {
  struct rlimit limit;
  require(getrlimit(resource, &limit) == 0, "read a resource limit");
  /* The kernel compares the total of all the user's processes with the soft limit. An infinite limit cannot be used up,
   * so it needs no dividing. */
  if (limit.rlim_cur == RLIM_INFINITY) return;
  limit.rlim_cur /= divisor;
  limit.rlim_max = limit.rlim_cur;
  require(setrlimit(resource, &limit) == 0, "lower a resource limit");
}

/* Limits the container to a fraction of what its host user may have, for when containers share that user. This works
 * because the kernel also counts each of these resources for the user namespace. */
static void divide_per_user_limits(unsigned long divisor) {
  divide_inotify_limit("/proc/sys/fs/inotify/max_user_instances", "/proc/sys/user/max_inotify_instances", divisor);
  divide_inotify_limit("/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches", divisor);
  divide_resource_limit(RLIMIT_SIGPENDING, divisor);
  divide_resource_limit(RLIMIT_MSGQUEUE, divisor);
}

/* `kept` has a bit for each capability that stays. A program inherits those only if its uid is 0. */
static void drop_capabilities(unsigned kept) {
  for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability, 0UL, 0UL, 0UL) >= 0; capability++) {
    if (capability < 32 && kept & 1U << capability) continue;
    require(prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0, "empty the bounding set");
  }
  /* Emptying the inheritable set also empties the ambient set. */
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{.effective = kept, .permitted = kept}};
  require(syscall(SYS_capset, &header, sets) == 0, "drop capabilities");
}

/* Installs the engine's seccomp filter, which is read from `fd`. The engine cannot install it itself, because the
 * filter forbids the steps above. */
static void install_filter(int fd) {
  static struct sock_filter rules[BPF_MAXINSNS];
  size_t filled = 0;
  ssize_t count;
  while ((count = read(fd, (char *)rules + filled, sizeof rules - filled)) > 0) filled += (size_t)count;
  require(count == 0 && close(fd) == 0, "read the seccomp filter");
  struct sock_fprog filter = {.len = (unsigned short)(filled / sizeof *rules), .filter = rules};
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "install the seccomp filter");
}

enum { OPTION_USER, OPTION_APPARMOR, OPTION_TERMINALS, OPTION_SHARE, OPTION_FILTER, OPTION_ROOT, OPTION_COUNT };

int main(int argc, char **argv) {
  static const struct option options[] = {
      {"user", required_argument, NULL, OPTION_USER},
      {"apparmor", required_argument, NULL, OPTION_APPARMOR},
      {"terminals", required_argument, NULL, OPTION_TERMINALS},
      {"share", required_argument, NULL, OPTION_SHARE},
      {"filter", required_argument, NULL, OPTION_FILTER},
      {"root", no_argument, NULL, OPTION_ROOT},
      {0},
  };
  unsigned long values[OPTION_COUNT] = {0};
  const char *apparmor_profile = NULL;
  bool has_root = false;
  errno = EINVAL;
  /* Outside a container, these steps could affect the host. */
  require(getpid() == 1, "start as PID 1 of a container");
  for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
    require(option < OPTION_COUNT, "understand an option");
    if (option == OPTION_APPARMOR) apparmor_profile = optarg;
    else if (option == OPTION_ROOT) has_root = true;
    else values[option] = strtoul(optarg, NULL, 10);
  }
  require(optind < argc, "find the guest's path");

  if (values[OPTION_USER]) enter_user_namespace(values[OPTION_USER], has_root ? 0 : values[OPTION_USER]);
  if (apparmor_profile) enter_apparmor_on_exec(apparmor_profile);
  char *folders = getenv(SHARED_FOLDERS_VARIABLE);
  bool has_folders = folders && *folders;
  bool needs_mounts = values[OPTION_TERMINALS] || has_folders || has_root;
  if (needs_mounts) require(unshare(CLONE_NEWNS) == 0, "make a mount namespace");
  if (values[OPTION_TERMINALS]) cap_terminals(values[OPTION_TERMINALS]);
  if (has_folders) share_folders(folders);
  unsetenv(SHARED_FOLDERS_VARIABLE);
  if (values[OPTION_SHARE]) divide_per_user_limits(values[OPTION_SHARE]);
  if (has_root) enter_writable_system();
  drop_capabilities(has_root ? 1U << CAP_DAC_OVERRIDE : 0);
  if (values[OPTION_FILTER]) install_filter((int)values[OPTION_FILTER]);
  execv(argv[optind], argv + optind);
  require(false, "start the guest");
}
