/* What the readers of each allocator's memory work with. */
#ifndef SCALENE_HEAP_ALLOCATORS_ALLOCATOR_H
#define SCALENE_HEAP_ALLOCATORS_ALLOCATOR_H

#include "cpython/object_types.h"
#include "heap/blocks.h"

struct survey {
	struct pages *pages;
	struct blocks *blocks;
	struct budget *budget;
	const struct object_reader *reader;
	struct object_types *types;
};

/*
 * If the page at this address starts something of the allocator's, it starts the blocks in that,
 * and returns its end. Otherwise it returns 0.
 */
typedef uint64_t allocator_reader(const struct survey *survey, const struct region *region,
				  uint64_t address);

#endif
