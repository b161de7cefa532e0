/* Finds the blocks in all of a process's pages, whichever allocator has them. */
#ifndef SCALENE_HEAP_ALLOCATORS_SURVEY_H
#define SCALENE_HEAP_ALLOCATORS_SURVEY_H

#include "heap/allocators/allocator.h"

/* `stacks` are addresses in the stacks of threads: an array of uint64_t. */
void survey_pages(const struct survey *survey, const GArray *stacks);

#endif
