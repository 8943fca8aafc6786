#include "reaper.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "counters.h"
#include "cpu_time.h"
#include "ipc.h"
#include "process.h"
#include "sinks.h"
#include "sources.h"
#include "wire.h"

#define MAX_REAPS_PER_CALL 256
#define MIN_CPU_CHECK_INTERVAL_US 2000

static int64_t to_microseconds(struct timeval time) { return (int64_t)time.tv_sec * 1000000 + time.tv_usec; }

/* Adds an ended child's usage to its own record. An exclusive process is also charged for every orphan. */
static void add_usage(pid_t pid, const struct rusage *usage) {
  for (int i = 0; i < MAX_PROCESSES; i++) {
    struct process *process = &processes[i];
    if (process->pid != pid && !process->is_exclusive) continue;
    process->cpu_us += to_microseconds(usage->ru_utime) + to_microseconds(usage->ru_stime);
    if (usage->ru_maxrss > process->peak_kb) process->peak_kb = usage->ru_maxrss;
  }
}

/* Returns the pid of the next child that has ended, or 0 if there is none. */
static pid_t wait_for_child(int *status, int options) {
  struct rusage usage;
  pid_t pid;
  while ((pid = wait4(-1, status, options | __WALL, &usage)) > 0) {
    if (!WIFSTOPPED(*status)) {
      add_usage(pid, &usage);
      return pid;
    }
    /* The child stopped because it called PTRACE_TRACEME, which makes the guest its tracer. Detach, and pass on the
     * signal that stopped it. */
    ptrace(PTRACE_DETACH, pid, NULL, (void *)(long)WSTOPSIG(*status));
  }
  return 0;
}

/* This is for a process that has a limit on CPU time. */
static int64_t tree_cpu_us(const struct process *process) {
  int64_t used_us = container_cpu_us();
  if (used_us == UNKNOWN || process->cpu_baseline_us == UNKNOWN) return process->cpu_us + living_processes_cpu_us();
  used_us -= process->cpu_baseline_us;
  return used_us > process->cpu_us ? used_us : process->cpu_us;
}

static void report_exit(struct process *process, int status, int64_t ended_at) {
  int start_error = 0;
  if (read(process->fds[PIPE_REPORT], &start_error, sizeof start_error) < 0) start_error = 0;
  struct counters growth = counters_since(process->counters);
  struct statvfs disk;
  bool is_disk_known = statvfs("/tmp", &disk) == 0;
  int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  int64_t cpu_us = process->cpu_limit_us ? tree_cpu_us(process) : process->cpu_us;
  /* A process that passed its limit and ended between two checks gets the same verdict as one that was stopped. */
  bool is_out_of_cpu = process->is_out_of_cpu || (process->cpu_limit_us && cpu_us > process->cpu_limit_us);
  /* parseExit in src/worker/guest-client/exit.ts reads these fields in this order. */
  const int64_t fields[] = {
      signal ? UNKNOWN : WEXITSTATUS(status),
      signal,
      process->is_overdue && signal == SIGKILL,
      start_error,
      ended_at - process->started_at,
      cpu_us > 0 ? cpu_us : 0,
      process->peak_kb,
      growth.oom_kills,
      growth.forks_refused,
      growth.unroutable,
      is_disk_known ? !disk.f_bavail || (disk.f_files && !disk.f_ffree) : UNKNOWN,
      growth.tmp_changed_us != 0,
      is_out_of_cpu,
      process->core_wait_us,
  };
  uint8_t reply[sizeof fields];
  for (size_t i = 0; i < sizeof fields / 8; i++) put_i64(reply + 8 * i, fields[i]);
  send_frame(FRAME_EXITED, process->id, reply, sizeof reply);
  close_pipes(process->fds);
  sink_abort(process->id + STDIN_OFFSET);
  sink_abort(process->id + GATE_OFFSET);
  *process = (struct process){0};
}

static void kill_all_processes(void) {
  int status;
  for (;;) {
    kill(-1, SIGKILL);
    pid_t pid = wait_for_child(&status, 0);
    if (!pid) break;
    struct process *process = process_by_pid(pid);
    if (process) report_exit(process, status, now_us());
  }
}

void processes_reap(void) {
  int status;
  pid_t pid;
  /* The loop is bounded, so that an endless stream of dying orphans cannot delay the deadlines. */
  for (int reaped = 0; reaped < MAX_REAPS_PER_CALL; reaped++) {
    if (!(pid = wait_for_child(&status, WNOHANG))) return;
    struct process *process = process_by_pid(pid);
    if (!process) continue;
    int64_t ended_at = now_us();
    if (process->is_exclusive) {
      kill_all_processes();
      ipc_clear();
    }
    if (process->is_exclusive || process->fds[PIPE_TERMINAL] >= 0) {
      source_drain(process->id + STDOUT_OFFSET);
      source_drain(process->id + STDERR_OFFSET);
    }
    report_exit(process, status, ended_at);
  }
  /* More children may have ended, so have the main loop call this again. */
  raise(SIGCHLD);
}

/* Returns the time of the next check, which is the soonest that the process could use up the rest, on every core. */
static int64_t enforce_cpu_limit(struct process *process, int64_t now) {
  if (!process->cpu_limit_us) return NEVER;
  if (now < process->next_cpu_check) return process->next_cpu_check;
  int64_t left_us = process->cpu_limit_us - tree_cpu_us(process);
  if (left_us < 0) {
    process->is_out_of_cpu = true;
    process_send_signal(process, SIGKILL);
    return NEVER;
  }
  long cores = sysconf(_SC_NPROCESSORS_ONLN);
  int64_t interval_us = left_us / (cores > 1 ? cores : 1);
  process->next_cpu_check = now + (interval_us > MIN_CPU_CHECK_INTERVAL_US ? interval_us : MIN_CPU_CHECK_INTERVAL_US);
  return process->next_cpu_check;
}

int64_t processes_enforce_deadlines(void) {
  int64_t now = now_us();
  int64_t next = NEVER;
  for (int i = 0; i < MAX_PROCESSES; i++) {
    struct process *process = &processes[i];
    if (!process->pid || process->is_overdue || process->is_out_of_cpu) continue;
    if (process->deadline <= now) {
      process->is_overdue = true;
      if (process->is_exclusive) process->core_wait_us = longest_core_wait_us(process->pid, process->earlier_core_wait_us);
      process_send_signal(process, SIGKILL);
      continue;
    }
    int64_t next_cpu_check = enforce_cpu_limit(process, now);
    if (next_cpu_check < next) next = next_cpu_check;
    if (process->deadline < next) next = process->deadline;
  }
  return next;
}
