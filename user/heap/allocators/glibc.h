/* The chunks of glibc's malloc. */
#ifndef SCALENE_HEAP_ALLOCATORS_GLIBC_H
#define SCALENE_HEAP_ALLOCATORS_GLIBC_H

#include "heap/allocators/allocator.h"

allocator_reader glibc_read_heap;
allocator_reader glibc_read_mapped_chunk;

#endif
