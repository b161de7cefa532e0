/* Where a thread's latest tick or wait found it. */
#ifndef SCALENE_CAPTURE_SOURCES_LAST_SAMPLE_H
#define SCALENE_CAPTURE_SOURCES_LAST_SAMPLE_H

#include "capture/process.h"

struct last_sample {
	struct tally *tally; /* NULL if there has been none since a gap or a rotation */
	int64_t time_ns;
	bool blocked;
	bool preempted; /* it is blocked only for want of a CPU */
	bool holds_gil;
	bool at_call; /* its instruction may call a C function */
	bool in_library;
	bool needs_unwinding; /* before in_library is known */
	bool is_walk;         /* from user space: it is renewed whenever the thread moves */
	struct native_registers registers;
	__u64 native_stack[NATIVE_STACK_WORDS];
};

const struct last_sample *last_sample_of(struct thread *thread);

/* For an EVENT_TICK or EVENT_BLOCKED with frames. */
void last_sample_note(const struct process *process, struct thread *thread,
		      const struct event *event, struct tally *tally);
/* For a walk from user space, which has no registers. */
void last_sample_note_walk(const struct process *process, struct thread *thread,
			   const struct event *walk, struct tally *tally, bool blocked);

/* Whether it was inside a native library. This does any unwinding that is needed: after a
 * walk, of the thread as it is now. */
bool last_sample_is_in_library(const struct process *process, struct thread *thread);

#endif
