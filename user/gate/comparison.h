/* The gate's model: the runs of both sides, their functions in pairs, and what can be compared. */
#ifndef SCALENE_GATE_COMPARISON_H
#define SCALENE_GATE_COMPARISON_H

#include "gate/pairing.h"

struct comparison {
	const struct policy *policy;
	struct run_set sides[SIDES];
	unsigned runs; /* on both sides */
	bool interleaved, same_command;
	double rate_sec; /* if rates are compared, the length that all runs are scaled to */
	bool is_compared[MEASURES];
	double time_doubt; /* a rise in time of up to this share may be only the profiler's */
	GPtrArray
		*subjects; /* struct subject *, the whole run first; empty if a side was refused */
	GPtrArray *operations; /* struct subject * too. Their figures are also those of functions */
	bool compares_operations;
};

/* Reads the sides, and warns of each difference between them that may mislead. */
struct comparison *comparison_create(const struct policy *policy, const struct paths paths[SIDES],
				     struct problems problems);
void comparison_destroy(struct comparison *comparison);

/* Any run of either side, by its index in subject->runs. */
const struct run *comparison_run(const struct comparison *comparison, unsigned index);
/* Whether each side has enough runs to show its own noise. */
bool comparison_knows_spread(const struct comparison *comparison);

static inline bool comparison_has_base(const struct comparison *comparison)
{
	return comparison->sides[BASE].sum != NULL;
}

/* The whole run is number 0. */
static inline const struct subject *subject_at(const struct comparison *comparison, guint index)
{
	return comparison->subjects->pdata[index];
}

#endif
