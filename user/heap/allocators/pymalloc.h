/* The pools of CPython's allocator for small objects. */
#ifndef SCALENE_HEAP_ALLOCATORS_PYMALLOC_H
#define SCALENE_HEAP_ALLOCATORS_PYMALLOC_H

#include "heap/allocators/allocator.h"

allocator_reader pymalloc_read_pool;

#endif
