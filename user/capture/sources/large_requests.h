/*
 * Who asks malloc for each large size. This probe stays on while small blocks churn, but it gives
 * no address, and realloc can resize a block without it. So it names a line only for a size that is
 * that line's habit, and that no other has asked for.
 */
#ifndef SCALENE_CAPTURE_SOURCES_LARGE_REQUESTS_H
#define SCALENE_CAPTURE_SOURCES_LARGE_REQUESTS_H

#include "capture/process.h"

/* Returns a tally of the line whose chunks have exactly this size, or NULL. */
struct tally *large_requests_only_taker(struct process *process, uint64_t chunk_bytes);

#endif
