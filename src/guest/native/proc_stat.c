#include "proc_stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool read_proc_stat(pid_t pid, struct proc_stat *result) {
  char text[512];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  ssize_t count = read(fd, text, sizeof text - 1);
  close(fd);
  text[count > 0 ? count : 0] = 0;
  /* The command name is in parentheses and may hold any character, so parse from the last ")". */
  const char *after_name = strrchr(text, ')');
  if (!after_name) return false;
  long long ticks[4] = {0};
  int matched = sscanf(after_name, ") %c %d %*d %d %*s %*s %*s %*s %*s %*s %*s %lld %lld %lld %lld", &result->state,
                       &result->parent, &result->session, &ticks[0], &ticks[1], &ticks[2], &ticks[3]);
  result->cpu_ticks = ticks[0] + ticks[1] + ticks[2] + ticks[3];
  return matched >= 3;
}
