#include "hard_links.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "wire.h"

struct linked_file {
  dev_t device;
  ino_t inode;
  char path[];
};

static void *linked_files;

static int compare_linked_files(const void *left, const void *right) {
  const struct linked_file *a = left;
  const struct linked_file *b = right;
  if (a->device != b->device) return a->device < b->device ? -1 : 1;
  return a->inode < b->inode ? -1 : a->inode > b->inode;
}

const char *hard_links_find_first(const struct stat *info, const char *path) {
  struct linked_file *file = malloc(sizeof *file + strlen(path) + 1);
  if (!file) fatal("out of memory");
  file->device = info->st_dev;
  file->inode = info->st_ino;
  strcpy(file->path, path);
  struct linked_file **first = tsearch(file, &linked_files, compare_linked_files);
  if (!first) fatal("out of memory");
  if (*first == file) return NULL;
  free(file);
  return (*first)->path;
}

void hard_links_forget(void) {
  tdestroy(linked_files, free);
  linked_files = NULL;
}
