/* The segments of the allocator that free-threaded CPython uses. */
#ifndef SCALENE_HEAP_ALLOCATORS_MIMALLOC_H
#define SCALENE_HEAP_ALLOCATORS_MIMALLOC_H

#include "heap/allocators/allocator.h"

allocator_reader mimalloc_read_segment;

#endif
