/* Merges processes, threads, operations, stacks, leaks and stalls. */
#ifndef SCALENE_PROFILE_MERGE_STACKS_H
#define SCALENE_PROFILE_MERGE_STACKS_H

#include "profile/merge/places.h"
#include "profile/merge/timelines.h"

/* Returns whether the sum already had one of the input's processes. */
bool merge_stacks(struct profile *sum, struct places *places, struct timelines *timelines,
		  const struct profile *input, struct merge_terms terms, bool is_interval);
/* `input_sec` is the inputs' lengths, added up. */
void merge_stacks_finish(struct profile *sum, double input_sec);
/* The same for one process in any input, and for no other. */
char *merge_process_key(const struct profile *input, const struct task *process);

#endif
