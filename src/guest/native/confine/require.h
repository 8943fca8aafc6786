#pragma once
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The engine mounts a bounded tmpfs here. */
#define HOME_FOLDER "/home/user"
/* This is enough for any short text that is made of fixed words and numbers. */
#define TEXT_BYTES 96

/* Exits unless the step has succeeded. `action` completes the message "could not ...". */
static inline void require(bool has_succeeded, const char *action) {
  if (has_succeeded) return;
  dprintf(STDERR_FILENO, "%s: could not %s: %s\n", program_invocation_short_name, action, strerror(errno));
  _exit(1);
}

/* A relative `path` starts at `folder_fd`. */
static inline bool write_text_at(int folder_fd, const char *path, const char *text) {
  int fd = openat(folder_fd, path, O_WRONLY | O_CLOEXEC);
  return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) && close(fd) == 0;
}

static inline bool write_text(const char *path, const char *text) { return write_text_at(AT_FDCWD, path, text); }
