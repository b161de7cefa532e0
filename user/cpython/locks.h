/* The locks of the threading module. Their structures are in no header. */
#ifndef SCALENE_CPYTHON_LOCKS_H
#define SCALENE_CPYTHON_LOCKS_H

#include "cpython/objects.h"

struct lock_state {
	bool is_reentrant;
	bool is_locked;
	uint64_t owner; /* the pthread that has an RLock; a plain Lock knows of none */
};

/* Returns false if the object is no Lock or RLock. */
bool lock_read(const struct object_reader *reader, uint64_t object, struct lock_state *state);
/* The object itself if it is a lock, or the lock of a Condition. Otherwise 0. */
uint64_t lock_behind(const struct object_reader *reader, uint64_t object);
/* The lock that a thread with this stack pointer waits for on this futex, or 0. */
uint64_t lock_at_futex(const struct object_reader *reader, uint64_t futex, uint64_t sp);

/* The address of the GIL that this interpreter uses. */
uint64_t gil_address(const struct object_reader *reader, uint64_t interp);
/* A free-threaded build leaves it unlocked, unless an extension has asked for it. */
bool gil_is_locked(const struct object_reader *reader, uint64_t gil);

#endif
