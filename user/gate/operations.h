/* Endpoints, tasks and tests as subjects, and what their stacks say about a change in one. */
#ifndef SCALENE_GATE_OPERATIONS_H
#define SCALENE_GATE_OPERATIONS_H

#include "gate/pairing.h"

/* The stacks of one operation that have some code in common, summed over each side's runs. */
struct operation_part {
	const struct subject *function; /* NULL for code that is not in scope */
	const struct frame *frame;      /* then the innermost, or NULL */
	struct amounts amounts[SIDES];
};

/* What a struct subject has only if it is an operation. The tables hold struct operation_part. */
struct operation_parts {
	GHashTable *by_function; /* the one that is charged */
	GHashTable *by_entry; /* the outermost in scope, such as a fixture; all imports are one */
	double gc_sec[SIDES];
};

/* Returns struct subject *, paired by kind and name. `functions` are from subjects_pair(). */
GPtrArray *operations_pair(const struct run_set sides[SIDES], const GPtrArray *functions,
			   const struct policy *policy);

#endif
