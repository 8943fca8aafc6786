/* Writes the tree that the worker sends as the records of tree.h. It replaces nothing unless a record says so. One import
 * runs at a time. Each function but the first does nothing if the id is not that of the open import. */
#pragma once
#include "wire.h"

void tree_import_begin(uint32_t id, struct payload *request);
void tree_import_write(uint32_t id, const uint8_t *bytes, size_t length);
void tree_import_end(uint32_t id);
void tree_import_abort(uint32_t id);
