#include "known_blocks.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MIN_CAPACITY 1024
/* The table counts as the sandbox's memory, and takes 48 bytes for each block. */
#define MAX_CAPACITY (1024 * 1024)
#define SLOTS_PER_BLOCK 2

struct block {
  uint8_t hash[HASH_BYTES];
  uint32_t area;
  struct location location;
};

static struct block *blocks;
static size_t block_count;
static size_t capacity;
/* This is a hash table with open addressing. A slot holds an index into `blocks` plus one, or 0 if it is free. */
static uint32_t *slots;

void hash_block(const void *content, size_t length, uint8_t hash[HASH_BYTES]) {
  XXH128_canonicalFromHash((XXH128_canonical_t *)hash, XXH3_128bits(content, length));
}

/* Returns the block's slot, or the free one in which it belongs. */
static uint32_t *find_slot(uint32_t area, const uint8_t hash[HASH_BYTES]) {
  size_t at;
  memcpy(&at, hash, sizeof at);
  for (;; at++) {
    uint32_t *slot = &slots[at % (capacity * SLOTS_PER_BLOCK)];
    if (!*slot) return slot;
    const struct block *block = &blocks[*slot - 1];
    if (block->area == area && memcmp(block->hash, hash, HASH_BYTES) == 0) return slot;
  }
}

static void fill_slots(void) {
  memset(slots, 0, capacity * SLOTS_PER_BLOCK * sizeof *slots);
  for (uint32_t i = 0; i < block_count; i++) *find_slot(blocks[i].area, blocks[i].hash) = i + 1;
}

static bool grow(void) {
  size_t larger = capacity ? 2 * capacity : MIN_CAPACITY;
  struct block *more_blocks = larger <= MAX_CAPACITY ? realloc(blocks, larger * sizeof *blocks) : NULL;
  if (!more_blocks) return false;
  blocks = more_blocks;
  uint32_t *more_slots = realloc(slots, larger * SLOTS_PER_BLOCK * sizeof *slots);
  if (!more_slots) return false;
  slots = more_slots;
  capacity = larger;
  fill_slots();
  return true;
}

const struct location *known_blocks_find(uint32_t area, const uint8_t hash[HASH_BYTES]) {
  uint32_t number = capacity ? *find_slot(area, hash) : 0;
  return number ? &blocks[number - 1].location : NULL;
}

void known_blocks_add(uint32_t area, const uint8_t hash[HASH_BYTES], struct location location) {
  if (block_count == capacity && !grow()) return;
  uint32_t *slot = find_slot(area, hash);
  if (!*slot) *slot = (uint32_t)++block_count;
  struct block *block = &blocks[*slot - 1];
  *block = (struct block){.area = area, .location = location};
  memcpy(block->hash, hash, HASH_BYTES);
}

static int compare_pack_ids(const void *a, const void *b) { return memcmp(a, b, PACK_ID_BYTES); }

void known_blocks_keep_only(uint32_t area, const uint8_t *packs, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < block_count; i++) {
    const struct block *block = &blocks[i];
    if (block->area != area || bsearch(block->location.pack, packs, count, PACK_ID_BYTES, compare_pack_ids)) {
      blocks[kept++] = *block;
    }
  }
  if (kept == block_count) return;
  block_count = kept;
  fill_slots();
}
