#include "cgroup.h"

#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "../confine/require.h"
#include "../fork.h"

#define OOM_KILLS_KEY "\noom_kill "

static int cgroups_fd = -1;
/* A monitor finds the spawner's own descriptor at this path. */
static char spawners_fd_path[TEXT_BYTES];

bool cgroups_open(const char *folder) {
  cgroups_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
  snprintf(spawners_fd_path, sizeof spawners_fd_path, "/proc/1/fd/%d", cgroups_fd);
  return cgroups_fd >= 0;
}

void cgroups_close(void) { close(cgroups_fd); }

void cgroups_reopen(void) {
  cgroups_fd = open(spawners_fd_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  require(cgroups_fd >= 0, "open the cgroups again");
}

static bool write_values(char **paths_and_values) {
  for (char **pair = paths_and_values; pair[0] && pair[1]; pair += 2) {
    if (!write_text_at(cgroups_fd, pair[0], pair[1])) return false;
  }
  return true;
}

static bool open_join_files(const struct request *request, struct passed_fds *join_files) {
  for (char **path = request->cgroup_join_files; *path; path++) {
    /* The files must also fit in a request to a fork server. */
    errno = E2BIG;
    if (join_files->count == MAX_PASSED_FDS - REQUEST_FIRST_CGROUP) return false;
    int fd = openat(cgroups_fd, *path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) return false;
    join_files->fds[join_files->count++] = fd;
  }
  return true;
}

bool cgroup_create(const struct request *request, struct passed_fds *join_files) {
  for (char **folder = request->cgroup_folders; *folder; folder++) {
    if (mkdirat(cgroups_fd, *folder, 0755) < 0) return false;
  }
  if (!write_values(request->cgroup_limits)) return false;
  /* Under cgroup v1, a process may join only by a file that its own user or the host's root has opened, and the root of
   * a user namespace is neither. So the files are opened as the container's user, with the spawner's right to files. */
  uid_t own_uid = geteuid();
  if (seteuid(request->outer_uid) < 0) return false;
  setfsuid(own_uid);
  bool are_open = open_join_files(request, join_files);
  int error = errno;
  require(seteuid(own_uid) == 0, "return to its own user");
  errno = error;
  return are_open;
}

void cgroup_thaw(const struct request *request) { write_values(request->cgroup_thaw); }

long cgroup_oom_kills(const struct request *request) {
  char text[512] = "";
  int fd = openat(cgroups_fd, request->cgroup_oom_file, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, OOM_KILLS_KEY) : NULL;
  close(fd);
  return line ? strtol(line + strlen(OOM_KILLS_KEY), NULL, 10) : 0;
}

bool cgroup_remove(const struct request *request) {
  bool is_removed = true;
  for (char **folder = request->cgroup_folders; *folder; folder++) {
    if (unlinkat(cgroups_fd, *folder, AT_REMOVEDIR) < 0 && errno != ENOENT) is_removed = false;
  }
  return is_removed;
}
