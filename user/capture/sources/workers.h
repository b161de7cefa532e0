/* Finds the Python line that a thread with no Python frames, such as a BLAS worker, is working for.
 */
#ifndef SCALENE_CAPTURE_SOURCES_WORKERS_H
#define SCALENE_CAPTURE_SOURCES_WORKERS_H

#include "capture/process.h"

/* These note whether a thread's latest tick, wait or walk is inside a native library. */
void workers_observe(struct process *process, const struct event *event, struct tally *tally);
void workers_observe_walk(struct process *process, const struct event *walk, struct tally *tally,
			  bool blocked);

/* For a worker's event: its tally under that line's stack. Otherwise, or with no such line, NULL.
 */
struct tally *workers_infer(struct process *process, const struct event *event);
/* The same, but that it falls back on the event's own stack. */
struct tally *workers_resolve(struct process *process, const struct event *event);

/*
 * A worker often takes a large block as a call starts, before any sample shows that call. So its
 * block waits for the next sample, and `take` then gets it with its tally.
 * Returns false, and does nothing, unless the event is a worker's.
 */
typedef void (*block_taker)(struct process *process, const struct event *event,
			    struct tally *tally);
bool workers_defer_block(struct process *process, const struct event *event, block_taker take);
/* Hands over the blocks that start in the span, since it is about to be freed. */
void workers_hand_over(struct process *process, struct span span);

#endif
