/* The cycle collector. */
#ifndef SCALENE_CAPTURE_SOURCES_COLLECTOR_H
#define SCALENE_CAPTURE_SOURCES_COLLECTOR_H

#include "capture/process.h"

/* Follows it by its state at each tick, unless its probes are on. */
void collector_add_tick(struct process *process, const struct event *tick, struct tally *tally,
			bool in_trap);

#endif
