/* What clock ticks and waits mean. */
#ifndef SCALENE_CAPTURE_TIME_EVENTS_H
#define SCALENE_CAPTURE_TIME_EVENTS_H

#include "capture/image.h"

/* The group whose trap this tick fell in, or PROBE_GROUPS if it fell in none. */
enum probe_group tick_trap_group(const struct image *image, const struct event *tick);

/* Charges time up to image->clock_ns. `kind` is PYTHON_SEC, NATIVE_SEC or KERNEL_SEC. */
void time_add_cpu(struct image *image, struct tally *tally, enum metric kind, int64_t cpu_ns,
		  bool collecting);
/* Charges a tick that fell in no trap. */
void time_add_tick(struct image *image, const struct event *tick, struct tally *tally,
		   bool inferred);

/* Charges the slot's total to its stack so far. Unless NULL, `next` becomes its stack. */
void time_add_wait(struct image *image, const struct event *event, struct tally *next);

#endif
