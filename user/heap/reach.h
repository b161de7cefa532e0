/*
 * Finds the shortest way to each node. Modules come first, then threads, then C. Each gets only
 * what those before it do not reach, so that a passing reference changes no holder.
 */
#ifndef SCALENE_HEAP_REACH_H
#define SCALENE_HEAP_REACH_H

#include "heap/graph.h"

enum tier {
	UNREACHED, /* garbage, or a block of C's that no object leads to */
	FROM_MODULES,
	FROM_THREADS,
	FROM_C,
};

struct reach {
	uint32_t count;
	uint32_t
		*order; /* the nodes that were reached, each after the one that it was reached by */
	uint32_t *via;  /* for each node that one, or NO_NODE if it is a root */
	uint8_t *tiers; /* for each node */
	double garbage_bytes;
};

/* `roots` is the array of struct root that the graph was made with. */
struct reach reach_find(const struct graph *graph, const GArray *roots);
void reach_clear(struct reach *reach);

/* Whether a reference counts towards keeping its target alive. */
static inline bool reach_counts(const struct reach *reach, uint32_t from, uint32_t to)
{
	return reach->tiers[from] == reach->tiers[to];
}

#endif
