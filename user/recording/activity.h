/* What one thread did when, in constant space however long the run. */
#ifndef SCALENE_RECORDING_ACTIVITY_H
#define SCALENE_RECORDING_ACTIVITY_H

#include "profile/profile.h"

struct activity;

/* Free it with g_free(). */
struct activity *activity_create(void);
/* `tally` is an index. Times count from the start of the run, and may come in any order. */
void activity_add(struct activity *activity, enum thread_activity what, uint32_t tally,
		  int64_t from_ns, int64_t duration_ns);

/* The length of every thread's slices, in a run of that length. */
int64_t activity_slice_ns(int64_t elapsed_ns);
/* Sets task->slices and first_slice. `stacks` has each tally's index in the profile, or -1. */
void activity_summarize(const struct activity *activity, int64_t elapsed_ns, const int32_t *stacks,
			struct task *task);

#endif
