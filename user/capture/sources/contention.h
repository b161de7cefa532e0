/*
 * Budgets are earned by the clock on the wall, but paid from the program's CPU time. One that is
 * kept waiting for a CPU, by its neighbours or by a quota, must earn less.
 */
#ifndef SCALENE_CAPTURE_SOURCES_CONTENTION_H
#define SCALENE_CAPTURE_SOURCES_CONTENTION_H

#include "capture/process.h"

/* That thread has run. Only such threads are looked at. */
void contention_observe(struct process *process, uint32_t tid);

/* The part of the time that earns, of late: 1 for what sleeps, or gets a whole CPU. */
double contention_part_of_process(struct process *process);
/* What earns of so long a stretch, for all processes together. */
int64_t contention_earning_ns(struct context *context, int64_t wall_ns);

#endif
