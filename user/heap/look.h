/* One look at the heaps of running processes. It only reads: nothing is stopped or written. */
#ifndef SCALENE_HEAP_LOOK_H
#define SCALENE_HEAP_LOOK_H

#include "cpython/runtime.h"
#include "profile/heap.h"

/* A plain value, which another thread may use. */
struct heap_target {
	pid_t pid;
	uint64_t incarnation;
	const struct cpython_version *version;
	struct py_layout layout;
};

struct heap_target heap_target_of(pid_t pid, const struct runtime *runtime);
/* Or has begun another program. */
bool heap_target_has_ended(const struct heap_target *target);

/*
 * Returns the sum over an array of struct heap_target, with a page that they share counted once.
 * One that has ended is left out. It fails if all have, or one cannot be read, or once another
 * thread has set *called_off, which may be NULL.
 */
struct heap *heap_look(const GArray *targets, const gint *called_off, GError **error);

#endif
