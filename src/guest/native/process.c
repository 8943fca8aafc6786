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
#include "sinks.h"
#include "sources.h"

#define MAX_PROCESSES 64

struct process {
  uint32_t id;
  pid_t pid; /* 0 in an unused slot */
  bool exclusive, overdue;
  int report_fd;
  int64_t started, deadline, cpu_us, peak_kb;
  struct counters counters;
};

static struct process processes[MAX_PROCESSES];

static struct process *find_by_pid(pid_t pid) {
  for (int i = 0; i < MAX_PROCESSES; i++)
    if (processes[i].pid == pid) return &processes[i];
  return NULL;
}

enum { IN, OUT, ERR, REPORT, PIPE_COUNT };

/* Only our ends are non-blocking: programs expect blocking streams. */
static int open_pipes(int ours[PIPE_COUNT], int theirs[PIPE_COUNT]) {
  for (int i = 0; i < PIPE_COUNT; i++) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return errno;
    ours[i] = ends[i == IN];
    theirs[i] = ends[i != IN];
    fcntl(ours[i], F_SETFL, O_NONBLOCK);
  }
  return 0;
}

static void close_pipes(const int fds[PIPE_COUNT]) {
  for (int i = 0; i < PIPE_COUNT; i++)
    if (fds[i] >= 0) close(fds[i]);
}

struct spawn {
  uint32_t flags, timeout_ms, head, tail;
  struct launch launch;
};

static int start(uint32_t id, struct spawn *spawn) {
  struct process *slot = find_by_pid(0);
  if (!spawn->launch.argv[0]) return EINVAL;
  if (!slot || !sinks_have_room() || !sources_have_room(2)) return EMFILE;
  int ours[PIPE_COUNT] = {-1, -1, -1, -1}, theirs[PIPE_COUNT] = {-1, -1, -1, -1};
  int error = open_pipes(ours, theirs);
  spawn->launch.stdio[IN] = theirs[IN];
  spawn->launch.stdio[OUT] = theirs[OUT];
  spawn->launch.stdio[ERR] = theirs[spawn->flags & SPAWN_MERGE_OUTPUT ? OUT : ERR];
  spawn->launch.report_fd = theirs[REPORT];

  struct process process = {.id = id, .report_fd = ours[REPORT], .counters = counters_read()};
  process.exclusive = spawn->flags & SPAWN_EXCLUSIVE;
  process.started = now_us();
  process.deadline = spawn->timeout_ms ? process.started + (int64_t)spawn->timeout_ms * 1000 : NEVER;
  if (!error && (process.pid = fork()) < 0) error = errno;
  if (!error && process.pid == 0) become_program(&spawn->launch);
  close_pipes(theirs);
  if (error) {
    close_pipes(ours);
    return error;
  }
  *slot = process;
  sink_open(id + STDIN_OFFSET, ours[IN], false);
  source_open_pipe(id + STDOUT_OFFSET, ours[OUT], spawn->head, spawn->tail);
  source_open_pipe(id + STDERR_OFFSET, ours[ERR], spawn->head, spawn->tail);
  send_u32(FRAME_STARTED, id, (uint32_t)process.pid);
  return 0;
}

void process_spawn(uint32_t id, struct payload *request) {
  struct spawn spawn;
  spawn.flags = take_u32(request);
  spawn.timeout_ms = take_u32(request);
  spawn.head = take_u32(request);
  spawn.tail = take_u32(request);
  spawn.launch.cwd = take_text(request);
  spawn.launch.argv = take_list(request);
  spawn.launch.env = take_list(request);
  int error = start(id, &spawn);
  if (error) send_result(id, error);
  free(spawn.launch.argv);
  free(spawn.launch.env);
}

static void deliver(const struct process *process, int signal) {
  /* Just after the fork it has no group of its own yet. */
  if (kill(process->exclusive ? -1 : -process->pid, signal) < 0) kill(process->pid, signal);
}

void process_signal(uint32_t id, int signal) {
  for (int i = 0; i < MAX_PROCESSES; i++)
    if (processes[i].pid && processes[i].id == id) deliver(&processes[i], signal);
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
  if (read(process->report_fd, &start_error, sizeof start_error) < 0) start_error = 0;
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
      process->cpu_us,
      process->peak_kb,
      counted.oom_kills,
      counted.forks_refused,
      counted.unroutable,
      disk_known ? !disk.f_bavail || (disk.f_files && !disk.f_ffree) : UNKNOWN,
  };
  uint8_t reply[sizeof fields];
  for (size_t i = 0; i < sizeof fields / 8; i++) put_i64(reply + 8 * i, fields[i]);
  send_frame(FRAME_EXITED, process->id, reply, sizeof reply);
  close(process->report_fd);
  sink_abandon(process->id + STDIN_OFFSET);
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
