#include "cpu_time.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "counters.h"
#include "proc_stat.h"

#define PATH_BYTES 64

int64_t container_cpu_us(void) {
  /* Reading the guest's own clock also brings the cgroup's count of it up to date, so that comes first. */
  struct timespec own;
  if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own) < 0) return UNKNOWN;
  int64_t own_us = (int64_t)own.tv_sec * 1000000 + own.tv_nsec / 1000;

  static const char V2_KEY[] = "\nusage_usec ";
  const char *line = strstr(read_lines("/sys/fs/cgroup/cpu.stat"), V2_KEY);
  int64_t total_us = line ? strtoll(line + strlen(V2_KEY), NULL, 10)
                          : strtoll(read_lines("/sys/fs/cgroup/cpuacct/cpuacct.usage"), NULL, 10) / 1000;
  if (total_us <= 0) return UNKNOWN;
  return total_us > own_us ? total_us - own_us : 0;
}

/* Returns the next pid or thread id in a folder of /proc, other than the guest's, or 0 at the end. */
static pid_t next_id(DIR *folder) {
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    pid_t id = atoi(entry->d_name);
    if (id > 1) return id;
  }
  return 0;
}

int64_t living_processes_cpu_us(void) {
  int64_t ticks = 0;
  DIR *processes = opendir("/proc");
  for (pid_t pid; (pid = next_id(processes));) {
    struct proc_stat process;
    if (read_proc_stat(pid, &process)) ticks += process.cpu_ticks;
  }
  if (processes) closedir(processes);
  return ticks * 1000000 / sysconf(_SC_CLK_TCK);
}

static int64_t thread_wait_us(pid_t pid, pid_t thread) {
  char path[PATH_BYTES];
  snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", pid, thread);
  long long wait_ns = 0;
  return sscanf(read_lines(path), "%*s %lld", &wait_ns) == 1 ? wait_ns / 1000 : 0;
}

int64_t core_wait_us(pid_t pid) { return thread_wait_us(pid, pid); }

int64_t longest_core_wait_us(pid_t pid, int64_t earlier_wait_us) {
  int64_t longest_us = 0;
  DIR *processes = opendir("/proc");
  for (pid_t each; (each = next_id(processes));) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task", each);
    DIR *threads = opendir(path);
    for (pid_t thread; (thread = next_id(threads));) {
      int64_t wait_us = thread_wait_us(each, thread) - (thread == pid ? earlier_wait_us : 0);
      if (wait_us > longest_us) longest_us = wait_us;
    }
    if (threads) closedir(threads);
  }
  if (processes) closedir(processes);
  return longest_us;
}
