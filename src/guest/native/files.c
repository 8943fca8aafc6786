#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "sinks.h"
#include "sources.h"

/* In an ENTRY frame, a u32 mode, an i64 size and an i64 time come before the name. */
#define ENTRY_FIELDS_BYTES 20

/* Returns a descriptor, or a negated errno. O_NONBLOCK and the check of the file's type keep a FIFO or a device from
 * hanging the guest. */
static int open_regular(const char *path, int flags, mode_t mode) {
  int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);
  if (fd < 0) return -errno;
  struct stat info = {0};
  if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode)) return fd;
  close(fd);
  return S_ISDIR(info.st_mode) ? -EISDIR : -EINVAL;
}

static int make_parents(char *path) {
  for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    int error = slash == path || mkdir(path, 0755) == 0 ? 0 : errno;
    *slash = '/';
    if (error && error != EEXIST) return error;
  }
  return 0;
}

void file_make_folder(uint32_t id, struct payload *request) {
  mode_t mode = take_u32(request) & 01777;
  char *path = take_text(request);
  int error = make_parents(path);
  struct stat info;
  /* Skip a needless chmod, because a watcher of the folder would report it as a change. */
  bool has_mode = !error && stat(path, &info) == 0 && (info.st_mode & 07777) == mode;
  send_result(id, error || has_mode || chmod(path, mode) == 0 ? error : errno);
}

void file_write(uint32_t id, struct payload *request) {
  uint32_t mode = take_u32(request);
  char *path = take_text(request);
  int error = sinks_have_room(1) ? make_parents(path) : EMFILE;
  int fd = error ? -error : open_regular(path, O_WRONLY | O_CREAT | O_TRUNC, mode & 0777);
  if (fd < 0) send_result(id, -fd);
  else sink_open(id, fd, mode & WRITE_TRUE_TIME ? SINK_PLAIN : SINK_BACKDATED_FILE);
}

void file_read(uint32_t id, struct payload *request) {
  uint32_t limit = take_u32(request);
  const char *path = take_text(request);
  bool has_room = limit == UNBOUNDED ? sources_have_room(1) : sources_have_room_for_bounded_read();
  int fd = has_room ? open_regular(path, O_RDONLY, 0) : -EMFILE;
  if (fd < 0) send_result(id, -fd);
  else source_open_file(id, fd, limit);
}

/* Replies with the numbers in `fields`. For a symbolic link they describe its target, and the target's real path
 * follows them. For a broken link they describe the link, and its own text follows. */
void file_stat(uint32_t id, struct payload *request) {
  const char *path = take_text(request);
  struct stat info;
  struct stat target;
  if (lstat(path, &info) < 0) return send_result(id, errno);
  char target_path[PATH_MAX] = "";
  if (S_ISLNK(info.st_mode)) {
    if (realpath(path, target_path) && stat(path, &target) == 0) {
      info = target;
    } else if (readlink(path, memset(target_path, 0, sizeof target_path), sizeof target_path - 1) < 0) {
      return send_result(id, errno);
    }
  }
  const int64_t fields[] = {info.st_mode, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec,
                            info.st_uid,  info.st_gid,  (int64_t)info.st_dev, (int64_t)info.st_ino};
  uint8_t reply[sizeof fields + sizeof target_path];
  uint8_t *at = reply;
  for (size_t i = 0; i < sizeof fields / 8; i++) at = put_i64(at, fields[i]);
  memcpy(at, target_path, strlen(target_path));
  send_frame(FRAME_INFO, id, reply, sizeof fields + strlen(target_path));
}

void file_rename(uint32_t id, struct payload *request) {
  const char *from = take_text(request);
  char *to = take_text(request);
  struct stat info;
  int error = lstat(from, &info) < 0 ? errno : make_parents(to);
  send_result(id, error || rename(from, to) == 0 ? error : errno);
}

void file_read_link(uint32_t id, struct payload *request) {
  char target[PATH_MAX];
  ssize_t length = readlink(take_text(request), target, sizeof target);
  if (length < 0) send_result(id, errno);
  else send_frame(FRAME_INFO, id, target, (size_t)length);
}

void file_make_link(uint32_t id, struct payload *request) {
  char *path = take_text(request);
  const char *target = take_text(request);
  int error = make_parents(path);
  if (error || symlink(target, path) < 0) return send_result(id, error ? error : errno);
  /* The link's time is set a second back, as a file's is in sinks.c, so that a link which replaces it has a different
   * time. */
  struct timespec times[2];
  clock_gettime(CLOCK_REALTIME, &times[0]);
  times[0].tv_sec--;
  times[1] = times[0];
  send_result(id, utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0 ? errno : 0);
}

void file_space(uint32_t id, struct payload *request) {
  struct statvfs disk;
  if (statvfs(take_text(request), &disk) < 0) return send_result(id, errno);
  uint8_t used[8];
  put_i64(used, (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize));
  send_frame(FRAME_INFO, id, used, sizeof used);
}

static const char *next_entry_name(DIR *folder) {
  for (const struct dirent *entry; (entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) return entry->d_name;
  }
  return NULL;
}

static int send_entries(uint32_t id, DIR *folder, uint32_t limit) {
  for (const char *name; (name = next_entry_name(folder)); limit--) {
    struct stat info;
    uint8_t entry[ENTRY_FIELDS_BYTES + NAME_MAX];
    size_t length = strnlen(name, NAME_MAX);
    if (!limit) return E2BIG;
    if (fstatat(dirfd(folder), name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
      if (errno == ENOENT) continue;
      return errno;
    }
    uint64_t modified_ns = (uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec;
    memcpy(put_i64(put_i64(put_u32(entry, info.st_mode), info.st_size), (int64_t)modified_ns), name, length);
    send_frame(FRAME_ENTRY, id, entry, ENTRY_FIELDS_BYTES + length);
  }
  return 0;
}

void file_list(uint32_t id, struct payload *request) {
  uint32_t limit = take_u32(request);
  DIR *folder = opendir(take_text(request));
  send_result(id, folder ? send_entries(id, folder, limit) : errno);
  if (folder) closedir(folder);
}

/* Returns 0 if the entry is gone, ENOTEMPTY for a folder that must be emptied first, or another errno. */
static int remove_entry(int parent, const char *name) {
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return 0;
  if (errno != EISDIR) return errno;
  return unlinkat(parent, name, AT_REMOVEDIR) == 0 ? 0 : errno;
}

static DIR *open_folder_for_removal(int parent, const char *name) {
  /* The program may have taken away the permissions that are needed to empty the folder. */
  fchmodat(parent, name, 0700, 0);
  int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  return fd < 0 ? NULL : fdopendir(fd);
}

/* Removes everything inside a folder, and returns 0 or an errno. It keeps only one folder open and climbs back through
 * "..", so a deep tree costs neither stack nor descriptors. */
static int empty_tree(const char *path) {
  DIR *folder = open_folder_for_removal(AT_FDCWD, path);
  int error = folder ? 0 : errno;
  for (long depth = 0; !error;) {
    const char *name = next_entry_name(folder);
    if (!name && !depth) break;
    if (name && (error = remove_entry(dirfd(folder), name)) != ENOTEMPTY) continue;
    /* Descend into a folder that is not empty, or climb out of one that has just been emptied. */
    depth += name ? 1 : -1;
    DIR *next = open_folder_for_removal(dirfd(folder), name ? name : "..");
    error = next ? 0 : errno;
    closedir(folder);
    folder = next;
  }
  if (folder) closedir(folder);
  return error;
}

int remove_tree(const char *path) {
  int error = remove_entry(AT_FDCWD, path);
  if (error == ENOTEMPTY && !(error = empty_tree(path))) error = remove_entry(AT_FDCWD, path);
  return error;
}

void file_remove(uint32_t id, struct payload *request) { send_result(id, remove_tree(take_text(request))); }
