/* The set of sampled blocks that are still in use. It takes no lock, and a fork empties it. */
#ifndef SCALENE_PRELOAD_TRACKED_H
#define SCALENE_PRELOAD_TRACKED_H

#include <stdatomic.h>

#include "preload/base.h"

#define TRACKED_HASH_BITS 17

/* How many of the blocks have each hash. */
extern INTERNAL _Atomic uint8_t *tracked_counts;

/* The blocks of a page share a cache line of counts, so a run of frees does not sweep the cache. */
static inline size_t tracked_hash(const void *block)
{
	uintptr_t address = (uintptr_t)block;
	return (address >> 12) * 0x9e3779b97f4a7c15ULL >> (64 - TRACKED_HASH_BITS) ^
	       (address >> 6 & 63);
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
