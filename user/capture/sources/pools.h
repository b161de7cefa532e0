/* Says so when a library takes memory from a pool of its own, whose blocks we cannot see. */
#ifndef SCALENE_CAPTURE_SOURCES_POOLS_H
#define SCALENE_CAPTURE_SOURCES_POOLS_H

#include "capture/process.h"

/* Counts pages of a reservation that a line has been given for touching them. */
void pools_add_touched(struct process *process, uint64_t bytes);

#endif
