#pragma once
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The engine mounts a bounded tmpfs here. */
#define HOME_FOLDER "/home/user"

/* Exits unless the step has succeeded. `action` completes the message "could not ...". */
static inline void require(bool has_succeeded, const char *action) {
  if (has_succeeded) return;
  fprintf(stderr, "confine: could not %s: %s\n", action, strerror(errno));
  _exit(1);
}
