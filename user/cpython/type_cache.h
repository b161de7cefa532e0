/* The interpreter's cache of attributes, which keeps each name that was looked up alive. */
#ifndef SCALENE_CPYTHON_TYPE_CACHE_H
#define SCALENE_CPYTHON_TYPE_CACHE_H

#include "cpython/objects.h"

/* Returns its address, or 0. Only one that places names by their addresses is found: from 3.10. */
uint64_t type_cache_find(const struct object_reader *reader);
/* A set of the addresses of its names. It is empty if the cache cannot be read. */
GHashTable *type_cache_names(int memory_fd, uint64_t cache);

#endif
