/* A token bucket that decides when a source of cost may be on. It only does sums. */
#ifndef SCALENE_CAPTURE_GOVERNOR_H
#define SCALENE_CAPTURE_GOVERNOR_H

#include "util/util.h"

struct governor {
	bool unlimited;
	double share;      /* of the run, that traps may take in the long term */
	int64_t burst_ns;  /* the most that can be saved up, and the balance at the start */
	int64_t window_ns; /* the least that is worth opening for: that disturbs the target too */
	int64_t balance_ns;
	int64_t storm_ns; /* how long it has cost more than the ceiling, less how long it has not */
	bool open;
};

struct governor governor_start(double share, int64_t burst_ns, int64_t window_ns, bool unlimited);

/* Accounts for a stretch of the run. Returns whether the probes should now be attached. */
bool governor_step(struct governor *governor, int64_t run_ns, int64_t trap_ns);

/*
 * A burst is for what is soon over. Call this before a step, to forfeit the rest of it once the
 * cost has stayed above `ceiling`, a share of the run, for a second.
 */
void governor_watch_for_storm(struct governor *governor, int64_t run_ns, int64_t cost_ns,
			      double ceiling);

/* For a cost that is no trap. */
void governor_charge(struct governor *governor, int64_t cost_ns);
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
struct trap_cost {
	int64_t bulk_spent_ns;
	unsigned bulk_turns;
	bool bulk_is_freeing;
	bool burst_is_spent;
};

/* Returns what the allocator's bucket pays for the traps of that step. */
int64_t trap_cost_of_step(struct trap_cost *cost, struct allocator_step step);

#endif
