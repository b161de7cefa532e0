/* What the files of the merger share. */
#ifndef SCALENE_PROFILE_MERGE_PARTS_H
#define SCALENE_PROFILE_MERGE_PARTS_H

#include "profile/merge.h"

/* A stretch of the epoch clock, and for a timeline the most that was held in it. */
struct stretch {
	double from_sec, to_sec;
	double mb;
};

struct merger {
	enum merge_kind kind;
	struct profile *sum;
	unsigned inputs;
	double input_sec;  /* the inputs' lengths, added up */
	GArray *stretches; /* struct stretch: when each input ran */
	GArray *runs;      /* struct run; NULL once the inputs turn out not to be runs */
	bool memory_differs;
	bool follows_a_process; /* through more than one input */

	GHashTable *places;     /* a key -> one more than its index in an array of the sum */
	GHashTable *paths;      /* the current input's paths -> the sum's, where they differ */
	GHashTable *timelines;  /* the key of a row, or "" for the whole -> struct stretch array */
	GHashTable *activities; /* the index of a thread -> what merge_timelines.c keeps of it */
};

/*
 * Returns the element of the sum's array that has this key, after appending a zeroed one if there
 * is none. It takes over the key, which must be unlike those of other arrays.
 */
void *merger_place(struct merger *merger, GArray *array, char *key, guint *index);
/* The path under which the sum keeps a file of the current input. */
const char *merger_path(const struct merger *merger, const char *path);
/* Peaks take the larger. Averages are weighted by `seconds`, until merger_settle_figures(). */
void merger_add_figures(struct figures *sum, const struct figures *more, double seconds);
void merger_settle_figures(struct figures *figures, double seconds);

/* merge_files.c */
void merge_files(struct merger *merger, const struct profile *input);
void merge_files_finish(struct merger *merger, const GArray *axis);

/* merge_stacks.c: also the threads, and the leaks, which have stacks. */
void merge_stacks(struct merger *merger, const struct profile *input);
void merge_stacks_finish(struct merger *merger);

/* merge_timelines.c. The axis is the stretches in which any input ran, in order. */
GArray *merge_axis(GArray *stretches, double *length_sec);
void merge_points(struct merger *merger, const char *key, const GArray *points,
		  const struct profile *input);
/* Returns NULL if nothing was held. */
GArray *merge_points_finish(const struct merger *merger, const char *key, const GArray *axis);
/* `stacks` maps the input's stack indexes to the sum's. */
void merge_slices(struct merger *merger, guint thread, const struct task *task,
		  const struct profile *input, const guint *stacks);
void merge_slices_finish(struct merger *merger, const GArray *axis);

#endif
