/* Measures the CPU time of an exclusive process together with all that it starts, and how long they waited for a core. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* Returns the CPU time that the container has used outside the guest, or UNKNOWN if it has no cgroup to read. Unlike
 * wait4's figures, this includes the children of a process that ignores SIGCHLD. */
int64_t container_cpu_us(void);
/* Returns the CPU time of the processes that are alive, with that of the children that they have waited for. */
int64_t living_processes_cpu_us(void);

/* Returns how long the process's main thread has been ready to run, and has not had a core. */
int64_t core_wait_us(pid_t pid);
/* Returns the longest such wait among all threads. `earlier_wait_us` is left out of that of the process `pid`. */
int64_t longest_core_wait_us(pid_t pid, int64_t earlier_wait_us);
