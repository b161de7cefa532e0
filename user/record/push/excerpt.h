/* One measure of a profile, by stack and operation, made small enough for any back end. */
#ifndef SCALENE_RECORD_PUSH_EXCERPT_H
#define SCALENE_RECORD_PUSH_EXCERPT_H

#include "report/stacks/weights.h"

/* Before compression. Pyroscope takes a burst of 2 MB, which must hold four of them. */
#define MAX_EXCERPT_BYTES 480000
#define MAX_EXCERPT_DEPTH 1000
/* Each is a series of its own at a back end. */
#define MAX_EXCERPT_OPERATIONS 100

#define OTHER_STACKS_FRAME "[other stacks]"
#define OUTER_FRAMES_FRAME "[outer frames]"

/*
 * Returns a profile with only its times, frames, stacks and operations, or NULL if nothing has that
 * weight. The stacks have no thread, and add up to all of the weight, what is unattributed too. The
 * lightest keep only their line, or nothing. A function's name includes its file and line, since
 * back ends draw flame graphs by name alone.
 */
struct profile *excerpt_create(const struct profile *profile, struct weight weight);

#endif
