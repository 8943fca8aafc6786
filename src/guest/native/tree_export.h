/* Sends a tree of files to the worker, as the records of tree.h. The work is done in short steps of the main loop, so it
 * needs no process of its own, and still works in a sandbox that has used up its pids. One export runs at a time. */
#pragma once
#include <stdbool.h>

#include "wire.h"

void tree_export_begin(uint32_t id, struct payload *request);
void tree_export_add_credit(uint32_t id, uint32_t bytes);
void tree_export_abort(uint32_t id);
/* Returns true if `tree_export_step` could get on without waiting. */
bool tree_export_is_due(void);
void tree_export_step(void);
