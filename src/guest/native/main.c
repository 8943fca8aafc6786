/* The guest: PID 1 of every container.
 *
 * It holds no privilege that the program lacks. It is safe from the program because PID 1 ignores
 * signals from inside its namespace, because it is not dumpable, and because of seccomp.c.
 * It is mechanism only: the worker decides what to run, and for how long. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "family.h"
#include "files.h"
#include "process.h"
#include "seccomp.h"
#include "sinks.h"
#include "sources.h"
#include "tunnel.h"
#include "watch.h"
#include "wire.h"

static void handle(uint8_t type, uint32_t id, struct payload *request) {
  switch (type) {
    case FRAME_DATA: sink_accept(id, request->at, request->left); break;
    case FRAME_END: sink_end(id); break;
    case FRAME_CREDIT: source_grant(id, take_u32(request)); break;
    case FRAME_SPAWN: process_spawn(id, request); break;
    case FRAME_RESUME: process_resume(id, request); break;
    case FRAME_SIGNAL: process_signal(id, (int)take_u32(request)); break;
    case FRAME_WRITE: file_write(id, request); break;
    case FRAME_READ: file_read(id, request); break;
    case FRAME_LIST: file_list(id, request); break;
    case FRAME_REMOVE: file_remove(id, request); break;
    case FRAME_MKDIR: file_make_folder(id, request); break;
    case FRAME_CLOSE: sink_abandon(id), source_abandon(id); break;
    case FRAME_RESIZE: process_resize(id, request); break;
    case FRAME_SIGNAL_FAMILY: family_signal(request); break;
    case FRAME_STAT: file_stat(id, request); break;
    case FRAME_RENAME: file_rename(id, request); break;
    case FRAME_READ_LINK: file_read_link(id, request); break;
    case FRAME_MAKE_LINK: file_make_link(id, request); break;
    case FRAME_SPACE: file_space(id, request); break;
    case FRAME_WATCH: watch_open(id); break;
    case FRAME_WATCH_ADD: watch_add(id, request); break;
    case FRAME_TUNNEL: tunnel_open(id, request); break;
    case FRAME_LISTEN: tunnel_listen(id); break;
    case FRAME_ACCEPT: tunnel_accept(id); break;
    default: fatal("unknown frame type");
  }
}

static void read_requests(void) {
  static uint8_t inbox[HEADER_BYTES + MAX_REQUEST_BYTES];
  static size_t filled;
  ssize_t count = read(STDIN_FILENO, inbox + filled, sizeof inbox - filled);
  /* The worker is gone. The kernel ends every process of the container with us. */
  if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) _exit(0);
  if (count > 0) filled += (size_t)count;

  size_t used = 0;
  while (filled - used >= HEADER_BYTES) {
    uint8_t *frame = inbox + used;
    size_t length = take_u32(&(struct payload){frame, 4});
    if (length > MAX_REQUEST_BYTES) fatal("a frame is too long");
    if (filled - used < HEADER_BYTES + length) break;
    handle(frame[4], take_u32(&(struct payload){frame + 5, 4}), &(struct payload){frame + HEADER_BYTES, length});
    used += HEADER_BYTES + length;
  }
  filled -= used;
  memmove(inbox, inbox + used, filled);
}

static int watch_children(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (fd < 0) fatal("signalfd failed");
  return fd;
}

static int milliseconds_until(int64_t time) {
  int64_t left = (time - now_us()) / 1000 + 1;
  return time <= now_us() ? 0 : left > 60000 ? 60000 : (int)left;
}

enum { REQUESTS, CHILDREN, LISTENER, SINKS, SOURCES = SINKS + MAX_SINKS, SLOT_COUNT = SOURCES + MAX_SOURCES };

int main(void) {
  /* Anywhere else, the kill(-1) that ends an execution would reach processes that are not ours. */
  if (getpid() != 1) fatal("must be PID 1 of a container");
  if (prctl(PR_SET_DUMPABLE, 0) < 0) fatal("could not become non-dumpable");
  seccomp_install();
  signal(SIGPIPE, SIG_IGN);
  umask(022);

  struct pollfd slots[SLOT_COUNT] = {
      [REQUESTS] = {.fd = STDIN_FILENO, .events = POLLIN},
      [CHILDREN] = {.fd = watch_children(), .events = POLLIN},
  };
  send_u32(FRAME_HELLO, 0, PROTOCOL_VERSION);
  for (;;) {
    int64_t deadline = processes_enforce_deadlines();
    int64_t wake = sources_watch(slots + SOURCES);
    sinks_watch(slots + SINKS);
    tunnels_watch(slots + LISTENER);
    /* What a source is about to add can travel in the same write. */
    if (wake > now_us()) flush_frames();
    if (poll(slots, SLOT_COUNT, milliseconds_until(wake < deadline ? wake : deadline)) < 0) continue;

    struct signalfd_siginfo child;
    if (slots[CHILDREN].revents && read(slots[CHILDREN].fd, &child, sizeof child) > 0) processes_reap();
    sinks_serve(slots + SINKS);
    sources_serve(slots + SOURCES);
    tunnels_serve(slots + LISTENER);
    if (slots[REQUESTS].revents) read_requests();
  }
}
