/* A quick look at a recording in progress: only its lines and their sums. */
#ifndef SCALENE_PROFILE_GLANCE_H
#define SCALENE_PROFILE_GLANCE_H

#include "profile/recording.h"

struct glance_row {
	const struct recorded_line *line; /* NULL for what has no line */
	bool in_scope;
	struct figures figures;
};

/* Returns an array of struct glance_row. Library lines have what no line in scope has. */
GArray *recording_glance(const struct recording *recording);

#endif
