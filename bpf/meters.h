/* What the programs that run for the whole host cost. All calls are counted, and a few are timed.
 */
#ifndef SCALENE_BPF_METERS_H
#define SCALENE_BPF_METERS_H

#include "common.h"

/* A prime, so that it keeps step with nothing in the kernel. */
#define CALLS_PER_TIMING 61
/* Longer than this, and the CPU was most likely taken away meanwhile. */
#define LONGEST_TIMING_NS 200000

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct meters);
} meters __weak SEC(".maps");

static __always_inline struct meter *meter_of(enum hook hook)
{
	__u32 zero = 0;
	struct meters *all = bpf_map_lookup_elem(&meters, &zero);
	return all ? &all->of[hook] : NULL;
}

/* Counts a call that takes next to no time. */
static __always_inline void meter_count(enum hook hook)
{
	struct meter *meter = meter_of(hook);
	if (meter)
		meter->idle_calls++;
}

/* Counts a call that has work to do. Pass the result to meter_stop(). */
static __always_inline __u64 meter_start(enum hook hook)
{
	struct meter *meter = meter_of(hook);
	return meter && ++meter->working_calls % CALLS_PER_TIMING == 0 ? bpf_ktime_get_ns() : 0;
}

static __always_inline void meter_stop(enum hook hook, __u64 start_ns)
{
	struct meter *meter = start_ns ? meter_of(hook) : NULL;
	if (!meter)
		return;
	__u64 took_ns = bpf_ktime_get_ns() - start_ns;
	if (took_ns < LONGEST_TIMING_NS)
		meter->inside_ns += took_ns * CALLS_PER_TIMING;
}

#endif
