/* A source reads a descriptor and streams the bytes to the worker, as fast as the worker grants credit. */
#pragma once
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_SOURCES 256

/* The last few sources are reserved for reads with a size limit, so that the worker can always read how much the
 * container is using. */
bool sources_have_room(int count);
bool sources_have_room_for_bounded_read(void);
/* Forwards the first `head` bytes. After those it keeps only the last `tail` bytes, and sends them at the end. */
void source_open_pipe(uint32_t id, int fd, uint32_t head, uint32_t tail);
/* Forwards at most `limit` bytes. */
void source_open_file(uint32_t id, int fd, uint32_t limit);
/* Forwards a descriptor that can be read only in whole records, of up to 4 KiB each. */
void source_open_records(uint32_t id, int fd);
/* Returns the source's descriptor, or -1 if there is no such source. */
int source_descriptor(uint32_t id);
/* Closes the source with EPIPE, for when nothing will read the rest. */
void source_abort(uint32_t id);
void source_add_credit(uint32_t id, uint32_t bytes);
/* Ends the source as soon as its pipe is empty, even if something still holds the pipe open. Call this once every
 * writer is dead. */
void source_drain(uint32_t id);
/* Closes the other sources, and does not tell the worker. Those that stay get a whole window of credit. */
void sources_keep_only(bool (*is_kept)(uint32_t id));

/* Fills MAX_SOURCES slots of the array for poll. Returns the time at which a source next needs attention even if no
 * event comes, or NEVER. */
int64_t sources_prepare_poll(struct pollfd *slots);
void sources_handle_poll(const struct pollfd *slots);
