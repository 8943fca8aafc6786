/* Remembers which blocks are in storage already, by the hash of their content, so that an export need not send them.
 * An area is one of the trees that a container has: its own files, or a volume. */
#pragma once
#include <stddef.h>

#include "tree.h"

void hash_block(const void *content, size_t length, uint8_t hash[HASH_BYTES]);
/* Returns NULL if the block is not known. The pointer is valid until the next call of another function here. */
const struct location *known_blocks_find(uint32_t area, const uint8_t hash[HASH_BYTES]);
/* A block for which there is no room is simply sent again by the next export. */
void known_blocks_add(uint32_t area, const uint8_t hash[HASH_BYTES], struct location location);
/* Forgets each block of the area that is in none of these packs, whose ids are sorted. */
void known_blocks_keep_only(uint32_t area, const uint8_t *packs, size_t count);
