/* A sink writes a stream from the worker to a descriptor, and grants credit as the descriptor takes the bytes. It
 * answers DONE once all is written and the descriptor is closed, or else FAILED. Later frames for its id are
 * dropped. */
#pragma once
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SINKS 192

enum sink_kind { SINK_PLAIN, SINK_BACKDATED_FILE, SINK_SOCKET };

bool sinks_have_room(int count);
void sink_open(uint32_t id, int fd, enum sink_kind kind);
void sink_write(uint32_t id, const uint8_t *bytes, size_t length);
void sink_end(uint32_t id);
/* Closes the sink with EPIPE and discards its backlog, for when nothing will read the rest. */
void sink_abort(uint32_t id);
/* Returns -1 if there is no such sink. */
int64_t sink_backlog_bytes(uint32_t id);
/* Closes the other sinks, and does not tell the worker. */
void sinks_keep_only(bool (*is_kept)(uint32_t id));

/* Fills MAX_SINKS slots of the array for poll. */
void sinks_prepare_poll(struct pollfd *slots);
void sinks_handle_poll(const struct pollfd *slots);
