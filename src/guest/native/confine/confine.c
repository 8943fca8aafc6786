/* Applies the restrictions that Docker has no option for, and then executes the guest.
 *
 *   confine [--user ID] [--apparmor PROFILE] [--terminals COUNT] [--share DIVISOR] [--root] -- GUEST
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
#include <getopt.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "capabilities.h"
#include "require.h"
#include "steps.h"
#include "system.h"

#define SHARED_FOLDERS_VARIABLE "FUMEHOOD_SHARED_FOLDERS"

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

enum { OPTION_USER, OPTION_APPARMOR, OPTION_TERMINALS, OPTION_SHARE, OPTION_ROOT, OPTION_COUNT };

int main(int argc, char **argv) {
  static const struct option options[] = {
      {"user", required_argument, NULL, OPTION_USER},
      {"apparmor", required_argument, NULL, OPTION_APPARMOR},
      {"terminals", required_argument, NULL, OPTION_TERMINALS},
      {"share", required_argument, NULL, OPTION_SHARE},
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
  if (values[OPTION_SHARE]) {
    divide_inotify_limits(values[OPTION_SHARE]);
    divide_resource_limits(values[OPTION_SHARE]);
  }
  if (has_root) enter_writable_system();
  drop_capabilities(has_root ? ROOT_CAPABILITIES : 0);
  execv(argv[optind], argv + optind);
  require(false, "start the guest");
}
