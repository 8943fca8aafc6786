/* Reads the fields of a frame, and sends frames. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "protocol.h"

struct payload {
  uint8_t *at;
  size_t left;
};

/* Each take_ function ends the guest on a malformed field. The two ends then no longer agree on the protocol, so
 * nothing that follows can be trusted. */
uint8_t *take_bytes(struct payload *payload, size_t length);
uint32_t take_u32(struct payload *payload);
int64_t take_i64(struct payload *payload);
char *take_text(struct payload *payload);
/* Returns a NULL-terminated array that the caller frees. Its texts point into the payload. */
char **take_list(struct payload *payload);

/* Each put_ function returns the position after the field that it wrote. */
uint8_t *put_u32(uint8_t *at, uint32_t value);
uint8_t *put_i64(uint8_t *at, int64_t value);
uint8_t *put_text(uint8_t *at, const char *text);

/* Queues a frame. It is written when the buffer is full, or by flush_frames. */
void send_frame(enum frame_type type, uint32_t id, const void *bytes, size_t length);
void send_u32(enum frame_type type, uint32_t id, uint32_t value);
/* Sends DONE if `error` is 0, and otherwise FAILED with that errno. */
void send_result(uint32_t id, int error);
void flush_frames(void);

_Noreturn void fatal(const char *reason);
