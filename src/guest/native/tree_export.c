#include "tree_export.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "hard_links.h"
#include "holes.h"
#include "known_blocks.h"
#include "overlay.h"
#include "root.h"
#include "tree.h"
#include "tree_walk.h"

/* A step of the main loop writes at most this many entries or blocks, so that other requests get their turn. */
#define MAX_ITEMS_PER_STEP 256

static struct {
  bool is_open;
  bool has_summary;
  uint32_t id;
  uint32_t flags;
  uint32_t area;
  size_t credit;
  /* This is a copy of the request, into which the three fields below point. */
  uint8_t *request;
  size_t base_length;
  char **roots;
  char **skipped;
  size_t next_root;
  /* The walk is in the overlay's own folder of changes, and not in the system that programs see. */
  bool is_in_changes;
  /* The next block that is not known yet is stored here. */
  struct location next_location;
  /* The entry that is being exported. Its descriptor is -1 between entries. */
  int fd;
  struct stat info;
  size_t xattr_names_length;
  size_t next_xattr;
  off_t offset;
  /* The part of the file that is being read ends here, at a hole or at the end. */
  off_t data_end;
  size_t output_length;
} job;

static XXH3_state_t shallow_hash;
static XXH3_state_t deep_hash;
static char xattr_names[XATTR_LIST_MAX];
/* An item is written only while less than a chunk is waiting, and it is no longer than the largest record. */
static uint8_t output[CHUNK_BYTES + RECORD_HEADER_BYTES + MAX_RECORD_PAYLOAD_BYTES];

static uint8_t *begin_record(void) { return output + job.output_length + RECORD_HEADER_BYTES; }

static void end_record(enum record_type type, const uint8_t *end) {
  if (job.flags & EXPORT_SUMMARY_ONLY && type != RECORD_SUMMARY) return;
  *put_u32(output + job.output_length, (uint32_t)(end - begin_record())) = (uint8_t)type;
  job.output_length = (size_t)(end - output);
}

/* For a time before 1970, gVisor gives negative nanoseconds in 32 bits, which no kernel would take back. */
static uint8_t *put_time(uint8_t *at, struct timespec time) {
  int32_t nanoseconds = (int32_t)time.tv_nsec;
  if (nanoseconds < 0) return put_u32(put_i64(at, time.tv_sec - 1), (uint32_t)(nanoseconds + 1000000000));
  return put_u32(put_i64(at, time.tv_sec), (uint32_t)nanoseconds);
}

/* Reading a file changes its atime, so that is left out of the hashes. */
static void hash_entry(XXH3_state_t *hash, const uint8_t *start, const uint8_t *atime, const uint8_t *path,
                       const uint8_t *end) {
  XXH3_128bits_update(hash, start, (size_t)(atime - start));
  XXH3_128bits_update(hash, path, (size_t)(end - path));
}

static void write_entry(enum entry_kind kind, const char *target) {
  uint8_t *start = begin_record();
  uint8_t *at = put_u32(put_u32(start, kind), job.info.st_mode & 07777);
  uint8_t *atime = put_time(put_i64(at, kind == KIND_FILE ? job.info.st_size : 0), job.info.st_mtim);
  uint8_t *path = put_time(atime, job.info.st_atim);
  uint8_t *end = put_text(put_text(path, walk_path + job.base_length), target);
  hash_entry(&shallow_hash, start, atime, path, end);
  hash_entry(&deep_hash, start, atime, path, end);
  end_record(RECORD_ENTRY, end);
  if (kind != KIND_FILE || !(job.flags & EXPORT_IDENTITIES)) return;
  struct stat seen = job.info;
  if (job.is_in_changes && lstat(walk_path, &seen) < 0) return;
  end_record(RECORD_IDENTITY, put_i64(put_i64(begin_record(), (int64_t)seen.st_dev), (int64_t)seen.st_ino));
}

static int export_symlink(void) {
  char target[PATH_MAX];
  ssize_t length = walk_read_link(target, sizeof target - 1);
  if (length < 0) return errno;
  target[length] = 0;
  write_entry(KIND_SYMLINK, target);
  return 0;
}

static bool is_skipped(void) {
  for (char **path = job.skipped; *path; path++) {
    if (strcmp(*path, walk_path) == 0) return true;
  }
  return false;
}

/* A whiteout for a path that the image lacks would remove whatever a later image has there. */
static void write_whiteout(void) {
  if (job.is_in_changes && overlay_began_with(walk_path)) write_entry(KIND_WHITEOUT, "");
}

/* Writes the entry of a file or a folder, and leaves it open for the records that follow. */
static int open_entry(enum entry_kind kind) {
  int fd = walk_open(&job.info);
  if (fd < 0) return -fd;
  job.fd = fd;
  job.offset = job.data_end = 0;
  job.next_xattr = 0;
  if (kind == KIND_FOLDER && job.is_in_changes && (overlay_is_opaque(fd) || is_skipped())) write_whiteout();
  write_entry(kind, "");
  /* The kernel clears a buffer as large as the one that it is given, so it is first asked whether there are any names. */
  ssize_t length = job.flags & EXPORT_SHALLOW ? 0 : flistxattr(fd, NULL, 0);
  if (length > 0) length = flistxattr(fd, xattr_names, sizeof xattr_names);
  job.xattr_names_length = length > 0 ? (size_t)length : 0;
  return length < 0 && errno != ENOTSUP ? errno : 0;
}

/* A socket is left out, because it is of no use without the process that listened on it. So is a device, which is how
 * an overlay records a removal. Either can stand where the image has a file, which must then stay removed. */
static int export_entry(void) {
  int error = walk_stat(&job.info);
  if (error) return error;
  mode_t mode = job.info.st_mode;
  if (S_ISDIR(mode)) return open_entry(KIND_FOLDER);
  if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode)) {
    write_whiteout();
    return 0;
  }
  const char *path = walk_path + job.base_length;
  const char *earlier_name = job.info.st_nlink > 1 ? hard_links_find_first(&job.info, path) : NULL;
  if (earlier_name) write_entry(KIND_HARD_LINK, earlier_name);
  else if (S_ISLNK(mode)) return export_symlink();
  else if (S_ISFIFO(mode)) write_entry(KIND_FIFO, "");
  else if (job.flags & EXPORT_SHALLOW) write_entry(KIND_FILE, "");
  else return open_entry(KIND_FILE);
  return 0;
}

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static int export_xattr(void) {
  const char *name = xattr_names + job.next_xattr;
  job.next_xattr += strlen(name) + 1;
  bool is_overlays = job.is_in_changes && starts_with(name, OVERLAY_XATTR_PREFIX);
  if (is_overlays || !starts_with(name, USER_XATTR_PREFIX)) return 0;
  uint8_t *start = begin_record();
  uint8_t *value = put_text(start, name);
  ssize_t length = fgetxattr(job.fd, name, value, XATTR_SIZE_MAX);
  if (length < 0) return errno == ENODATA ? 0 : errno;
  XXH3_128bits_update(&deep_hash, start, (size_t)(value + length - start));
  end_record(RECORD_XATTR, value + length);
  return 0;
}

static struct location place_new_block(uint32_t length) {
  struct location *next = &job.next_location;
  if (next->offset + length > PACK_BYTES) {
    uint8_t *number = next->pack + DRAFT_ID_BYTES;
    put_u32(number, take_u32(&(struct payload){number, 4}) + 1);
    next->offset = 0;
  }
  struct location placed = *next;
  next->offset += length;
  return placed;
}

static int export_block(void) {
  bool has_whole_blocks = job.flags & EXPORT_WHOLE_BLOCKS;
  if (job.offset >= job.data_end) {
    struct extent data = find_data(job.fd, &job.info, job.offset, has_whole_blocks);
    job.offset = data.start;
    job.data_end = data.end;
  }
  if (job.offset >= job.data_end) return 0;
  uint8_t *start = begin_record();
  uint8_t *content = start + BLOCK_FIELDS_BYTES;
  off_t offset = job.offset;
  off_t wanted = BLOCK_BYTES - offset % BLOCK_BYTES;
  if (wanted > job.data_end - offset) wanted = job.data_end - offset;
  ssize_t count = pread(job.fd, content, (size_t)wanted, offset);
  if (count < 0) return errno;
  job.offset = count > 0 ? offset + count : job.info.st_size;
  uint32_t length = (uint32_t)count;
  if (!length || is_hole(&job.info, content, length, has_whole_blocks)) return 0;

  uint8_t *hash = put_u32(put_i64(start, offset), length);
  hash_block(content, length, hash);
  XXH3_128bits_update(&deep_hash, start, (size_t)(hash + HASH_BYTES - start));
  if (job.flags & EXPORT_SUMMARY_ONLY) return 0;
  const struct location *known = known_blocks_find(job.area, hash);
  struct location location = known ? *known : place_new_block(length);
  put_u32(mempcpy(hash + HASH_BYTES, location.pack, PACK_ID_BYTES), location.offset);
  end_record(RECORD_BLOCK, known ? content : content + length);
  if (!known) known_blocks_add(job.area, hash, location);
  return 0;
}

static int close_entry(void) {
  int fd = job.fd;
  job.fd = -1;
  if (S_ISDIR(job.info.st_mode) && !is_skipped()) return walk_enter(fd);
  close(fd);
  return 0;
}

static void write_summary(void) {
  uint8_t *at = begin_record();
  XXH128_canonicalFromHash((XXH128_canonical_t *)at, XXH3_128bits_digest(&shallow_hash));
  XXH128_canonicalFromHash((XXH128_canonical_t *)(at + HASH_BYTES), XXH3_128bits_digest(&deep_hash));
  end_record(RECORD_SUMMARY, at + 2 * HASH_BYTES);
  job.has_summary = true;
}

/* The changes to a system are read-only here, and root needs no permission lent. */
static void begin_root(const char *root) {
  job.is_in_changes = strcmp(root, SYSTEM_ROOT) == 0;
  if (job.is_in_changes) walk_begin(CHANGES_FD, root, false);
  else walk_begin(AT_FDCWD, root, job.flags & EXPORT_HELD);
}

static int export_next_item(void) {
  if (job.fd >= 0) {
    if (job.next_xattr < job.xattr_names_length) return export_xattr();
    if (S_ISREG(job.info.st_mode) && job.offset < job.info.st_size) return export_block();
    int error = close_entry();
    if (error) return error;
  }
  int error = walk_next();
  if (error == WALK_OVER) {
    /* Each root is a mount of its own, so no hard link can lead out of it. */
    hard_links_forget();
    if (!job.roots[job.next_root]) {
      write_summary();
      return 0;
    }
    begin_root(job.roots[job.next_root++]);
  } else if (error) {
    return error;
  }
  error = export_entry();
  /* An export that is not held only looks ahead, so it passes over what it may not read. */
  return error == ENOENT || (error == EACCES && !(job.flags & EXPORT_HELD)) ? 0 : error;
}

static void close_export(int error) {
  if (job.fd >= 0) close(job.fd);
  walk_abort();
  hard_links_forget();
  if (error) send_result(job.id, error);
  else send_frame(FRAME_END, job.id, NULL, 0);
  free(job.roots);
  free(job.skipped);
  free(job.request);
  memset(&job, 0, sizeof job);
}

void tree_export_begin(uint32_t id, struct payload *request) {
  if (job.is_open) return send_result(id, EBUSY);
  if (!(job.request = malloc(request->left))) return send_result(id, ENOMEM);
  struct payload copy = {memcpy(job.request, request->at, request->left), request->left};
  job.is_open = true;
  job.id = id;
  job.fd = -1;
  job.credit = TREE_WINDOW_BYTES;
  job.flags = take_u32(&copy);
  job.area = take_u32(&copy);
  const char *base = take_text(&copy);
  job.base_length = strlen(base);
  job.roots = take_list(&copy);
  job.skipped = take_list(&copy);
  for (char **root = job.roots; *root; root++) {
    if (strncmp(*root, base, job.base_length) != 0) fatal("a root is outside its base");
  }
  XXH3_128bits_reset(&shallow_hash);
  XXH3_128bits_reset(&deep_hash);
  if (job.flags & EXPORT_SUMMARY_ONLY) return;
  memcpy(job.next_location.pack, take_bytes(&copy, PACK_ID_BYTES), PACK_ID_BYTES);
  known_blocks_keep_only(job.area, copy.at, copy.left / PACK_ID_BYTES);
}

void tree_export_add_credit(uint32_t id, uint32_t bytes) {
  if (job.is_open && job.id == id) job.credit += bytes;
}

void tree_export_abort(uint32_t id) {
  if (job.is_open && job.id == id) close_export(EPIPE);
}

bool tree_export_is_due(void) { return job.is_open && job.credit >= CHUNK_BYTES; }

static void send_chunk(void) {
  size_t length = job.output_length < CHUNK_BYTES ? job.output_length : CHUNK_BYTES;
  send_frame(FRAME_DATA, job.id, output, length);
  job.credit -= length;
  job.output_length -= length;
  memmove(output, output + length, job.output_length);
}

void tree_export_step(void) {
  for (int items = 0; items < MAX_ITEMS_PER_STEP && tree_export_is_due(); items++) {
    int error = 0;
    if (job.has_summary && !job.output_length) return close_export(0);
    if (job.has_summary || job.output_length >= CHUNK_BYTES) send_chunk();
    else error = export_next_item();
    if (error) return close_export(error);
  }
}
