/*
 * Finds where an event loop is kept from running. asyncio and uvloop run each callback in a
 * context, and the interpreter counts the contexts that a thread enters and leaves. So two samples
 * with one count are of one call, however alike the callbacks are.
 */
#ifndef SCALENE_CAPTURE_SOURCES_STALLS_H
#define SCALENE_CAPTURE_SOURCES_STALLS_H

#include "capture/process.h"

void stalls_add_tick(struct process *process, const struct event *tick, const struct tally *tally);

/* A wait begins. `event` has the total of its slot so far, and `found` is what a walk gave. */
void stalls_begin_wait(struct process *process, const struct event *event,
		       const struct event *found, const struct tally *tally);
/* For an EVENT_WAIT_TOTAL, or an EVENT_WAIT_SO_FAR of the wait that has the slot. */
void stalls_count_wait(struct process *process, const struct event *event);

/*
 * For a walk from user space of a blocked thread: adds what it waits for, where that matters, and
 * returns whether it did. That is worth nothing if the thread has moved since the walk. One that is
 * found running gets FLAG_UNREADABLE.
 */
bool stalls_explain_wait(struct process *process, struct event *walk, const struct tally *tally);

/* Without BPF, what a round of sampling knows of a thread. */
struct stall_round {
	const struct event *walk; /* its latest, without the frames */
	const struct tally *tally;
	bool is_blocked;
	int64_t cpu_ns; /* since the last round */
};
void stalls_add_round(struct process *process, struct stall_round round);

#endif
