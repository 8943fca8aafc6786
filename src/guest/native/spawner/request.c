#include "request.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct payload read_exactly(int stream, size_t length) {
  if (length > MAX_REQUEST_BYTES) fatal("a request is too long");
  uint8_t *bytes = malloc(length);
  if (!bytes) fatal("out of memory");
  for (size_t filled = 0; filled < length;) {
    ssize_t count = read(stream, bytes + filled, length - filled);
    if (count <= 0) fatal("a request broke off");
    filled += (size_t)count;
  }
  return (struct payload){bytes, length};
}

struct payload read_message(int stream) {
  struct payload header = read_exactly(stream, sizeof(uint32_t));
  void *header_bytes = header.at;
  size_t length = take_u32(&header);
  free(header_bytes);
  return read_exactly(stream, length);
}

/* The instructions are copied, because they need not be aligned in the request. */
static struct sock_fprog take_filter(struct payload *fields) {
  size_t bytes = take_u32(fields);
  const uint8_t *source = take_bytes(fields, bytes);
  struct sock_filter *instructions = malloc(bytes);
  if (!instructions) fatal("out of memory");
  memcpy(instructions, source, bytes);
  return (struct sock_fprog){.len = (unsigned short)(bytes / sizeof *instructions), .filter = instructions};
}

struct request read_request(int stream) {
  struct payload fields = read_message(stream);
  struct request request;
  request.name = take_text(&fields);
  request.outer_uid = take_u32(&fields);
  request.cgroup_folders = take_list(&fields);
  request.cgroup_limits = take_list(&fields);
  request.cgroup_thaw = take_list(&fields);
  request.cgroup_join_files = take_list(&fields);
  request.cgroup_oom_file = take_text(&fields);
  request.kind = take_u32(&fields);
  request.inner_id = take_u32(&fields);
  request.hostname = take_text(&fields);
  request.mounts = take_list(&fields);
  request.shared_folders = take_text(&fields);
  request.max_open_files = take_u32(&fields);
  request.share_divisor = take_u32(&fields);
  request.stack_mb = take_u32(&fields);
  request.cwd = take_text(&fields);
  request.argv = take_list(&fields);
  request.env = take_list(&fields);
  request.filter = take_filter(&fields);
  return request;
}
