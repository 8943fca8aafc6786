/* The kernel's counters for this container, which help to explain why a program failed. A counter that cannot be read
 * is UNKNOWN. */
#pragma once
#include <stdint.h>

#define UNKNOWN (-1)

struct counters {
  int64_t oom_kills;
  /* This counts the forks that the pids limit refused. */
  int64_t forks_refused;
  /* This counts the attempts to reach an IPv4 address outside loopback. */
  int64_t unroutable;
  /* This is the last time at which an entry was made or removed directly in /tmp. */
  int64_t tmp_changed_us;
};

/* Returns the file's text with a newline in front, so that a search for "\nkey" also matches the first line. A file
 * that cannot be read counts as empty. The next call overwrites the result. */
char *read_lines(const char *path);

struct counters counters_read(void);
/* Returns how much each counter has grown since `before` was read. */
struct counters counters_since(struct counters before);
