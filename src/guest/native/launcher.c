#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "child.h"
#include "clock.h"
#include "counters.h"
#include "cpu_time.h"
#include "fork.h"
#include "process.h"
#include "sinks.h"
#include "sources.h"
#include "terminal.h"

struct limits {
  /* A timeout of 0 means that there is none. */
  uint32_t timeout_ms;
  uint32_t head_bytes;
  uint32_t tail_bytes;
  /* Only an exclusive process that does not wait can have this limit. 0 means that there is none. */
  uint32_t cpu_ms;
};

/* Returns 0 or an errno. Only the guest's ends are non-blocking, because programs expect blocking streams. */
static int open_pipes(int guest_ends[PIPE_COUNT], int child_ends[PIPE_COUNT], uint32_t flags) {
  for (int i = 0; i < PIPE_COUNT; i++) guest_ends[i] = child_ends[i] = -1;
  for (int i = flags & SPAWN_TERMINAL ? PIPE_STDERR : PIPE_STDIN; i < PIPE_TERMINAL; i++) {
    int ends[2];
    bool is_input = i == PIPE_STDIN || i == PIPE_GATE;
    if (!(flags & SPAWN_WAITING) && (i == PIPE_GATE || i == PIPE_READY)) continue;
    if (pipe2(ends, O_CLOEXEC) < 0) return errno;
    int read_end = ends[0];
    int write_end = ends[1];
    guest_ends[i] = is_input ? write_end : read_end;
    child_ends[i] = is_input ? read_end : write_end;
    fcntl(guest_ends[i], F_SETFL, O_NONBLOCK);
  }
  if (!(flags & SPAWN_TERMINAL)) return 0;
  int error = terminal_open(&guest_ends[PIPE_TERMINAL], &child_ends[PIPE_TERMINAL]);
  for (int i = PIPE_STDIN; i <= PIPE_STDOUT && !error; i++) {
    if ((guest_ends[i] = fcntl(guest_ends[PIPE_TERMINAL], F_DUPFD_CLOEXEC, 0)) < 0) error = errno;
  }
  return error;
}

/* Returns one of the process's descriptors, which the caller must close from now on. */
static int release_fd(struct process *process, int pipe) {
  int fd = process->fds[pipe];
  process->fds[pipe] = -1;
  return fd;
}

static struct limits take_limits(struct payload *request) {
  struct limits limits = {0};
  limits.timeout_ms = take_u32(request);
  limits.head_bytes = take_u32(request);
  limits.tail_bytes = take_u32(request);
  return limits;
}

static bool streams_have_room(void) { return sinks_have_room(2) && sources_have_room(2); }

/* Sets the deadline, opens the standard streams and tells the worker that the process has started. */
static void begin_run(struct process *process, struct limits limits) {
  uint32_t id = process->id;
  if (limits.timeout_ms) process->deadline = process->started_at + (int64_t)limits.timeout_ms * 1000;
  sink_open(id + STDIN_OFFSET, release_fd(process, PIPE_STDIN), SINK_PLAIN);
  source_open_pipe(id + STDOUT_OFFSET, release_fd(process, PIPE_STDOUT), limits.head_bytes, limits.tail_bytes);
  source_open_pipe(id + STDERR_OFFSET, release_fd(process, PIPE_STDERR), limits.head_bytes, limits.tail_bytes);
  send_u32(FRAME_STARTED, id, (uint32_t)process->pid);
}

static void resize_terminal(const struct process *process, struct payload *request) {
  uint32_t columns = take_u32(request);
  terminal_resize(process->fds[PIPE_TERMINAL], columns, take_u32(request));
}

void process_resize(uint32_t id, struct payload *request) {
  const struct process *process = process_by_id(id);
  if (process) resize_terminal(process, request);
}

static int start_process(uint32_t id, uint32_t flags, struct limits limits, struct launch launch,
                         struct payload *terminal_size) {
  struct process *slot = process_by_pid(0); /* A free slot has no pid. */
  bool is_forked = flags & SPAWN_FORKED;
  if (!launch.argv[0] && !is_forked) return EINVAL;
  if (!slot || !streams_have_room()) return EMFILE;
  bool is_waiting = flags & SPAWN_WAITING;
  struct process process = {.id = id, .is_exclusive = flags & SPAWN_EXCLUSIVE, .deadline = NEVER};
  int child_ends[PIPE_COUNT];
  int error = open_pipes(process.fds, child_ends, flags);
  int fds[] = {
      child_ends[PIPE_STDIN],
      child_ends[PIPE_STDOUT],
      child_ends[flags & SPAWN_MERGE_OUTPUT ? PIPE_STDOUT : PIPE_STDERR],
      child_ends[PIPE_GATE],
      child_ends[PIPE_READY],
  };
  launch.has_terminal = flags & SPAWN_TERMINAL;
  if (launch.has_terminal) {
    fds[PIPE_STDIN] = fds[PIPE_STDOUT] = fds[PIPE_STDERR] = child_ends[PIPE_TERMINAL];
    resize_terminal(&process, terminal_size);
  }
  launch.fds = fds;
  launch.fd_count = is_waiting ? 5 : 3;
  launch.report_fd = child_ends[PIPE_REPORT];

  process.counters = counters_read();
  process.cpu_limit_us = (int64_t)limits.cpu_ms * 1000;
  if (limits.cpu_ms) process.cpu_baseline_us = container_cpu_us();
  process.started_at = now_us();
  if (!error) {
    process.pid = is_forked ? fork_adopt(fds, launch.fd_count) : fork_with_signals_blocked();
    if (process.pid < 0) error = errno;
  }
  if (!error && process.pid == 0) exec_program(&launch);
  close_pipes(child_ends);
  if (error) {
    close_pipes(process.fds);
    return error;
  }
  *slot = process;
  if (is_waiting) source_open_pipe(id + READY_OFFSET, release_fd(slot, PIPE_READY), limits.head_bytes, 0);
  else begin_run(slot, limits);
  return 0;
}

void process_spawn(uint32_t id, struct payload *request) {
  uint32_t flags = take_u32(request);
  struct limits limits = take_limits(request);
  limits.cpu_ms = take_u32(request);
  struct launch launch = {.stack_mb = take_u32(request)};
  launch.cwd = take_text(request);
  launch.argv = take_list(request);
  launch.env = take_list(request);
  int error = start_process(id, flags, limits, launch, request);
  if (error) send_result(id, error);
  free(launch.argv);
  free(launch.env);
}

static int64_t cpu_used_us(pid_t pid) {
  clockid_t clock;
  struct timespec used;
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0) return 0;
  return (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

void process_resume(uint32_t id, struct payload *request) {
  struct process *process = process_by_id(take_u32(request));
  struct limits limits = take_limits(request);
  int error = 0;
  if (!process || process->fds[PIPE_GATE] < 0) error = ESRCH;
  else if (!streams_have_room()) error = EMFILE;
  send_result(error ? id : process->id, error);
  if (error) return;
  process->id = id;
  /* The CPU time that the waiting process spent on getting ready does not count against the program. */
  process->cpu_us = -cpu_used_us(process->pid);
  process->earlier_core_wait_us = core_wait_us(process->pid);
  process->started_at = now_us();
  sink_open(id + GATE_OFFSET, release_fd(process, PIPE_GATE), SINK_PLAIN);
  begin_run(process, limits);
}
