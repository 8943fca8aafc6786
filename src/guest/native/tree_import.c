#include "tree_import.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "files.h"
#include "known_blocks.h"
#include "tree.h"

struct entry {
  uint32_t kind;
  mode_t mode;
  off_t size;
  /* These are the atime and the mtime, in the order that utimensat takes. */
  struct timespec times[2];
  char path[PATH_MAX];
  const char *target;
};

/* A folder gets its mode and its times at the end, when nothing more has to be made in it. */
struct unfinished_folder {
  struct unfinished_folder *previous;
  mode_t mode;
  struct timespec times[2];
  char path[];
};

static struct {
  bool is_open;
  uint32_t id;
  uint32_t flags;
  uint32_t area;
  char base[PATH_MAX];
  /* This is the latest entry. If it is a file, `fd` is open until its blocks are written. */
  struct entry entry;
  int fd;
  off_t written_end;
  bool may_overwrite;
  struct unfinished_folder *folders;
  size_t input_length;
} job;

/* This holds a record whose end has not arrived yet, and one chunk more. */
static uint8_t input[RECORD_HEADER_BYTES + MAX_RECORD_PAYLOAD_BYTES + CHUNK_BYTES];

static int errno_if(bool has_failed) { return has_failed ? errno : 0; }

static int join_to_base(char joined[PATH_MAX], const char *path) {
  if (strlen(job.base) + strlen(path) >= PATH_MAX) return ENAMETOOLONG;
  strcpy(stpcpy(joined, job.base), path);
  return 0;
}

static struct timespec take_time(struct payload *record) {
  struct timespec time = {.tv_sec = take_i64(record)};
  time.tv_nsec = take_u32(record);
  return time;
}

static int take_entry(struct payload *record) {
  struct entry *entry = &job.entry;
  entry->kind = take_u32(record);
  entry->mode = take_u32(record) & 07777;
  entry->size = take_i64(record);
  entry->times[1] = take_time(record);
  entry->times[0] = take_time(record);
  const char *path = take_text(record);
  entry->target = take_text(record);
  return join_to_base(entry->path, path);
}

static int finish_file(void) {
  if (job.fd < 0) return 0;
  const struct entry *entry = &job.entry;
  if (job.written_end != entry->size && ftruncate(job.fd, entry->size) < 0) return errno;
  if (fchmod(job.fd, entry->mode) < 0 || futimens(job.fd, entry->times) < 0) return errno;
  close(job.fd);
  job.fd = -1;
  return 0;
}

/* A file is overwritten in place if it can be, so that a program that has it open does not go on with a deleted one. */
static int create_file(bool may_overwrite) {
  const char *path = job.entry.path;
  int flags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  job.written_end = 0;
  if (may_overwrite && (job.fd = open(path, flags | O_TRUNC)) >= 0) return 0;
  if (may_overwrite) unlink(path);
  return errno_if((job.fd = open(path, flags | O_CREAT | O_EXCL, 0600)) < 0);
}

/* The records that follow a folder's entry give it all of the xattrs that it is to have. */
static void clear_xattrs(const char *path) {
  static char names[XATTR_LIST_MAX];
  ssize_t length = llistxattr(path, names, sizeof names);
  for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
    if (strncmp(names + at, USER_XATTR_PREFIX, strlen(USER_XATTR_PREFIX)) == 0) lremovexattr(path, names + at);
  }
}

static int create_folder(void) {
  const struct entry *entry = &job.entry;
  if (mkdir(entry->path, 0700) < 0) {
    struct stat info;
    int error = errno;
    if (lstat(entry->path, &info) < 0 || !S_ISDIR(info.st_mode)) return error;
    if ((info.st_mode & S_IRWXU) != S_IRWXU) chmod(entry->path, info.st_mode | S_IRWXU);
    clear_xattrs(entry->path);
  }
  struct unfinished_folder *folder = malloc(sizeof *folder + strlen(entry->path) + 1);
  if (!folder) return ENOMEM;
  folder->previous = job.folders;
  folder->mode = entry->mode;
  memcpy(folder->times, entry->times, sizeof folder->times);
  strcpy(folder->path, entry->path);
  job.folders = folder;
  return 0;
}

static int create_hard_link(void) {
  char target[PATH_MAX];
  int error = join_to_base(target, job.entry.target);
  return error ? error : errno_if(linkat(AT_FDCWD, target, AT_FDCWD, job.entry.path, 0) < 0);
}

static int clear_the_way(void) {
  struct stat info;
  if (lstat(job.entry.path, &info) < 0) return 0;
  return S_ISDIR(info.st_mode) && job.entry.kind == KIND_FOLDER ? 0 : remove_tree(job.entry.path);
}

static int create_entry(void) {
  const struct entry *entry = &job.entry;
  bool may_overwrite = job.may_overwrite;
  job.may_overwrite = false;
  int error = job.flags & IMPORT_REPLACES ? clear_the_way() : 0;
  if (error || job.flags & IMPORT_ONLY_CLEARS) return error;
  switch (entry->kind) {
    case KIND_WHITEOUT: return job.flags & IMPORT_REPLACES ? 0 : EBADMSG;
    case KIND_FOLDER: return create_folder();
    case KIND_FILE: return create_file(may_overwrite);
    case KIND_HARD_LINK: return create_hard_link();
    case KIND_SYMLINK:
      if (symlink(entry->target, entry->path) < 0) return errno;
      break;
    case KIND_FIFO:
      if (mkfifo(entry->path, 0600) < 0 || chmod(entry->path, entry->mode) < 0) return errno;
      break;
    default: return EBADMSG;
  }
  return errno_if(utimensat(AT_FDCWD, entry->path, entry->times, AT_SYMLINK_NOFOLLOW) < 0);
}

/* A folder in which a program has put anything stays, and the next export has it as new. */
static int remove_entry(bool is_overwrite) {
  const struct entry *entry = &job.entry;
  if (entry->kind == KIND_FOLDER) return rmdir(entry->path) < 0 && errno != ENOTEMPTY ? ESTALE : 0;
  struct stat info;
  if (lstat(entry->path, &info) < 0) return ESTALE;
  bool has_same_time = info.st_mtim.tv_sec == entry->times[1].tv_sec && info.st_mtim.tv_nsec == entry->times[1].tv_nsec;
  if (!has_same_time || (entry->kind == KIND_FILE && info.st_size != entry->size)) return ESTALE;
  /* Writing into a file would change it under its other names too. */
  job.may_overwrite = is_overwrite && info.st_nlink == 1;
  return job.may_overwrite ? 0 : errno_if(unlink(entry->path) < 0);
}

static int set_xattr(struct payload *record) {
  const char *name = take_text(record);
  if (job.fd >= 0) return errno_if(fsetxattr(job.fd, name, record->at, record->left, 0) < 0);
  return errno_if(lsetxattr(job.entry.path, name, record->at, record->left, 0) < 0);
}

struct block {
  off_t offset;
  size_t length;
  const uint8_t *hash;
};

/* Reads a block's fields, and remembers where it is stored. */
static struct block take_block(struct payload *record) {
  struct block block = {.offset = take_i64(record)};
  block.length = take_u32(record);
  block.hash = take_bytes(record, HASH_BYTES);
  struct location location;
  memcpy(location.pack, take_bytes(record, PACK_ID_BYTES), PACK_ID_BYTES);
  location.offset = take_u32(record);
  known_blocks_add(job.area, block.hash, location);
  return block;
}

static int write_block(struct payload *record) {
  struct block block = take_block(record);
  uint8_t hash[HASH_BYTES];
  hash_block(record->at, record->left, hash);
  if (job.fd < 0 || block.length != record->left || memcmp(hash, block.hash, HASH_BYTES) != 0) return EBADMSG;
  ssize_t count = pwrite(job.fd, record->at, block.length, block.offset);
  if (count != (ssize_t)block.length) return count < 0 ? errno : ENOSPC;
  job.written_end = block.offset + count;
  return 0;
}

static int apply_record(uint8_t type, struct payload *record) {
  if (type == RECORD_BLOCK) return write_block(record);
  if (type == RECORD_XATTR) return set_xattr(record);
  if (type == RECORD_KNOWN) {
    take_block(record);
    return 0;
  }
  if (type != RECORD_ENTRY && type != RECORD_REMOVE && type != RECORD_OVERWRITE) return EBADMSG;
  int error = finish_file();
  if (error || (error = take_entry(record))) return error;
  return type == RECORD_ENTRY ? create_entry() : remove_entry(type == RECORD_OVERWRITE);
}

/* Errors are ignored, because the top of a mount can be root's, and a folder can have been removed since. */
static void finish_folders(void) {
  while (job.folders) {
    struct unfinished_folder *folder = job.folders;
    struct stat info;
    if (lstat(folder->path, &info) == 0 && S_ISDIR(info.st_mode)) {
      chmod(folder->path, folder->mode);
      utimensat(AT_FDCWD, folder->path, folder->times, 0);
    }
    job.folders = folder->previous;
    free(folder);
  }
}

static void close_import(int error) {
  /* A file that is not whole must not pass for one that a program has changed. */
  if (job.fd >= 0) {
    close(job.fd);
    unlink(job.entry.path);
  }
  finish_folders();
  send_result(job.id, error);
  memset(&job, 0, sizeof job);
}

static bool is_open(uint32_t id) { return job.is_open && job.id == id; }

void tree_import_begin(uint32_t id, struct payload *request) {
  if (job.is_open) return send_result(id, EBUSY);
  job.is_open = true;
  job.id = id;
  job.fd = -1;
  job.flags = take_u32(request);
  job.area = take_u32(request);
  strncat(job.base, take_text(request), sizeof job.base - 1);
}

void tree_import_write(uint32_t id, const uint8_t *bytes, size_t length) {
  if (!is_open(id)) return;
  if (length > CHUNK_BYTES) fatal("a chunk is too long");
  memcpy(input + job.input_length, bytes, length);
  struct payload unread = {input, job.input_length + length};
  while (unread.left >= RECORD_HEADER_BYTES) {
    size_t record_length = take_u32(&(struct payload){unread.at, 4});
    if (record_length > MAX_RECORD_PAYLOAD_BYTES) return close_import(EBADMSG);
    if (unread.left < RECORD_HEADER_BYTES + record_length) break;
    uint8_t *record = take_bytes(&unread, RECORD_HEADER_BYTES + record_length);
    int error = apply_record(record[4], &(struct payload){record + RECORD_HEADER_BYTES, record_length});
    if (error) return close_import(error);
  }
  memmove(input, unread.at, unread.left);
  job.input_length = unread.left;
  send_u32(FRAME_CREDIT, id, (uint32_t)length);
}

void tree_import_end(uint32_t id) {
  if (is_open(id)) close_import(job.input_length ? EBADMSG : finish_file());
}

void tree_import_abort(uint32_t id) {
  if (is_open(id)) close_import(EPIPE);
}
