/* The types whose dead objects CPython keeps for the next of their kind, with no call to free. */
#ifndef SCALENE_CPYTHON_FREE_LISTS_H
#define SCALENE_CPYTHON_FREE_LISTS_H

#include "cpython/runtime.h"

/* A tuple of 20 items. */
#define MAX_FREE_LISTED_BYTES 216

#define FREE_LIST_HEAD_WORDS 4

/* Whether a block that starts with these words holds such an object. */
bool free_list_takes(const struct runtime *runtime, const uint64_t words[FREE_LIST_HEAD_WORDS]);

#endif
