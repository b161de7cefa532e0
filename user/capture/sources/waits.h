/* Time off the CPU. BPF sums it in a few slots for each thread, and each slot has a stack. */
#ifndef SCALENE_CAPTURE_SOURCES_WAITS_H
#define SCALENE_CAPTURE_SOURCES_WAITS_H

#include "capture/process.h"

/* The stack of the wait that the thread began last, or NULL. */
struct tally *waits_latest(struct thread *thread);
/* Of the idle time, what went to threads that waited only for a CPU. */
void waits_add_queued(struct context *context, int64_t queued_ns);

struct wait {
	int64_t wait_ns, idle_ns;
	bool for_gil, for_cpu;
};
/* For one that BPF did not time, and that lasted until the process's clock. */
void waits_add(struct process *process, struct tally *tally, struct wait wait);

/* BPF stops timing waits. Where it last saw brief ones stands for those that follow. */
void waits_end_spell(struct process *process);
bool waits_were_brief_at(struct thread *thread, const struct tally *tally);
/* Unless the last spell saw such a place, or the thread `is_confirmed` at one, they go on no line.
 */
void waits_add_brief(struct process *process, struct thread *thread, int64_t wait_ns,
		     int64_t idle_ns, bool is_confirmed);

#endif
