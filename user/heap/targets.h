/* Finds the Python processes that the user means by some PIDs. For the main thread only. */
#ifndef SCALENE_HEAP_TARGETS_H
#define SCALENE_HEAP_TARGETS_H

#include "heap/look.h"

struct heap_targets {
	GArray *all;         /* struct heap_target, parents first */
	char *python;        /* the name of the first one's interpreter */
	GPtrArray *refusals; /* char *: why children that may be Python are left out */
};

/* `pids` is an array of pid_t. Each must be Python, or have Python under it. */
bool heap_targets_find(const GArray *pids, bool with_children, struct heap_targets *targets,
		       GError **error);
void heap_targets_clear(struct heap_targets *targets);

#endif
