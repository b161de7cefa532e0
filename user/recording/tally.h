/* What one thread did under one stack. Tallies are the owners in the ledgers. */
#ifndef SCALENE_RECORDING_TALLY_H
#define SCALENE_RECORDING_TALLY_H

#include "recording/recorded_stacks.h"
#include "recording/recorded_tasks.h"

struct tally {
	struct recorded_stack *stack;
	struct recorded_task *thread;
	uint32_t index;               /* in its recording */
	struct figures figures;       /* all but those of what it holds */
	int64_t held[EVIDENCE_KINDS]; /* bytes, in processes that still run */
	int64_t kept_bytes;           /* what those that have ended held to their end */
	double held_variance;         /* of both together, in square bytes, from sampling */
	/* Peaks of the footprint are counted, so that a new one need not visit every tally. */
	uint64_t peak_number;
	int64_t at_peak_bytes;
};

/* Free it with g_free(). */
struct tally *tally_create(struct recorded_stack *stack, struct recorded_task *thread,
			   uint32_t index);

/* Adds to a figure, in the way that its metric combines: see figure_add(). */
void tally_add(struct tally *tally, enum metric metric, double amount);
void tally_add_ns(struct tally *tally, enum metric metric, int64_t ns);
void tally_add_bytes(struct tally *tally, enum metric metric, uint64_t bytes);

/* For the recording, which also keeps the accounts. `peak_number` is that of its last peak. */
void tally_hold(struct tally *tally, enum evidence evidence, int64_t change, uint64_t peak_number);
int64_t tally_at_peak_bytes(const struct tally *tally, uint64_t peak_number);
void tally_add_held_variance(struct tally *tally, double change);
/* Its process is ending, and still holds these. */
void tally_keep(struct tally *tally, int64_t bytes);
/* In the processes that still run. */
int64_t tally_held_bytes(const struct tally *tally);

#endif
