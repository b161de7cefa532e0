/*
 * Growth of the heap that an audit has moved from the lines that set it off to those that caused
 * it, and what else a look at a running process finds. It is applied only in a summary, so it can
 * be thrown away.
 */
#ifndef SCALENE_RECORDING_CORRECTIONS_H
#define SCALENE_RECORDING_CORRECTIONS_H

#include "recording/account.h"
#include "recording/tally.h"
#include "recording/trend.h"

/* One that shows across intervals. */
struct slow_leak {
	double mb_per_sec; /* 0 if there is none */
	double likelihood;
	const char *evidence; /* as in struct leak */
};

/* For one tally. */
struct correction {
	int64_t disowned_bytes, adopted_bytes;
	int64_t disproved_bytes; /* growth that it had for a while, until its keeper was found */
	struct trend adopted;
	double suspicion;          /* above 0, its line may be what grows */
	bool keeps_blocks;         /* they were found alive, from many parts of the run */
	bool is_in_reused_objects; /* all that it holds may have been handed on by a free list */
	int64_t in_use_bytes;
	struct slow_leak slow_leak;
	bool is_sawtooth; /* its line has grown in earlier intervals, and let go again */
};

/* Starts zeroed. */
struct corrections {
	GHashTable *by_tally; /* NULL while there are none */
	struct trend unexplained;
	int64_t unplaced_bytes;        /* disowned, and adopted by none */
	GHashTable *in_use_bytes;      /* by the rows of processes; NULL while there are none */
	double slow_growth_mb_per_sec; /* across intervals, and on no line */
};

void corrections_clear(struct corrections *corrections);
void corrections_add_all(struct corrections *corrections, const struct corrections *more);

void corrections_add(struct corrections *corrections, const struct tally *tally,
		     struct correction more);
void corrections_add_unplaced(struct corrections *corrections, int64_t bytes);
/* Steady growth that no line explains. */
void corrections_add_unexplained(struct corrections *corrections, struct trend trend);
void corrections_add_slow_growth(struct corrections *corrections, double mb_per_sec);
/* All that a running process holds, on its stacks or not. */
void corrections_add_process(struct corrections *corrections, const struct recorded_task *process,
			     int64_t in_use_bytes);
double corrections_in_use_mb(const struct corrections *corrections,
			     const struct recorded_task *process);
/* Returns NULL if it has none. */
const struct correction *corrections_for(const struct corrections *corrections,
					 const struct tally *tally);

void correction_add(struct correction *sum, struct correction more);
/* Whether the growth that the ledger gave it is not to be believed. */
bool correction_moves_growth(const struct correction *correction);
/* The holding that gives the peak of a row with this sum of corrections. */
const struct holding *correction_believed_holding(const struct correction *correction,
						  const struct account *account);

#endif
