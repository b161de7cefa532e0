/* What is kept of each run, so that diff can tell a change from noise. docs/ci.md has the JSON. */
#ifndef SCALENE_PROFILE_RUNS_H
#define SCALENE_PROFILE_RUNS_H

#include "profile/profile.h"

#define MAX_RUNS 1000

/* What can be compared or given a budget. Times come first, then sizes. */
enum measure {
	MEASURE_CPU,
	MEASURE_PYTHON,
	MEASURE_NATIVE,
	MEASURE_KERNEL,
	MEASURE_INCLUSIVE,
	MEASURE_WALL,
	MEASURE_PEAK,
	MEASURE_HELD,
	MEASURE_ALLOCATED,
	MEASURE_COPIED,
	MEASURE_LEAKS,
	MEASURES,
	/* These say how far the others can be trusted. */
	MEASURE_QUEUED = MEASURES, /* the part of the wall time that a busy machine may explain */
	MEASURE_ESTIMATED,         /* the bytes that may belong to another function */
	MEASURE_OVERHEAD,          /* CPU time in the probes */
	KEPT_MEASURES,
};

extern const char *const measure_names[KEPT_MEASURES];

static inline bool measure_is_time(enum measure measure)
{
	return measure <= MEASURE_WALL;
}

/* Seconds, MB or a count. */
struct amounts {
	double of[KEPT_MEASURES];
};

/* The amounts that follow from the figures alone. */
struct amounts amounts_of(const struct figures *figures);

struct run_function {
	char *file, *name;
	struct amounts amounts;
};

enum memory_source {
	MEMORY_NONE,
	MEMORY_RESIDENT,
	MEMORY_ALLOCATIONS,
	MEMORY_SOURCES
};

struct run {
	double start_epoch_sec, elapsed_sec;
	double period_sec, samples;
	double lost_share; /* of the worst-hit kind of event */
	double allocation_coverage;
	int status; /* the program's, where it is known */
	enum memory_source memory;
	bool is_lower_bound[MEASURES];
	struct amounts totals;
	GArray *functions; /* struct run_function */
};

/* An array of struct run that frees what they hold. */
GArray *runs_create(void);
/* Returns the runs that a profile keeps, or else the profile as one run. They are untrusted. */
GArray *runs_of(const struct profile *profile, GError **error);
struct json_t *runs_json(const GArray *runs);

#endif
