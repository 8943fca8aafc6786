/* Reads a process's line in /proc/PID/stat. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

struct proc_stat {
  char state;
  pid_t parent;
  pid_t session;
};

/* Returns false if there is no such process. */
bool read_proc_stat(pid_t pid, struct proc_stat *result);
