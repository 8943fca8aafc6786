/* A VM's memory can be saved with its guest in it, and restored for another worker, which knows only what was saved too.
 *
 * Before the save, QUIESCE empties the stream in both directions, so that it holds no part of a frame. The first worker
 * then sends CONTINUE. A later one sends REATTACH, with the processes that it takes over. */
#pragma once
#include <stdbool.h>

#include "wire.h"

void handover_quiesce(uint32_t id);
void handover_continue(void);
bool handover_is_quiet(void);

/* Kills the worker's other processes, and closes every stream but the standard ones of those that are named. Their
 * output gets a whole window of credit. For each named process, the reply has four i64s: whether it is running, how many
 * bytes of its stdin are still to be credited or -1 if that is closed, and whether its stdout and its stderr are open. */
void handover_reattach(uint32_t id, struct payload *request);
