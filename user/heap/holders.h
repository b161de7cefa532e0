/* Picks the nodes that keep the most alive, and lists them as a tree with their paths. */
#ifndef SCALENE_HEAP_HOLDERS_H
#define SCALENE_HEAP_HOLDERS_H

#include "heap/paths.h"
#include "profile/heap.h"

/* It lists nothing if the budget runs out. */
void holders_list(const struct path_sources *sources, struct heap *heap);

#endif
