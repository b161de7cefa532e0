/* Arithmetic on heaps: over processes, and between two looks. */
#ifndef SCALENE_HEAP_SUMS_H
#define SCALENE_HEAP_SUMS_H

#include "profile/heap.h"

/* Types of one name, and holders of one path, become one. */
void heap_sums_add(struct heap *sum, const struct heap *heap);
/* Gives `heap` its growth since an earlier look. Both are sums. */
void heap_sums_compare(struct heap *heap, const struct heap *before);

#endif
