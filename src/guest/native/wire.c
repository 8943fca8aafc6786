#include "wire.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint8_t send_buffer[FRAME_HEADER_BYTES + CHUNK_BYTES];
static size_t send_buffer_length;

_Noreturn void fatal(const char *reason) {
  fprintf(stderr, "%s: %s\n", program_invocation_short_name, reason);
  _exit(70);
}

uint8_t *take_bytes(struct payload *payload, size_t length) {
  if (length > payload->left) fatal("a frame is shorter than its fields");
  uint8_t *start = payload->at;
  payload->at += length;
  payload->left -= length;
  return start;
}

uint32_t take_u32(struct payload *payload) {
  const uint8_t *at = take_bytes(payload, 4);
  return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

int64_t take_i64(struct payload *payload) {
  uint64_t high = take_u32(payload);
  return (int64_t)(high << 32 | take_u32(payload));
}

char *take_text(struct payload *payload) {
  size_t length = take_u32(payload);
  char *text = (char *)take_bytes(payload, length + 1);
  if (memchr(text, 0, length + 1) != text + length) fatal("a text does not end at its first NUL");
  return text;
}

char **take_list(struct payload *payload) {
  size_t count = take_u32(payload);
  if (count > payload->left) fatal("a list is longer than its frame");
  char **list = calloc(count + 1, sizeof *list);
  if (!list) fatal("out of memory");
  for (size_t i = 0; i < count; i++) list[i] = take_text(payload);
  return list;
}

uint8_t *put_u32(uint8_t *at, uint32_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) *at++ = (uint8_t)(value >> shift);
  return at;
}

uint8_t *put_i64(uint8_t *at, int64_t value) {
  return put_u32(put_u32(at, (uint32_t)((uint64_t)value >> 32)), (uint32_t)value);
}

uint8_t *put_text(uint8_t *at, const char *text) {
  size_t length = strlen(text);
  return mempcpy(put_u32(at, (uint32_t)length), text, length + 1);
}

/* The write may block. That is safe, because the worker always reads, and slows a stream by withholding credit. */
void flush_frames(void) {
  for (size_t sent = 0; sent < send_buffer_length;) {
    ssize_t count = write(STDOUT_FILENO, send_buffer + sent, send_buffer_length - sent);
    if (count < 0 && errno != EINTR) _exit(0);
    if (count > 0) sent += (size_t)count;
  }
  send_buffer_length = 0;
}

void send_frame(enum frame_type type, uint32_t id, const void *bytes, size_t length) {
  if (length > CHUNK_BYTES) fatal("a reply is too long");
  if (send_buffer_length + FRAME_HEADER_BYTES + length > sizeof send_buffer) flush_frames();
  uint8_t *at = put_u32(send_buffer + send_buffer_length, (uint32_t)length);
  *at++ = (uint8_t)type;
  at = put_u32(at, id);
  if (length) memcpy(at, bytes, length);
  send_buffer_length += FRAME_HEADER_BYTES + length;
}

void send_u32(enum frame_type type, uint32_t id, uint32_t value) {
  uint8_t field[4];
  put_u32(field, value);
  send_frame(type, id, field, sizeof field);
}

void send_result(uint32_t id, int error) {
  if (error) send_u32(FRAME_FAILED, id, (uint32_t)error);
  else send_frame(FRAME_DONE, id, NULL, 0);
}
