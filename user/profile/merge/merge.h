/* Sums profiles, one at a time. docs/ci.md says what becomes of each figure. */
#ifndef SCALENE_PROFILE_MERGE_MERGE_H
#define SCALENE_PROFILE_MERGE_MERGE_H

#include "profile/profile.h"

enum merge_kind {
	MERGE_PARTS,     /* processes, hosts or intervals of one whole */
	MERGE_INTERVALS, /* of one capture, one after another: the sum reads as that capture would
			  */
	MERGE_RUNS,      /* repetitions of the same work: the result keeps each one in its `runs` */
};

struct merger;

struct merger *merger_create(enum merge_kind kind);
void merger_destroy(struct merger *merger);

/*
 * Keeps nothing of the profile. `status` is its program's exit status, or 0 if that is unknown.
 * On failure the sum is unchanged.
 */
bool merger_add(struct merger *merger, const struct profile *profile, int status, GError **error);

/* Returns the sum of at least one profile. The merger can then only be destroyed. */
struct profile *merger_finish(struct merger *merger);

/* Returns the sum of at least one file, or NULL with an error that names the file. */
struct profile *merge_paths(enum merge_kind kind, char **paths, size_t count, GError **error);

/* Returns a sentence for each way in which two environments differ, such as "CPU: A and B". */
GPtrArray *environment_differences(const struct environment *first,
				   const struct environment *second);

#endif
