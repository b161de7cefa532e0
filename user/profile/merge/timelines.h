/*
 * Merges what is drawn against time. Inputs go where they were on the epoch clock, and the gaps in
 * which none of them ran are cut out.
 */
#ifndef SCALENE_PROFILE_MERGE_TIMELINES_H
#define SCALENE_PROFILE_MERGE_TIMELINES_H

#include "profile/profile.h"

struct timelines;

struct timelines *timelines_create(void);
void timelines_destroy(struct timelines *timelines);

/* Notes when it ran. */
void timelines_add_input(struct timelines *timelines, const struct profile *input);
/* `key` is that of a row, or "" for the whole. */
void timelines_add_points(struct timelines *timelines, const char *key, const GArray *points,
			  const struct profile *input);
/* `thread` is an index in the sum, and `stacks` maps the input's stack indexes to the sum's. */
void timelines_add_slices(struct timelines *timelines, guint thread, const struct task *task,
			  const struct profile *input, const guint *stacks);

/* Returns how long any input ran. It comes after all of the above, and before all below. */
double timelines_close(struct timelines *timelines);
bool timelines_any_start_together(const struct timelines *timelines);
/* Returns NULL if nothing was held. */
GArray *timelines_points(const struct timelines *timelines, const char *key, double elapsed_sec);
void timelines_fill_threads(const struct timelines *timelines, struct profile *sum);

#endif
