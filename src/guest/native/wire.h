/* Reading a frame's fields, and sending frames. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "protocol.h"

struct payload {
  uint8_t *at;
  size_t left;
};

/* Each of these ends the guest on a malformed field: the two ends no longer agree, so nothing is safe. */
uint32_t take_u32(struct payload *payload);
char *take_text(struct payload *payload);
/* A NULL-terminated array that the caller frees. The texts stay in the payload. */
char **take_list(struct payload *payload);

uint8_t *put_u32(uint8_t *at, uint32_t value);
uint8_t *put_i64(uint8_t *at, int64_t value);

void send_frame(enum frame_type type, uint32_t id, const void *bytes, size_t length);
void send_u32(enum frame_type type, uint32_t id, uint32_t value);
/* DONE for 0, otherwise FAILED with that errno. */
void send_result(uint32_t id, int error);
void flush_frames(void);

_Noreturn void fatal(const char *reason);
