/* Reads every block once: counts the objects by type and C's blocks by size, and links them. */
#ifndef SCALENE_HEAP_CENSUS_H
#define SCALENE_HEAP_CENSUS_H

#include "heap/allocators/allocator.h"
#include "heap/linker.h"
#include "profile/heap.h"

/*
 * `reader` may read pages that are new since the survey, to which buffers may have moved. This
 * fills in the heap's types, sizes and parts, with all objects counted as live.
 */
void census_take(const struct survey *survey, const struct object_reader *reader,
		 struct linker *linker, struct heap *heap);

#endif
