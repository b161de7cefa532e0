/* What blocks, mappings and page faults mean for the ledger. */
#ifndef SCALENE_CAPTURE_MEMORY_EVENTS_H
#define SCALENE_CAPTURE_MEMORY_EVENTS_H

#include "capture/image.h"

/* For EVENT_FREE and EVENT_UNMAP. Most carry no stack, and then `tally` is NULL. */
void memory_release(struct image *image, const struct event *event, struct tally *tally);

/* For the others. Returns false if the ledger had no room for the memory. */
bool memory_acquire(struct image *image, const struct event *event, struct tally *tally);

#endif
