/* The interpreter's cache of attributes, which keeps each name that was looked up alive. */
#ifndef SCALENE_CPYTHON_TYPE_CACHE_H
#define SCALENE_CPYTHON_TYPE_CACHE_H

#include "cpython/objects.h"

/* Returns its address, or 0. Only one that places names by their addresses is found: from 3.10. */
uint64_t type_cache_find(const struct object_reader *reader);
/* Returns those of the objects that are its names, as uint64_t; none if it cannot be read. */
GArray *type_cache_names(int memory_fd, uint64_t cache, const uint64_t *objects, unsigned count);

#endif
