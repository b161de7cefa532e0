/*
 * Sets the kernel's count against the bytes that have owners, and finds what has none. Memory that
 * was freed, and that its allocator keeps, had an owner: it is not unattributed.
 */
#ifndef SCALENE_RECORDING_BALANCE_H
#define SCALENE_RECORDING_BALANCE_H

#include "util/util.h"

/* Starts zeroed. */
struct balance {
	int64_t attributed;
	/* A reading is of a moment that we know only roughly, so it is set against a stretch of
	 * time. */
	struct extremes {
		int64_t least, most;
	} since_last, before_last;
	int64_t explained, unexplained; /* they add up to the last reading */
};

void balance_set_attributed(struct balance *balance, int64_t bytes);
/* Takes how much resident memory has grown since the start. Returns the unattributed bytes. */
int64_t balance_strike(struct balance *balance, int64_t grown_bytes);

#endif
