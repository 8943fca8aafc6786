/* Walks folders depth first, in the order of their names' bytes, without following links. It holds one descriptor and
 * uses no recursion, so any depth that a path can have is safe. There is one walk at a time. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

/* This is the path of the entry that the walk is at. */
extern char walk_path[PATH_MAX];

/* `top` is AT_FDCWD, or the descriptor of a folder that stands for "/". With `may_change_modes`, the walk lends itself any
 * permission that it lacks, and gives it back afterwards. */
void walk_begin(int top, const char *root, bool may_change_modes);
/* Describes the entry at `walk_path`, as lstat does. Call this before `walk_open`. Returns 0 or an errno. */
int walk_stat(struct stat *info);
/* Reads the link at `walk_path`, as readlink does. */
ssize_t walk_read_link(char *target, size_t size);
/* Opens the file or folder at `walk_path` for reading. Returns a descriptor, or a negated errno. */
int walk_open(const struct stat *info);
/* Makes the walk visit the entries of the folder that `walk_open` has just opened. Closes `fd`, and returns 0 or an
 * errno. */
int walk_enter(int fd);
/* Moves on to the next entry. Returns 0, WALK_OVER or an errno. */
int walk_next(void);
/* Ends a walk early. */
void walk_abort(void);

#define WALK_OVER (-1)
