/* A profile's stacks, added up over its threads. */
#ifndef SCALENE_PROFILE_STACK_SUMS_H
#define SCALENE_PROFILE_STACK_SUMS_H

#include "profile/profile.h"

struct stack_sum {
	const uint32_t *frames; /* borrowed from one of the profile's stacks */
	guint depth;
	struct figures figures;
};

/* How many of a stack's outermost frames to keep, or -1 to leave the stack out. */
typedef int (*stack_cut)(const struct profile *profile, const struct stack *stack,
			 const void *context);

/*
 * Returns a struct stack_sum for each distinct run of frames, in the order first seen. With no
 * `cut`, stacks are whole.
 */
GArray *stack_sums(const struct profile *profile, stack_cut cut, const void *context);

/* A key for a hash table. It borrows the frames. */
GBytes *frames_key(const uint32_t *frames, guint depth);

#endif
