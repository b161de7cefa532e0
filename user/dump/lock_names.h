/* Finds how a frame's code could reach a lock. */
#ifndef SCALENE_DUMP_LOCK_NAMES_H
#define SCALENE_DUMP_LOCK_NAMES_H

#include "cpython/objects.h"

/* A variable, or an attribute of one, that has the lock or its Condition. NULL if there is none. */
char *lock_name_in(const struct object_reader *reader, uint64_t frame, uint64_t lock);
/*
 * Returns an array of uint64_t: those of the set `locks` whose release method is a local, or an
 * attribute of one, as a Timer may have it. Locals in the set `seen` are passed over, and others
 * added.
 */
GArray *lock_releases_in(const struct object_reader *reader, uint64_t frame, GHashTable *locks,
			 GHashTable *seen);

#endif
