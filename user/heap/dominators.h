/* A node's dominator is the nearest one that every way to it passes through: its sole holder. */
#ifndef SCALENE_HEAP_DOMINATORS_H
#define SCALENE_HEAP_DOMINATORS_H

#include "heap/reach.h"

/*
 * Returns that of each node that was reached, or NO_NODE where it has none. The caller frees the
 * array. It is NULL if the budget ran out.
 */
uint32_t *dominators_find(const struct graph *graph, const struct reach *reach,
			  struct budget *budget);

#endif
