/* Puts a look at the heap into a profile. */
#ifndef SCALENE_HEAP_HEAP_PROFILE_H
#define SCALENE_HEAP_HEAP_PROFILE_H

#include "profile/profile.h"

/*
 * Takes over the heap, notes what could not be seen, and withdraws guesses that it has answered.
 * `before` is an earlier look, or NULL.
 */
void heap_profile_add(struct profile *profile, struct heap *heap, const struct heap *before);

#endif
