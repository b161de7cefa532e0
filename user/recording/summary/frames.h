/* Gives locations their places among a profile's frames. */
#ifndef SCALENE_RECORDING_SUMMARY_FRAMES_H
#define SCALENE_RECORDING_SUMMARY_FRAMES_H

#include "recording/recorded_stacks.h"

/*
 * Returns a stack as indexes in profile->frames, outermost first, adding the frames that it needs.
 * `places` is a table that starts empty, and remembers those.
 */
GArray *frames_of_stack(GHashTable *places, const struct recorded_stack *stack,
			struct profile *profile);

#endif
