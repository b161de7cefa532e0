/* The types whose dead objects CPython keeps for the next of their kind, with no call to free. */
#ifndef SCALENE_CPYTHON_FREE_LISTS_H
#define SCALENE_CPYTHON_FREE_LISTS_H

#include "cpython/runtime.h"

/* A tuple of 20 items. */
#define MAX_FREE_LISTED_BYTES 216

/* Whether the block at this address holds such an object. False if it cannot be read. */
bool free_list_takes(const struct runtime *runtime, int memory_fd, uint64_t block);

#endif
