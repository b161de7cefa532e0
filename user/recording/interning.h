/* Hash sets that keep one copy of each value. */
#ifndef SCALENE_RECORDING_INTERNING_H
#define SCALENE_RECORDING_INTERNING_H

#include "util/util.h"

static inline guint hash_pair(const void *pointer, uintptr_t number)
{
	return (guint)(((uintptr_t)pointer * 31 + number) * 0x9e3779b97f4a7c15ULL >> 32);
}

/* Returns the set's member that equals `key`, after adding a copy of `key` if there is none. */
void *intern(GHashTable *set, const void *key, size_t size);

#endif
