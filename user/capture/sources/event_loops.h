/* Tells from a stack whether its thread is in an event loop, or in one of a loop's callbacks. */
#ifndef SCALENE_CAPTURE_SOURCES_EVENT_LOOPS_H
#define SCALENE_CAPTURE_SOURCES_EVENT_LOOPS_H

#include "capture/process.h"

struct loop_place {
	enum {
		NO_LOOP,
		IN_LOOP, /* in its own code, where a wait means that it has nothing to do */
		IN_CALLBACK,
	} kind;
	guint outer_frames; /* of a callback: those of the loop and its callers */
};

struct loop_place event_loops_place(struct context *context, const struct recorded_stack *stack);

/* Whether a loop waits for work in this system call. */
bool event_loops_poll_in(long system_call);
/* uvloop has no frames, so the line that runs it is known by such a wait under it. */
void event_loops_learn(struct process *process, const struct recorded_stack *polling);
bool event_loops_may_be_frameless(struct process *process);

#endif
