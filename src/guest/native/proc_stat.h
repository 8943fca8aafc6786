/* Reads a process's line in /proc/PID/stat. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_stat {
  char state;
  pid_t parent;
  pid_t session;
  /* This is its CPU time in clock ticks, with that of the children that it has waited for. */
  int64_t cpu_ticks;
};

/* Returns false if there is no such process. */
bool read_proc_stat(pid_t pid, struct proc_stat *result);
