/* The Python extension `_fumehood_fork`, which turns the interpreter that imports it into a fork server: see fork.h.
 *
 * It uses only the stable ABI, and is linked against no C library, so one build serves the Python of any image. The
 * server's loop runs no Python code, so every fork begins with the same heap, and none has a trace of an earlier one. */
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "../child.h"
#include "../confine/require.h"
#include "../descriptors.h"
#include "../fork.h"
#include "join.h"
#include "resident_pages.h"

/* These declarations are the stable ABI's PyMethodDef and PyModuleDef, which saves the build from needing Python. */
struct python_method {
  const char *name;
  void *(*call)(void *module, void *arguments);
  int flags;
  const char *doc;
};

struct python_module {
  ssize_t reference_count;
  void *type;
  void *init;
  ssize_t index;
  void *copy;
  const char *name;
  const char *doc;
  ssize_t state_size;
  struct python_method *methods;
  void *slots;
  void *traverse;
  void *clear;
  void *free;
};

#define METH_NOARGS 4
#define PYTHON_ABI_VERSION 3

void *PyModule_Create2(struct python_module *definition, int abi_version);
void *Py_BuildValue(const char *format, ...);
void PyOS_BeforeFork(void);
void PyOS_AfterFork_Child(void);
/* Only glibc has this. */
__attribute__((weak)) int malloc_trim(size_t pad);

/* An open file would be shared by all forks, and output would be missing from theirs. */
static void require_clean_start(void) {
  errno = EBUSY;
  for (long fd = FORK_REQUESTS_FD + 1, end = sysconf(_SC_OPEN_MAX); fd < end; fd++) {
    require(fcntl((int)fd, F_GETFD) < 0, "serve forks, because a library keeps a file open");
  }
  int printed_bytes;
  bool is_silent = ioctl(STDERR_FILENO, FIONREAD, &printed_bytes) == 0 && printed_bytes == 0;
  errno = EBUSY;
  require(is_silent, "serve forks, because Python printed something as it started");
}

/* Returns only in a fork, with its channel to the guest. */
static int serve_requests(void) {
  struct passed_fds request;
  while (receive_fds(FORK_REQUESTS_FD, &request)) {
    if (fork_into_container(&request)) return request.fds[REQUEST_CHANNEL];
    close_passed_fds(&request);
  }
  _exit(0);
}

/* Leaves the fork as exec_program of child.c leaves a new process. */
static void await_adoption(int channel) {
  struct passed_fds pipes;
  if (!receive_fds(channel, &pipes)) _exit(1);
  /* The pipes have higher numbers than any that they are given here, because the request's descriptors are still open. */
  for (int fd = 0; fd < pipes.count; fd++) {
    if (dup2(pipes.fds[fd], fd) < 0) _exit(1);
  }
  close_from(pipes.count);
  prctl(PR_SET_DUMPABLE, 1);
  raise_oom_score();
  if (setsid() < 0) _exit(1);
}

static void *serve(void *module, void *arguments) {
  (void)module;
  (void)arguments;
  require_clean_start();
  PyOS_BeforeFork();
  /* Memory that start-up has freed would otherwise be copied for every fork. */
  if (malloc_trim) malloc_trim(0);
  resident_pages_note();
  /* A joiner runs in this memory while it is in a container, so no process there may open it. */
  prctl(PR_SET_DUMPABLE, 0);
  int channel = serve_requests();
  resident_pages_take();
  await_adoption(channel);
  PyOS_AfterFork_Child();
  return Py_BuildValue("");
}

static struct python_method methods[] = {
    {"serve", serve, METH_NOARGS, "Serves forks. Returns in each fork, once its container's guest has adopted it."},
    {0},
};

static struct python_module definition = {.reference_count = 1, .name = "_fumehood_fork", .methods = methods};

__attribute__((visibility("default"))) void *PyInit__fumehood_fork(void) {
  return PyModule_Create2(&definition, PYTHON_ABI_VERSION);
}
