#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "clock.h"
#include "counters.h"
#include "ipc.h"
#include "sinks.h"
#include "sources.h"
#include "terminal.h"

#define MAX_PROCESSES 96

enum { IN, OUT, ERR, GATE, READY, REPORT, TERMINAL, PIPE_COUNT };

struct process {
  uint32_t id;
  pid_t pid; /* 0 in an unused slot */
  bool exclusive, overdue;
  /* Our ends of its pipes. One that a stream has taken over is -1. */
  int fds[PIPE_COUNT];
  int64_t started, deadline, cpu_us, peak_kb;
  struct counters counters;
};

struct bounds {
  uint32_t timeout_ms, head, tail;
};

static struct process processes[MAX_PROCESSES];

static struct process *find_by_pid(pid_t pid) {
  for (int i = 0; i < MAX_PROCESSES; i++)
    if (processes[i].pid == pid) return &processes[i];
  return NULL;
}

static struct process *find_by_id(uint32_t id) {
  for (int i = 0; i < MAX_PROCESSES; i++)
    if (processes[i].pid && processes[i].id == id) return &processes[i];
  return NULL;
}

/* Only our ends are non-blocking: programs expect blocking streams. */
static int open_pipes(int ours[PIPE_COUNT], int theirs[PIPE_COUNT], uint32_t flags) {
  for (int i = 0; i < PIPE_COUNT; i++) ours[i] = theirs[i] = -1;
  for (int i = flags & SPAWN_TERMINAL ? ERR : IN; i < TERMINAL; i++) {
    int ends[2];
    bool we_write = i == IN || i == GATE;
    if (!(flags & SPAWN_HELD) && (i == GATE || i == READY)) continue;
    if (pipe2(ends, O_CLOEXEC) < 0) return errno;
    ours[i] = ends[we_write];
    theirs[i] = ends[!we_write];
    fcntl(ours[i], F_SETFL, O_NONBLOCK);
  }
  if (!(flags & SPAWN_TERMINAL)) return 0;
  int error = terminal_open(&ours[TERMINAL], &theirs[TERMINAL]);
  for (int i = IN; i <= OUT && !error; i++)
    if ((ours[i] = fcntl(ours[TERMINAL], F_DUPFD_CLOEXEC, 0)) < 0) error = errno;
  return error;
}

static void close_pipes(const int fds[PIPE_COUNT]) {
  for (int i = 0; i < PIPE_COUNT; i++)
    if (fds[i] >= 0) close(fds[i]);
}

static int hand_over(struct process *process, int pipe) {
  int fd = process->fds[pipe];
  process->fds[pipe] = -1;
  return fd;
}

static struct bounds take_bounds(struct payload *request) {
  struct bounds bounds;
  bounds.timeout_ms = take_u32(request);
  bounds.head = take_u32(request);
  bounds.tail = take_u32(request);
  return bounds;
}

static bool streams_have_room(void) { return sinks_have_room(2) && sources_have_room(2); }

static void begin(struct process *process, struct bounds bounds) {
  uint32_t id = process->id;
  if (bounds.timeout_ms) process->deadline = process->started + (int64_t)bounds.timeout_ms * 1000;
  sink_open(id + STDIN_OFFSET, hand_over(process, IN), SINK_PLAIN);
  source_open_pipe(id + STDOUT_OFFSET, hand_over(process, OUT), bounds.head, bounds.tail);
  source_open_pipe(id + STDERR_OFFSET, hand_over(process, ERR), bounds.head, bounds.tail);
  send_u32(FRAME_STARTED, id, (uint32_t)process->pid);
}

static void resize(const struct process *process, struct payload *request) {
  uint32_t columns = take_u32(request);
  terminal_resize(process->fds[TERMINAL], columns, take_u32(request));
}

void process_resize(uint32_t id, struct payload *request) {
  const struct process *process = find_by_id(id);
  if (process) resize(process, request);
}

static int start(uint32_t id, uint32_t flags, struct bounds bounds, struct launch launch, struct payload *size) {
  struct process *slot = find_by_pid(0);
  if (!launch.argv[0]) return EINVAL;
  if (!slot || !streams_have_room()) return EMFILE;
  bool held = flags & SPAWN_HELD;
  struct process process = {.id = id, .exclusive = flags & SPAWN_EXCLUSIVE, .deadline = NEVER};
  int theirs[PIPE_COUNT];
  int error = open_pipes(process.fds, theirs, flags);
  int fds[] = {theirs[IN], theirs[OUT], theirs[flags & SPAWN_MERGE_OUTPUT ? OUT : ERR], theirs[GATE], theirs[READY]};
  launch.terminal = flags & SPAWN_TERMINAL;
  if (launch.terminal) {
    fds[IN] = fds[OUT] = fds[ERR] = theirs[TERMINAL];
    resize(&process, size);
  }
  launch.fds = fds;
  launch.fd_count = held ? 5 : 3;
  launch.report_fd = theirs[REPORT];

  process.counters = counters_read();
  process.started = now_us();
  if (!error && (process.pid = fork_quietly()) < 0) error = errno;
  if (!error && process.pid == 0) become_program(&launch);
  close_pipes(theirs);
  if (error) {
    close_pipes(process.fds);
    return error;
  }
  *slot = process;
  if (held) source_open_pipe(id + READY_OFFSET, hand_over(slot, READY), bounds.head, 0);
  else begin(slot, bounds);
  return 0;
}

void process_spawn(uint32_t id, struct payload *request) {
  uint32_t flags = take_u32(request);
  struct bounds bounds = take_bounds(request);
  struct launch launch = {.cwd = take_text(request)};
  launch.argv = take_list(request);
  launch.env = take_list(request);
  int error = start(id, flags, bounds, launch, request);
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
  struct process *process = find_by_id(take_u32(request));
  struct bounds bounds = take_bounds(request);
  int error = !process || process->fds[GATE] < 0 ? ESRCH : streams_have_room() ? 0 : EMFILE;
  send_result(error ? id : process->id, error);
  if (error) return;
  process->id = id;
  /* What it spent on getting ready is not the program's. */
  process->cpu_us = -cpu_used_us(process->pid);
  process->started = now_us();
  sink_open(id + GATE_OFFSET, hand_over(process, GATE), SINK_PLAIN);
  begin(process, bounds);
}

static void deliver(const struct process *process, int signal) {
  /* Just after the fork it has no group of its own yet. */
  if (kill(process->exclusive ? -1 : -process->pid, signal) < 0) kill(process->pid, signal);
}

void process_signal(uint32_t id, int signal) {
  const struct process *process = find_by_id(id);
  if (process) deliver(process, signal);
}

static int64_t microseconds(struct timeval time) { return (int64_t)time.tv_sec * 1000000 + time.tv_usec; }

/* An exclusive process answers for every orphan. */
static void charge(pid_t pid, const struct rusage *usage) {
  for (int i = 0; i < MAX_PROCESSES; i++) {
    struct process *process = &processes[i];
    if (process->pid != pid && !process->exclusive) continue;
    process->cpu_us += microseconds(usage->ru_utime) + microseconds(usage->ru_stime);
    if (usage->ru_maxrss > process->peak_kb) process->peak_kb = usage->ru_maxrss;
  }
}

/* The next child that has ended, or 0. */
static pid_t collect(int *status, int options) {
  struct rusage usage;
  pid_t pid;
  while ((pid = wait4(-1, status, options | __WALL, &usage)) > 0) {
    if (!WIFSTOPPED(*status)) {
      charge(pid, &usage);
      return pid;
    }
    /* It asked us to trace it. Decline, and pass on the signal that stopped it. */
    ptrace(PTRACE_DETACH, pid, NULL, (void *)(long)WSTOPSIG(*status));
  }
  return 0;
}

static void report_exit(struct process *process, int status, int64_t ended) {
  int start_error = 0;
  if (read(process->fds[REPORT], &start_error, sizeof start_error) < 0) start_error = 0;
  struct counters counted = counters_since(process->counters);
  struct statvfs disk;
  bool disk_known = statvfs("/tmp", &disk) == 0;
  int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const int64_t fields[] = {
      signal ? UNKNOWN : WEXITSTATUS(status),
      signal,
      process->overdue && signal == SIGKILL,
      start_error,
      ended - process->started,
      process->cpu_us > 0 ? process->cpu_us : 0,
      process->peak_kb,
      counted.oom_kills,
      counted.forks_refused,
      counted.unroutable,
      disk_known ? !disk.f_bavail || (disk.f_files && !disk.f_ffree) : UNKNOWN,
      counted.tmp_changed != 0,
  };
  uint8_t reply[sizeof fields];
  for (size_t i = 0; i < sizeof fields / 8; i++) put_i64(reply + 8 * i, fields[i]);
  send_frame(FRAME_EXITED, process->id, reply, sizeof reply);
  close_pipes(process->fds);
  sink_abandon(process->id + STDIN_OFFSET);
  sink_abandon(process->id + GATE_OFFSET);
  *process = (struct process){0};
}

static void end_everything_else(void) {
  int status;
  pid_t pid;
  while (kill(-1, SIGKILL), (pid = collect(&status, 0))) {
    struct process *process = find_by_pid(pid);
    if (process) report_exit(process, status, now_us());
  }
}

void processes_reap(void) {
  int status;
  pid_t pid;
  /* Bounded, so that a stream of dying orphans can't keep us from the deadlines. */
  for (int turn = 0; turn < 256; turn++) {
    if (!(pid = collect(&status, WNOHANG))) return;
    struct process *process = find_by_pid(pid);
    if (!process) continue;
    int64_t ended = now_us();
    if (process->exclusive) {
      end_everything_else();
      ipc_clear();
    }
    if (process->exclusive || process->fds[TERMINAL] >= 0) {
      source_drain(process->id + STDOUT_OFFSET);
      source_drain(process->id + STDERR_OFFSET);
    }
    report_exit(process, status, ended);
  }
  raise(SIGCHLD);
}

int64_t processes_enforce_deadlines(void) {
  int64_t now = now_us(), next = NEVER;
  for (int i = 0; i < MAX_PROCESSES; i++) {
    struct process *process = &processes[i];
    if (!process->pid || process->overdue) continue;
    if (process->deadline <= now) {
      process->overdue = true;
      deliver(process, SIGKILL);
    } else if (process->deadline < next) {
      next = process->deadline;
    }
  }
  return next;
}
