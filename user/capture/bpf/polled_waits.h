/*
 * Waits while context switches are not watched. A wait that outlasts the reading of its stack is
 * sampled by the wall clock. The scheduler's counts give the sum of the briefer ones, and the last
 * spell of watching says where they were.
 */
#ifndef SCALENE_CAPTURE_BPF_POLLED_WAITS_H
#define SCALENE_CAPTURE_BPF_POLLED_WAITS_H

#include "capture/processes.h"

struct polled_waits;

struct polled_waits *polled_waits_create(const struct processes *processes);
void polled_waits_destroy(struct polled_waits *waits);

/* Call it when a spell of watching has ended, and its events have been handled. */
void polled_waits_start(struct polled_waits *waits);
void polled_waits_stop(struct polled_waits *waits);
/* Returns when it is next due. */
int64_t polled_waits_step(struct polled_waits *waits);

/* Charges all that has been waited, without waiting for more evidence of where. */
void polled_waits_settle(struct polled_waits *waits);
/* The recording is a new one. */
void polled_waits_forget_stacks(struct polled_waits *waits);

/* Whether any thread has had brief waits since the last start. */
bool polled_waits_were_brief(const struct polled_waits *waits);

#endif
