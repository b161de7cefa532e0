#include "capture/probe_load.h"

static const struct state_type load_type = { .size = sizeof(struct probe_load) };
static const struct state_type thread_trap_type = { .size = sizeof(int64_t) };

static struct probe_load *load_of(struct context *context)
{
	return states_get(&context->states, &load_type);
}

static int64_t *trap_ns_of(struct thread *thread)
{
	return states_get(&thread->states, &thread_trap_type);
}

const struct probe_load *probe_load_of(struct context *context)
{
	return load_of(context);
}

void probe_load_add_cpu(struct process *process, int64_t cpu_ns)
{
	load_of(process->context)->cpu_ns += cpu_ns;
}

void probe_load_add_trap(struct process *process, uint32_t tid, enum probe_group group,
			 int64_t trap_ns)
{
	load_of(process->context)->trap_ns[group] += trap_ns;
	*trap_ns_of(process_thread(process, tid)) += trap_ns;
}

void probe_load_add_event(struct process *process, enum probe_group group)
{
	load_of(process->context)->events[group]++;
}

void probe_load_add_block(struct process *process, int64_t heap_bytes)
{
	probe_load_add_event(process, GROUP_ALLOCATIONS);
	load_of(process->context)->net_heap_bytes += heap_bytes;
}

int64_t probe_load_of_thread_ns(struct thread *thread)
{
	return *trap_ns_of(thread);
}
