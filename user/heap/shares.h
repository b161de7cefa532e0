/*
 * Objects that two containers both hold are kept alive by neither. This gathers them by the large
 * thing that they were reached through, so that they still get a name.
 */
#ifndef SCALENE_HEAP_SHARES_H
#define SCALENE_HEAP_SHARES_H

#include "heap/reach.h"

/* A node with all that only it keeps alive. */
struct retained {
	double bytes, objects;
};

struct share {
	uint32_t dominator; /* or NO_NODE */
	uint32_t through;
	uint32_t also_through; /* or NO_NODE */
	uint32_t example;
	struct retained sum;
};

/* Returns an array of struct share: those of at least `least_bytes`, of nodes that each have less.
 */
GArray *shares_find(const struct graph *graph, const struct reach *reach,
		    const uint32_t *dominators, const struct retained *retained,
		    double least_bytes);

#endif
