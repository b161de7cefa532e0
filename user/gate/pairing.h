/* Finds each function on both sides, through other roots, moves and new names. */
#ifndef SCALENE_GATE_PAIRING_H
#define SCALENE_GATE_PAIRING_H

#include "gate/policy.h"
#include "gate/run_set.h"

/* The whole run, or a function or an operation as it is on both sides. */
struct subject {
	struct code_name code; /* its latest; the path is short if it is in the working directory */
	struct code_name old_code; /* if it was renamed or moved to another file */
	uint32_t line;
	bool is_on[SIDES];
	const struct named_function *function[SIDES]; /* may be NULL even so */
	GHashTable *body[SIDES];                      /* see function_body() */
	bool is_edited, is_ignored;
	struct amounts *runs;          /* those of the base, then the new ones */
	struct operation_parts *parts; /* NULL unless it is an operation */
};

/* Returns struct subject *, the whole run first. They point into the sides. */
GPtrArray *subjects_pair(const struct run_set sides[SIDES], const struct policy *policy,
			 struct problems problems);

/* Returns what follows the directory in the path, or else the whole path. */
const char *path_within(const char *path, const char *directory);

#endif
