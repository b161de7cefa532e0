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
	MEASURE_RESIDENT, /* of the whole run only */
	MEASURE_HELD,
	MEASURE_ALLOCATED,
	MEASURE_COPIED,
	MEASURE_LEAKS,
	MEASURES,
	/* These say how far the others can be trusted. */
	MEASURE_QUEUED = MEASURES, /* the part of the wall time that a busy machine may explain */
	MEASURE_ESTIMATED,         /* the bytes that may belong to another function */
	MEASURE_OVERHEAD,          /* CPU time in the probes */
	MEASURE_GROWTH,            /* MB a second that no leak explains */
	MEASURE_PEAK_ERROR,        /* these are standard errors, from the sampling of blocks */
	MEASURE_HELD_ERROR,
	MEASURE_ALLOCATED_ERROR,
	KEPT_MEASURES,
};

extern const char *const measure_names[KEPT_MEASURES];

static inline bool measure_is_time(enum measure measure)
{
	return measure <= MEASURE_WALL;
}

static inline bool measure_is_peak(enum measure measure)
{
	return measure == MEASURE_PEAK || measure == MEASURE_RESIDENT;
}

/* Seconds, MB or a count. */
struct amounts {
	double of[KEPT_MEASURES];
};

/* The amounts that follow from the figures alone. */
struct amounts amounts_of(const struct figures *figures);
/* The same, but the wall time has all of the waits: other threads and processes run meanwhile. */
struct amounts amounts_of_operation(const struct figures *figures);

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
	enum allocation_source allocation_source;
	bool from_user_space;
	bool is_lower_bound[MEASURES];
	struct amounts totals;
	GArray *functions;  /* struct run_function */
	GArray *operations; /* the same, each with its kind for a file */
};

static inline bool run_is_sampled(const struct run *run)
{
	return run->allocation_source == ALLOCATIONS_PRELOAD;
}

/* An array of struct run that frees what they hold. */
GArray *runs_create(void);
/* Returns the runs that a profile keeps, or else the profile as one run. They are untrusted. */
GArray *runs_of(const struct profile *profile, GError **error);
struct json_t *runs_json(const GArray *runs);

#endif
