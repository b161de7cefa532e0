/* The set of sampled blocks that are still in use. It takes no lock, and a fork empties it. */
#ifndef SCALENE_PRELOAD_TRACKED_H
#define SCALENE_PRELOAD_TRACKED_H

#include <stdatomic.h>

#include "preload/base.h"

#define TRACKED_HASH_BITS 17

/* How many of the blocks have each hash. */
extern INTERNAL _Atomic uint8_t *tracked_counts;

/*
 * Neighbours have neighbouring hashes, so a run of frees does not sweep the cache, and a brief fork
 * touches few pages of the table. Each stretch of addresses covers it once, in an order of its own.
 */
static inline size_t tracked_hash(const void *block)
{
	uintptr_t line = (uintptr_t)block >> 6;
	return (line >> TRACKED_HASH_BITS) * 0x9e3779b97f4a7c15ULL >> (64 - TRACKED_HASH_BITS) ^
	       line % (1 << TRACKED_HASH_BITS);
}

static inline bool tracked_may_have(const void *block)
{
	return atomic_load_explicit(&tracked_counts[tracked_hash(block)], memory_order_relaxed);
}

bool tracked_start(void);
/* Returns false if there is no room for it. */
bool tracked_add(const void *block);
/* Returns whether it was there. */
bool tracked_remove(const void *block);
unsigned tracked_total(void);

#endif
