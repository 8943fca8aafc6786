#include "counters.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *read_lines(const char *path) {
  static char text[4096] = "\n";
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t count = fd < 0 ? 0 : read(fd, text + 1, sizeof text - 2);
  if (fd >= 0) close(fd);
  text[1 + (count > 0 ? count : 0)] = 0;
  return text;
}

static int64_t read_cgroup_counter(const char *v2_path, const char *v1_path, const char *key) {
  const char *line = strstr(read_lines(v2_path), key);
  if (!line) line = strstr(read_lines(v1_path), key);
  return line ? strtoll(line + strlen(key), NULL, 10) : UNKNOWN;
}

/* For each protocol, /proc/net/snmp has a line of names and then a line of values in the same order. */
static int64_t read_unroutable(void) {
  const char *names = strstr(read_lines("/proc/net/snmp"), "\nIp:");
  const char *value = names ? strstr(names + 1, "\nIp:") : NULL;
  const char *name = value ? strstr(names, " OutNoRoutes ") : NULL;
  /* The first value, Forwarding, is 1 or 2 on a kernel that maintains the table. gVisor reports only zeros, whatever
   * happens, so a 0 there means that the count is unknown. */
  if (!name || strncmp(value, "\nIp: 0 ", 7) == 0) return UNKNOWN;
  for (const char *at = names; at <= name && value; at++) {
    if (*at == ' ') value = strchr(value + 1, ' ');
  }
  return value ? strtoll(value, NULL, 10) : UNKNOWN;
}

struct counters counters_read(void) {
  struct counters now;
  now.oom_kills =
      read_cgroup_counter("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control", "\noom_kill ");
  now.forks_refused = read_cgroup_counter("/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events", "\nmax ");
  now.unroutable = read_unroutable();
  struct stat tmp;
  now.tmp_changed_us =
      stat("/tmp", &tmp) < 0 ? UNKNOWN : (int64_t)tmp.st_ctim.tv_sec * 1000000 + tmp.st_ctim.tv_nsec / 1000;
  return now;
}

static int64_t difference(int64_t before, int64_t after) {
  return before == UNKNOWN || after == UNKNOWN ? UNKNOWN : after - before;
}

struct counters counters_since(struct counters before) {
  struct counters now = counters_read();
  return (struct counters){
      .oom_kills = difference(before.oom_kills, now.oom_kills),
      .forks_refused = difference(before.forks_refused, now.forks_refused),
      .unroutable = difference(before.unroutable, now.unroutable),
      .tmp_changed_us = difference(before.tmp_changed_us, now.tmp_changed_us),
  };
}
