/* Finds the holes of a file that is being exported. `has_whole_blocks` stands for EXPORT_WHOLE_BLOCKS of tree.h. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct extent {
  off_t start;
  off_t end;
};

/* Returns the next part of the file that has data, from `offset` on. It is empty if only a hole is left. */
struct extent find_data(int fd, const struct stat *info, off_t offset, bool has_whole_blocks);
/* Tells whether a block that was read from the file is to be left out as a hole. */
bool is_hole(const struct stat *info, const uint8_t *content, size_t length, bool has_whole_blocks);
