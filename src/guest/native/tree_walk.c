#include "tree_walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_MODE ((mode_t)-1)

struct level {
  struct level *parent;
  size_t path_length;
  /* If the walk has changed the folder's mode, this is the one to put back. */
  mode_t original_mode;
  char **names;
  size_t count;
  size_t next;
};

char walk_path[PATH_MAX];
static struct level *level;
static bool may_lend;
/* If this is a folder's descriptor, the walk's paths are read as if that folder were the root. */
static int top_fd = AT_FDCWD;
/* This is the mode that the entry at `walk_path` had before `walk_open` changed it. */
static mode_t original_mode = NO_MODE;
/* This is the innermost folder, once it has been opened. Only that one is kept open, however deep the walk is. */
static int folder_fd = -1;

static void close_folder(void) {
  if (folder_fd >= 0) close(folder_fd);
  folder_fd = -1;
}

static const char *path_from_top(void) {
  if (top_fd == AT_FDCWD) return walk_path;
  return walk_path[0] && walk_path[1] ? walk_path + 1 : ".";
}

/* The kernel finds a name in an open folder much sooner than it follows a whole path. */
static int parent_fd(void) { return level ? folder_fd : top_fd; }
static const char *name_in_parent(void) { return level ? walk_path + level->path_length + 1 : path_from_top(); }

int walk_stat(struct stat *info) {
  if (level && folder_fd < 0) {
    walk_path[level->path_length] = 0;
    folder_fd = openat(top_fd, path_from_top(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    walk_path[level->path_length] = '/';
    if (folder_fd < 0) return errno;
  }
  return fstatat(parent_fd(), name_in_parent(), info, AT_SYMLINK_NOFOLLOW) < 0 ? errno : 0;
}

void walk_begin(int top, const char *root, bool may_change_modes) {
  top_fd = top;
  walk_path[0] = 0;
  strncat(walk_path, root, sizeof walk_path - 1);
  may_lend = may_change_modes;
}

ssize_t walk_read_link(char *target, size_t size) { return readlinkat(parent_fd(), name_in_parent(), target, size); }

static bool change_mode(mode_t mode) { return fchmodat(parent_fd(), name_in_parent(), mode, 0) == 0; }

static void give_back_permission(void) {
  if (original_mode != NO_MODE) change_mode(original_mode);
  original_mode = NO_MODE;
}

int walk_open(const struct stat *info) {
  mode_t needed = S_ISDIR(info->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
  if ((info->st_mode & needed) != needed && may_lend && change_mode((info->st_mode & 07777) | needed)) {
    original_mode = info->st_mode & 07777;
  }
  int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
  int fd = openat(parent_fd(), name_in_parent(), flags | O_NOATIME);
  /* Only the owner may ask for O_NOATIME, and the top of a mount can be root's. */
  if (fd < 0 && errno == EPERM) fd = openat(parent_fd(), name_in_parent(), flags);
  return fd < 0 ? -errno : fd;
}

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static int read_names(DIR *folder) {
  size_t capacity = 0;
  for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    if (level->count == capacity) {
      capacity = 2 * capacity + 16;
      char **larger = realloc(level->names, capacity * sizeof *larger);
      if (!larger) return ENOMEM;
      level->names = larger;
    }
    if (!(level->names[level->count] = strdup(entry->d_name))) return ENOMEM;
    level->count++;
  }
  return errno;
}

int walk_enter(int fd) {
  struct level *inner = malloc(sizeof *inner);
  DIR *folder = inner ? fdopendir(fd) : NULL;
  if (!folder) {
    int error = errno;
    free(inner);
    close(fd);
    return error;
  }
  size_t path_length = strcmp(walk_path, "/") == 0 ? 0 : strlen(walk_path);
  *inner = (struct level){.parent = level, .path_length = path_length, .original_mode = original_mode};
  original_mode = NO_MODE;
  close_folder();
  level = inner;
  int error = read_names(folder);
  closedir(folder);
  if (level->count) qsort(level->names, level->count, sizeof *level->names, compare_names);
  return error;
}

static void leave_folder(void) {
  struct level *left = level;
  close_folder();
  walk_path[left->path_length] = 0;
  if (left->original_mode != NO_MODE) chmod(walk_path, left->original_mode);
  for (size_t i = 0; i < left->count; i++) free(left->names[i]);
  level = left->parent;
  free(left->names);
  free(left);
}

int walk_next(void) {
  give_back_permission();
  while (level && level->next == level->count) leave_folder();
  if (!level) return WALK_OVER;
  const char *name = level->names[level->next++];
  if (level->path_length + 1 + strlen(name) >= sizeof walk_path) return ENAMETOOLONG;
  walk_path[level->path_length] = '/';
  strcpy(walk_path + level->path_length + 1, name);
  return 0;
}

void walk_abort(void) {
  give_back_permission();
  while (level) leave_folder();
}
