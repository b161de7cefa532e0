#include "capture/probe_windows.h"

/* Traps go on for a while after the links are closed, longest with perf links. */
#define TRAPS_LINGER_NS (2 * NS_PER_SEC)

static const struct state_type windows_type = { .size = sizeof(struct probe_windows) };
static const struct state_type last_number_type = { .size = sizeof(uint32_t) };

static struct probe_windows *windows_of(struct process *process)
{
	return states_get(&process->states, &windows_type);
}

const struct probe_windows *probe_windows_of(struct process *process)
{
	return windows_of(process);
}

void probe_windows_expect(struct process *process, enum probe_group group)
{
	windows_of(process)->traps_until_ns[group] = INT64_MAX;
}

void probe_windows_open(struct process *process, enum probe_group group)
{
	struct probe_windows *windows = windows_of(process);
	if (group == GROUP_ALLOCATIONS) {
		uint16_t *last = &windows->last_for_allocations;
		windows->open[group] = *last = *last == UINT16_MAX ? FIRST_WINDOW + 1 : *last + 1;
		windows->ended_probed = false;
	} else {
		windows->open[group] =
			++*(uint32_t *)states_get(&process->context->states, &last_number_type);
	}
}

void probe_windows_close(struct process *process, enum probe_group group, int64_t time_ns)
{
	windows_of(process)->open[group] = 0;
	windows_of(process)->traps_until_ns[group] = time_ns + TRAPS_LINGER_NS;
}

void probe_windows_end(struct process *process)
{
	windows_of(process)->ended_probed = windows_of(process)->open[GROUP_ALLOCATIONS] != 0;
}

bool probe_windows_had_gap(struct process *process)
{
	const struct probe_windows *windows = windows_of(process);
	return windows->last_for_allocations > FIRST_WINDOW ||
	       !(windows->open[GROUP_ALLOCATIONS] || windows->ended_probed);
}

const struct probe_set *probe_group_sites(const struct runtime *runtime, enum probe_group group)
{
	const struct probe_set *sets[PROBE_GROUPS] = {
		[GROUP_ALLOCATIONS] = &runtime->libc.allocators,
		[GROUP_LARGE_REQUESTS] = &runtime->large_request_probes,
		[GROUP_COPIES] = &runtime->libc.copiers,
		[GROUP_COLLECTOR] = &runtime->collector_probes,
		[GROUP_IMPORTS] = &runtime->import_probes,
		[GROUP_SAMPLES] = &runtime->sample_probes,
		[GROUP_WRAPPERS] = &runtime->libc.wrappers,
	};
	return sets[group];
}

const struct module *probe_group_module(const struct runtime *runtime, enum probe_group group)
{
	if (group == GROUP_SAMPLES)
		return &runtime->sampler;
	return group == GROUP_COLLECTOR || group == GROUP_IMPORTS ? &runtime->module
								  : &runtime->libc.module;
}

static bool is_at_probe(const struct probe_set *probes, uint64_t ip)
{
	for (unsigned i = 0; i < probes->count; i++)
		if (site_is_trapping(&probes->sites[i], ip))
			return true;
	return false;
}

enum probe_group probe_windows_trap_at(struct process *process, const struct event *tick)
{
	const int64_t *until_ns = windows_of(process)->traps_until_ns;
	for (int group = 0; group < PROBE_GROUPS; group++)
		if (process->clock_ns < until_ns[group] &&
		    is_at_probe(probe_group_sites(&process->runtime, group), tick->tick.ip))
			return group;
	/* The page of the return probe is also where the kernel single-steps the other probes. */
	for (int group = 0; tick->flags & FLAG_IN_RETURN_PROBE && group < PROBE_GROUPS; group++)
		if (process->clock_ns < until_ns[group])
			return group;
	return PROBE_GROUPS;
}
