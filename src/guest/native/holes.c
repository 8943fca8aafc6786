#include "holes.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tree.h"

static bool may_have_holes(const struct stat *info) { return info->st_blocks * 512 < info->st_size; }

struct extent find_data(int fd, const struct stat *info, off_t offset, bool has_whole_blocks) {
  off_t size = info->st_size;
  if (size <= BLOCK_BYTES && !may_have_holes(info)) return (struct extent){offset, size};
  off_t start = lseek(fd, offset, SEEK_DATA);
  if (start < 0) return (struct extent){errno == ENXIO ? size : offset, size};
  off_t end = lseek(fd, start, SEEK_HOLE);
  if (end <= start || end > size) end = size;
  if (!has_whole_blocks) return (struct extent){start, end};
  off_t block_end = end < size - BLOCK_BYTES ? (end + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES : size;
  return (struct extent){start - start % BLOCK_BYTES, block_end};
}

/* gVisor reports no holes, and counts them among a file's blocks. This tries that once, on a file that is all hole. */
static bool kernel_hides_holes(void) {
  static int answer = -1;
  if (answer >= 0) return answer;
  int fd = memfd_create("hole", MFD_CLOEXEC);
  if (fd < 0) return false;
  struct stat info;
  answer = ftruncate(fd, BLOCK_BYTES) == 0 && fstat(fd, &info) == 0 && info.st_blocks > 0;
  close(fd);
  return answer;
}

/* Where the kernel does not say where the holes are, a block of zeros in a file that may have some stands for one. */
bool is_hole(const struct stat *info, const uint8_t *content, size_t length, bool has_whole_blocks) {
  if (content[0] || memcmp(content, content + 1, length - 1) != 0) return false;
  return has_whole_blocks || may_have_holes(info) || kernel_hides_holes();
}
