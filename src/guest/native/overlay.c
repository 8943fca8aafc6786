#include "overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "root.h"

bool overlay_is_opaque(int folder_fd) {
  char value;
  return fgetxattr(folder_fd, OVERLAY_XATTR_PREFIX "opaque", &value, 1) == 1 && value == 'y';
}

static bool may_exist(int folder_fd, const char *path) {
  struct stat info;
  return fstatat(folder_fd, path, &info, AT_SYMLINK_NOFOLLOW) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool overlay_began_with(const char *path) {
  char ours[sizeof OUR_SYSTEM_FILES + PATH_MAX];
  snprintf(ours, sizeof ours, "%s%s", OUR_SYSTEM_FILES, path);
  return may_exist(IMAGE_FD, path + 1) || may_exist(AT_FDCWD, ours);
}
