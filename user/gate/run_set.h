/* The runs of one side of a comparison, as read from its profiles. */
#ifndef SCALENE_GATE_RUN_SET_H
#define SCALENE_GATE_RUN_SET_H

#include "gate/problems.h"
#include "profile/functions.h"
#include "profile/runs.h"

enum side {
	BASE,
	NEW,
	SIDES
};

struct run_set {
	struct profile *sum; /* of its runs; NULL for the base if there is none */
	struct function_table *functions;
	GArray *runs;   /* struct run */
	unsigned first; /* the index of its first run among those of both sides */
};

struct paths {
	char **names;
	size_t count;
};

/* Refuses profiles that cannot be read, and runs that failed, are empty or lost too much. */
void run_set_load(struct run_set *set, enum side side, struct paths paths, unsigned first,
		  struct problems problems);
void run_set_clear(struct run_set *set);

/* Whether every run has this measure, taken in the same way. */
bool run_set_measures(const struct run_set *set, enum measure measure, bool by_function);
bool run_set_is_lower_bound(const struct run_set *set, enum measure measure);

static inline unsigned run_set_count(const struct run_set *set)
{
	return set->runs ? set->runs->len : 0;
}

#endif
