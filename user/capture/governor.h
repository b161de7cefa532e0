/* A token bucket that decides when a group of probes may be attached. It only does sums. */
#ifndef SCALENE_CAPTURE_GOVERNOR_H
#define SCALENE_CAPTURE_GOVERNOR_H

#include "util/util.h"

struct governor {
	bool unlimited;
	double share;     /* of the run, that traps may take in the long term */
	int64_t burst_ns; /* the most that can be saved up, and the balance at the start */
	int64_t balance_ns;
	bool open;
};

struct governor governor_start(double share, int64_t burst_ns, bool unlimited);

/* Accounts for a stretch of the run. Returns whether the probes should now be attached. */
bool governor_step(struct governor *governor, int64_t run_ns, int64_t trap_ns);

/* Closes it and empties the bucket, unless it is unlimited. */
void governor_exhaust(struct governor *governor);

/* What the allocator's probes saw in one step. */
struct allocator_step {
	int64_t run_ns, trap_ns;
	int64_t cpu_ns; /* outside the traps */
	int64_t blocks, net_bytes;
	bool open;
};

/* Starts zeroed. */
struct allocator_tariff {
	int64_t bulk_spent_ns;
	unsigned bulk_turns;
	bool bulk_is_freeing;
	bool burst_is_spent;
};

/* Returns what the allocator's bucket pays for the traps of that step. */
int64_t tariff_price(struct allocator_tariff *tariff, struct allocator_step step);

#endif
