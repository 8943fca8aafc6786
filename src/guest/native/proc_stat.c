#include "proc_stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool read_proc_stat(pid_t pid, struct proc_stat *result) {
  char text[256];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  ssize_t count = read(fd, text, sizeof text - 1);
  close(fd);
  text[count > 0 ? count : 0] = 0;
  /* The command name is in parentheses and may hold any character, so parse from the last ")". */
  const char *after_name = strrchr(text, ')');
  return after_name && sscanf(after_name, ") %c %d %*d %d", &result->state, &result->parent, &result->session) == 3;
}
