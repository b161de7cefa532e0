/* What the uprobes have cost the targets. The sources count it, and the governors read it. */
#ifndef SCALENE_CAPTURE_PROBE_LOAD_H
#define SCALENE_CAPTURE_PROBE_LOAD_H

#include "capture/probe_windows.h"

/* Each only ever counts on, from the start of the capture. */
struct probe_load {
	int64_t cpu_ns; /* outside the traps */
	int64_t trap_ns[PROBE_GROUPS], events[PROBE_GROUPS];
	int64_t net_heap_bytes; /* what the allocator's events added to the heap's blocks */
};

const struct probe_load *probe_load_of(struct context *context);

void probe_load_add_cpu(struct process *process, int64_t cpu_ns);
void probe_load_add_trap(struct process *process, uint32_t tid, enum probe_group group,
			 int64_t trap_ns);
void probe_load_add_event(struct process *process, enum probe_group group);
/* An event of GROUP_ALLOCATIONS, with the bytes that it added to the heap's blocks or took away. */
void probe_load_add_block(struct process *process, int64_t heap_bytes);

/* The time that one thread has spent in traps. */
int64_t probe_load_of_thread_ns(struct thread *thread);

#endif
