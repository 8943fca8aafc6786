/* Remembers the first name under which an export met each file that has several. */
#pragma once
#include <sys/stat.h>

/* Returns the path that was given for this file earlier, or NULL if `path` is the first of its names. */
const char *hard_links_find_first(const struct stat *info, const char *path);
void hard_links_forget(void);
