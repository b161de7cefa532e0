/* What the threading and multiprocessing modules know of a running target. */
#ifndef SCALENE_CPYTHON_THREADING_H
#define SCALENE_CPYTHON_THREADING_H

#include "cpython/objects.h"

#define THREADING_MODULE "threading"
#define PROCESS_MODULE "multiprocessing.process"

/* Returns a table from pthreads to their Thread objects. `module` may be 0. */
GHashTable *threading_threads(const struct object_reader *reader, uint64_t module);
/* The Process object that stands for the target itself, or 0. */
uint64_t threading_own_process(const struct object_reader *reader, uint64_t module);
/* Of a Thread or a Process. May return NULL. */
char *threading_name(const struct object_reader *reader, uint64_t object);

#endif
