/* Sends each record from the ring buffer to the code that knows what it means. */
#ifndef SCALENE_CAPTURE_EVENTS_H
#define SCALENE_CAPTURE_EVENTS_H

#include "capture/processes.h"

/* A record is a struct event and what follows it, or a struct code_part. */
void events_handle(struct processes *processes, const void *record);

/* Whether anything takes events of this kind. */
bool events_are_handled(enum event_kind kind);

#endif
