/* The guest is PID 1 of every container. It is one poll loop, which reads the worker's requests on stdin and writes
 * replies on stdout, in the frames of protocol.h. It holds no policy: the worker decides what to run, and for how long.
 *
 * The guest has no privilege that the program lacks. The program still cannot interfere with it, because PID 1 ignores
 * signals from inside its namespace, because the guest is not dumpable, and because of the filter in seccomp.c. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "child.h"
#include "clock.h"
#include "family.h"
#include "files.h"
#include "fork.h"
#include "handover.h"
#include "hold.h"
#include "launcher.h"
#include "process.h"
#include "reaper.h"
#include "root.h"
#include "seccomp.h"
#include "sinks.h"
#include "sources.h"
#include "tree_export.h"
#include "tree_import.h"
#include "tunnel.h"
#include "watch.h"
#include "wire.h"

#define MAX_POLL_MS 60000

static void add_credit(uint32_t id, uint32_t bytes) {
  source_add_credit(id, bytes);
  tree_export_add_credit(id, bytes);
}

static void dispatch_frame(uint8_t type, uint32_t id, struct payload *request) {
  switch (type) {
    case FRAME_DATA:
      sink_write(id, request->at, request->left);
      tree_import_write(id, request->at, request->left);
      break;
    case FRAME_END:
      sink_end(id);
      tree_import_end(id);
      break;
    case FRAME_CREDIT: add_credit(id, take_u32(request)); break;
    case FRAME_SPAWN: process_spawn(id, request); break;
    case FRAME_RESUME: process_resume(id, request); break;
    case FRAME_SIGNAL: process_signal(id, (int)take_u32(request)); break;
    case FRAME_WRITE: file_write(id, request); break;
    case FRAME_READ: file_read(id, request); break;
    case FRAME_LIST: file_list(id, request); break;
    case FRAME_REMOVE: file_remove(id, request); break;
    case FRAME_MKDIR: file_make_folder(id, request); break;
    case FRAME_CLOSE:
      sink_abort(id);
      source_abort(id);
      tree_export_abort(id);
      tree_import_abort(id);
      break;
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
    case FRAME_HOLD:
      processes_hold();
      send_result(id, 0);
      break;
    case FRAME_RELEASE:
      processes_release();
      send_result(id, 0);
      break;
    case FRAME_EXPORT: tree_export_begin(id, request); break;
    case FRAME_IMPORT: tree_import_begin(id, request); break;
    case FRAME_GREET: send_u32(FRAME_HELLO, id, PROTOCOL_VERSION); break;
    case FRAME_QUIESCE: handover_quiesce(id); break;
    case FRAME_CONTINUE: handover_continue(); break;
    case FRAME_REATTACH: handover_reattach(id, request); break;
    default: fatal("unknown frame type");
  }
}

static void read_requests(void) {
  static uint8_t buffer[FRAME_HEADER_BYTES + MAX_REQUEST_BYTES];
  static size_t filled;
  ssize_t count = read(STDIN_FILENO, buffer + filled, sizeof buffer - filled);
  /* The worker is gone. When PID 1 exits, the kernel kills every other process in the container. */
  if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) _exit(0);
  if (count > 0) filled += (size_t)count;

  size_t used = 0;
  while (filled - used >= FRAME_HEADER_BYTES) {
    uint8_t *frame = buffer + used;
    size_t length = take_u32(&(struct payload){frame, 4});
    if (length > MAX_REQUEST_BYTES) fatal("a frame is too long");
    if (filled - used < FRAME_HEADER_BYTES + length) break;
    dispatch_frame(frame[4], take_u32(&(struct payload){frame + 5, 4}),
                   &(struct payload){frame + FRAME_HEADER_BYTES, length});
    used += FRAME_HEADER_BYTES + length;
  }
  filled -= used;
  memmove(buffer, buffer + used, filled);
}

static int open_sigchld_fd(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (fd < 0) fatal("signalfd failed");
  return fd;
}

static int poll_timeout_ms(int64_t until_us) {
  int64_t left = (until_us - now_us()) / 1000 + 1;
  if (until_us <= now_us()) return 0;
  return left > MAX_POLL_MS ? MAX_POLL_MS : (int)left;
}

/* Every descriptor has a fixed slot in the array that is given to poll. */
enum {
  SLOT_REQUESTS,
  SLOT_CHILDREN,
  SLOT_LISTENER,
  SLOT_FIRST_SINK,
  SLOT_FIRST_SOURCE = SLOT_FIRST_SINK + MAX_SINKS,
  SLOT_COUNT = SLOT_FIRST_SOURCE + MAX_SOURCES,
};

int main(int argc, char **argv) {
  /* Outside a container, the kill(-1) that ends an execution would kill unrelated processes. */
  if (getpid() != 1) fatal("must be PID 1 of a container");
  if (prctl(PR_SET_DUMPABLE, 0) < 0) fatal("could not become non-dumpable");
  bool has_root = argc > 1 && strcmp(argv[1], ROOT_ARGUMENT) == 0;
  if (has_root && (fcntl(CHANGES_FD, F_SETFD, FD_CLOEXEC) < 0 || fcntl(IMAGE_FD, F_SETFD, FD_CLOEXEC) < 0)) {
    fatal("has no view of the system's layers");
  }
  seccomp_install(has_root);
  signal(SIGPIPE, SIG_IGN);
  set_up_inherited_state();
  if (argc > 1 && strcmp(argv[1], FORK_ARGUMENT) == 0) fork_await();

  struct pollfd slots[SLOT_COUNT] = {
      [SLOT_REQUESTS] = {.fd = STDIN_FILENO, .events = POLLIN},
      [SLOT_CHILDREN] = {.fd = open_sigchld_fd(), .events = POLLIN},
  };
  send_u32(FRAME_HELLO, 0, PROTOCOL_VERSION);
  for (;;) {
    while (handover_is_quiet()) {
      flush_frames();
      if (poll(slots + SLOT_REQUESTS, 1, -1) > 0) read_requests();
    }
    int64_t deadline = processes_enforce_deadlines();
    int64_t wake_at = sources_prepare_poll(slots + SLOT_FIRST_SOURCE);
    sinks_prepare_poll(slots + SLOT_FIRST_SINK);
    tunnels_prepare_poll(slots + SLOT_LISTENER);
    /* If a source is due at once, hold the queued frames back, so that its data goes out in the same write. */
    if (wake_at > now_us()) flush_frames();
    if (tree_export_is_due()) wake_at = 0;
    if (poll(slots, SLOT_COUNT, poll_timeout_ms(wake_at < deadline ? wake_at : deadline)) < 0) continue;

    struct signalfd_siginfo child;
    if (slots[SLOT_CHILDREN].revents && read(slots[SLOT_CHILDREN].fd, &child, sizeof child) > 0) processes_reap();
    sinks_handle_poll(slots + SLOT_FIRST_SINK);
    sources_handle_poll(slots + SLOT_FIRST_SOURCE);
    tunnels_handle_poll(slots + SLOT_LISTENER);
    if (slots[SLOT_REQUESTS].revents) read_requests();
    if (!handover_is_quiet()) tree_export_step();
  }
}
