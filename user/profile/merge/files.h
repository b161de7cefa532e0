/* Merges source files, and the rows of their lines and functions. */
#ifndef SCALENE_PROFILE_MERGE_FILES_H
#define SCALENE_PROFILE_MERGE_FILES_H

#include "profile/merge/places.h"
#include "profile/merge/timelines.h"

/* It also sets the paths in `places` for this input. */
void merge_files(struct profile *sum, struct places *places, struct timelines *timelines,
		 const struct profile *input, struct merge_terms terms);
/* `input_sec` is the inputs' lengths, added up. */
void merge_files_finish(struct profile *sum, const struct timelines *timelines, double input_sec);

#endif
