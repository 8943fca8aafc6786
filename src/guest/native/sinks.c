#include "sinks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

struct sink {
  bool is_open;
  bool has_ended;
  enum sink_kind kind;
  uint32_t id;
  int fd;
  /* The backlog holds the bytes that the descriptor has not taken yet. */
  uint8_t *backlog;
  size_t backlog_length;
};

static struct sink sinks[MAX_SINKS];

static struct sink *find_sink(uint32_t id) {
  for (int i = 0; i < MAX_SINKS; i++) {
    if (sinks[i].is_open && sinks[i].id == id) return &sinks[i];
  }
  return NULL;
}

static struct sink *find_unused(void) {
  for (int i = 0; i < MAX_SINKS; i++) {
    if (!sinks[i].is_open) return &sinks[i];
  }
  return NULL;
}

bool sinks_have_room(int count) {
  for (int i = 0; i < MAX_SINKS; i++) count -= !sinks[i].is_open;
  return count <= 0;
}

void sink_open(uint32_t id, int fd, enum sink_kind kind) {
  struct sink *sink = find_unused();
  if (!sink) fatal("no room for a sink");
  *sink = (struct sink){.is_open = true, .id = id, .fd = fd, .kind = kind};
}

/* File times advance in ticks, so a program's write just after the guest's could leave the time unchanged. With the
 * time set a second back, every later write changes it, and the worker can tell that the file was modified. */
static void backdate(int fd) {
  struct timespec times[2];
  clock_gettime(CLOCK_REALTIME, &times[0]);
  times[0].tv_sec--;
  times[1] = times[0];
  futimens(fd, times);
}

static void free_sink(struct sink *sink) {
  close(sink->fd);
  free(sink->backlog);
  *sink = (struct sink){0};
}

static void close_sink(struct sink *sink, int error) {
  if (sink->kind == SINK_BACKDATED_FILE) backdate(sink->fd);
  /* A source still has the socket open, so close alone would not tell the peer that the stream has ended. */
  if (sink->kind == SINK_SOCKET) shutdown(sink->fd, SHUT_WR);
  uint32_t id = sink->id;
  free_sink(sink);
  send_result(id, error);
}

static void write_backlog(struct sink *sink) {
  size_t written = 0;
  while (written < sink->backlog_length) {
    ssize_t count = write(sink->fd, sink->backlog + written, sink->backlog_length - written);
    if (count < 0 && errno == EAGAIN) break;
    if (count <= 0) {
      close_sink(sink, count < 0 ? errno : EIO);
      return;
    }
    written += (size_t)count;
  }
  if (written) {
    sink->backlog_length -= written;
    memmove(sink->backlog, sink->backlog + written, sink->backlog_length);
    send_u32(FRAME_CREDIT, sink->id, (uint32_t)written);
  }
  if (sink->has_ended && !sink->backlog_length) close_sink(sink, 0);
}

void sink_write(uint32_t id, const uint8_t *bytes, size_t length) {
  struct sink *sink = find_sink(id);
  if (!sink) return;
  if (sink->backlog_length + length > WINDOW_BYTES) fatal("a stream ran past its credit");
  if (!sink->backlog && !(sink->backlog = malloc(WINDOW_BYTES))) fatal("out of memory");
  memcpy(sink->backlog + sink->backlog_length, bytes, length);
  sink->backlog_length += length;
  write_backlog(sink);
}

void sink_end(uint32_t id) {
  struct sink *sink = find_sink(id);
  if (!sink) return;
  sink->has_ended = true;
  write_backlog(sink);
}

void sink_abort(uint32_t id) {
  struct sink *sink = find_sink(id);
  if (sink) close_sink(sink, EPIPE);
}

int64_t sink_backlog_bytes(uint32_t id) {
  const struct sink *sink = find_sink(id);
  return sink ? (int64_t)sink->backlog_length : -1;
}

void sinks_keep_only(bool (*is_kept)(uint32_t id)) {
  for (int i = 0; i < MAX_SINKS; i++) {
    if (sinks[i].is_open && !is_kept(sinks[i].id)) free_sink(&sinks[i]);
  }
}

void sinks_prepare_poll(struct pollfd *slots) {
  for (int i = 0; i < MAX_SINKS; i++) {
    slots[i] = (struct pollfd){.fd = sinks[i].backlog_length ? sinks[i].fd : -1, .events = POLLOUT};
  }
}

void sinks_handle_poll(const struct pollfd *slots) {
  for (int i = 0; i < MAX_SINKS; i++) {
    if (sinks[i].is_open && slots[i].revents) write_backlog(&sinks[i]);
  }
}
