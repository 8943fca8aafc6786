#include "steps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "require.h"

/* Makes a new folder in the current one, and mounts it at `path`. The mount keeps the flags of the tmpfs. */
static void mount_new_folder(unsigned number, const char *path) {
  char name[TEXT_BYTES];
  snprintf(name, sizeof name, "%u", number);
  require(mkdir(name, 0755) == 0 && mount(name, path, NULL, MS_BIND, NULL) == 0, "share a writable folder");
}

/* Links would give the folders one allowance too, but `find` and `ls -l` don't enter a link, and `pwd -P` gives it
 * away. */
void share_folders(char *paths) {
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

void divide_inotify_limits(unsigned long divisor) {
  divide_inotify_limit("/proc/sys/fs/inotify/max_user_instances", "/proc/sys/user/max_inotify_instances", divisor);
  divide_inotify_limit("/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches", divisor);
}

void divide_resource_limits(unsigned long divisor) {
  divide_resource_limit(RLIMIT_SIGPENDING, divisor);
  divide_resource_limit(RLIMIT_MSGQUEUE, divisor);
}
