/* The table of the processes that the worker has started. launcher.c fills it, and reaper.c empties it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "counters.h"

#define MAX_PROCESSES 96

enum {
  PIPE_STDIN,
  PIPE_STDOUT,
  PIPE_STDERR,
  /* A waiting process blocks on the gate, after it has written to the ready pipe. See SPAWN_WAITING in protocol.h. */
  PIPE_GATE,
  PIPE_READY,
  /* The child writes its errno here if the program cannot be started. */
  PIPE_REPORT,
  /* This one is a pseudo-terminal, whose master is the guest's end. */
  PIPE_TERMINAL,
  PIPE_COUNT,
};

struct process {
  uint32_t id;
  pid_t pid; /* The pid is 0 in an unused slot. */
  bool is_exclusive;
  bool is_overdue;
  bool is_out_of_cpu;
  /* These are the guest's ends of the pipes. An end is -1 if it is unused, or if a sink or a source now owns it. */
  int fds[PIPE_COUNT];
  int64_t started_at;
  int64_t deadline;
  /* This has the CPU time of the children that the guest has reaped. */
  int64_t cpu_us;
  /* These three are 0 unless it has a limit on CPU time. The baseline is container_cpu_us() at its start. */
  int64_t cpu_limit_us;
  int64_t cpu_baseline_us;
  int64_t next_cpu_check;
  /* The first is what a waiting process had waited for a core before its run. The second is set at its deadline. */
  int64_t earlier_core_wait_us;
  int64_t core_wait_us;
  int64_t peak_kb;
  struct counters counters;
};

extern struct process processes[MAX_PROCESSES];

/* These two return NULL if there is no such process. */
struct process *process_by_pid(pid_t pid);
struct process *process_by_id(uint32_t id);
void process_send_signal(const struct process *process, int signal);
/* Does nothing if the process has already ended. */
void process_signal(uint32_t id, int signal);
void close_pipes(const int fds[PIPE_COUNT]);
