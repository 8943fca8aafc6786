#include "sources.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "wire.h"

/* A source pauses after a small read, so that a program's many tiny writes are sent as a few frames. */
#define SMALL_READ_BYTES 4096
#define SMALL_READ_PAUSE_US 2000

#define RESERVED_FOR_BOUNDED_READS 16
#define MAX_RECORD_BYTES 4096

struct source {
  bool is_open;
  /* A file ends after its head, whereas a pipe is read to its end so that its writer is not held up. */
  bool is_file;
  /* A draining source is read without waiting for poll, and ends when it has nothing to give. */
  bool is_draining;
  uint32_t id;
  int fd;
  int64_t paused_until;
  size_t credit;
  /* Reading waits until the credit is above this, so that a whole record always fits. */
  size_t min_credit;
  /* The first `head` bytes are forwarded as they come. */
  size_t head;
  size_t total;
  /* This ring buffer keeps the last of the bytes that come after the head. */
  uint8_t *ring;
  size_t ring_size;
};

static struct source sources[MAX_SOURCES];

static size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

static struct source *find_source(uint32_t id) {
  for (int i = 0; i < MAX_SOURCES; i++) {
    if (sources[i].is_open && sources[i].id == id) return &sources[i];
  }
  return NULL;
}

static int unused_count(void) {
  int count = 0;
  for (int i = 0; i < MAX_SOURCES; i++) count += !sources[i].is_open;
  return count;
}

bool sources_have_room(int count) { return unused_count() >= count + RESERVED_FOR_BOUNDED_READS; }

bool sources_have_room_for_bounded_read(void) { return unused_count() > 0; }

static void add_source(struct source source) {
  source.is_open = true;
  source.credit = WINDOW_BYTES;
  if (source.head == UNBOUNDED) source.head = SIZE_MAX;
  for (int i = 0; i < MAX_SOURCES; i++) {
    if (sources[i].is_open) continue;
    sources[i] = source;
    return;
  }
  fatal("no room for a source");
}

void source_open_pipe(uint32_t id, int fd, uint32_t head, uint32_t tail) {
  add_source((struct source){.id = id, .fd = fd, .head = head, .ring_size = tail});
}

void source_open_file(uint32_t id, int fd, uint32_t limit) {
  add_source((struct source){.id = id, .fd = fd, .head = limit, .is_file = true, .is_draining = true});
}

void source_open_records(uint32_t id, int fd) {
  add_source((struct source){.id = id, .fd = fd, .head = UNBOUNDED, .min_credit = MAX_RECORD_BYTES});
}

int source_descriptor(uint32_t id) {
  const struct source *source = find_source(id);
  return source ? source->fd : -1;
}

void source_add_credit(uint32_t id, uint32_t bytes) {
  struct source *source = find_source(id);
  if (source) source->credit += bytes;
}

void source_drain(uint32_t id) {
  struct source *source = find_source(id);
  if (source) source->is_draining = true;
}

static void keep_in_ring(struct source *source, const uint8_t *bytes, size_t length) {
  if (!source->ring_size) return;
  if (!source->ring && !(source->ring = malloc(source->ring_size))) fatal("out of memory");
  for (size_t kept = 0; kept < length;) {
    size_t at = (source->total - source->head + kept) % source->ring_size;
    size_t count = min_size(length - kept, source->ring_size - at);
    memcpy(source->ring + at, bytes + kept, count);
    kept += count;
  }
}

/* The tail is sent without credit, because the worker chose the size of the ring. */
static void send_ring(const struct source *source) {
  size_t end = source->total - source->head;
  for (size_t next = end - min_size(end, source->ring_size); next < end;) {
    size_t at = next % source->ring_size;
    size_t count = min_size(min_size(end - next, source->ring_size - at), CHUNK_BYTES);
    send_frame(FRAME_TAIL, source->id, source->ring + at, count);
    next += count;
  }
}

static void free_source(struct source *source) {
  close(source->fd);
  free(source->ring);
  *source = (struct source){0};
}

static void close_source(struct source *source, int error) {
  if (source->ring) send_ring(source);
  uint8_t total[8];
  put_i64(total, (int64_t)source->total);
  if (error) send_result(source->id, error);
  else send_frame(FRAME_END, source->id, total, sizeof total);
  free_source(source);
}

void sources_keep_only(bool (*is_kept)(uint32_t id)) {
  for (int i = 0; i < MAX_SOURCES; i++) {
    if (!sources[i].is_open) continue;
    if (is_kept(sources[i].id)) sources[i].credit = WINDOW_BYTES;
    else free_source(&sources[i]);
  }
}

void source_abort(uint32_t id) {
  struct source *source = find_source(id);
  if (source) close_source(source, EPIPE);
}

static bool is_in_head(const struct source *source) { return source->total < source->head; }

static bool can_read(const struct source *source) {
  return source->is_open && (source->credit > source->min_credit || !is_in_head(source));
}

static void read_chunk(struct source *source) {
  static uint8_t chunk[CHUNK_BYTES];
  size_t wanted = source->is_file ? 0 : sizeof chunk;
  if (is_in_head(source)) wanted = min_size(min_size(sizeof chunk, source->credit), source->head - source->total);
  ssize_t count = wanted ? read(source->fd, chunk, wanted) : 0;
  if (count < 0 && errno == EAGAIN && !source->is_draining) return;
  if (count <= 0) {
    /* A terminal reports EIO when its last writer has gone. */
    bool is_end = count == 0 || errno == EAGAIN || (errno == EIO && !source->is_file);
    close_source(source, is_end ? 0 : errno);
    return;
  }
  size_t length = (size_t)count;
  if (is_in_head(source)) {
    send_frame(FRAME_DATA, source->id, chunk, length);
    source->credit -= length;
  } else {
    keep_in_ring(source, chunk, length);
  }
  source->total += length;
  if (length < SMALL_READ_BYTES) source->paused_until = now_us() + SMALL_READ_PAUSE_US;
}

int64_t sources_prepare_poll(struct pollfd *slots) {
  int64_t now = now_us();
  int64_t wake_at = NEVER;
  for (int i = 0; i < MAX_SOURCES; i++) {
    const struct source *source = &sources[i];
    slots[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (!can_read(source)) continue;
    if (source->is_draining) wake_at = now;
    else if (source->paused_until <= now) slots[i].fd = source->fd;
    else if (source->paused_until < wake_at) wake_at = source->paused_until;
  }
  return wake_at;
}

void sources_handle_poll(const struct pollfd *slots) {
  for (int i = 0; i < MAX_SOURCES; i++) {
    if (can_read(&sources[i]) && (slots[i].revents || sources[i].is_draining)) read_chunk(&sources[i]);
  }
}
