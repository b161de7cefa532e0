#include "capture/sources/ticks.h"

#include <unistd.h>

#include "capture/probe_load.h"
#include "capture/sources/collector.h"
#include "capture/sources/contention.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/generated_code.h"
#include "capture/sources/pool_workers.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"
#include "capture/sources/stalls.h"
#include "capture/sources/workers.h"

/* Of all CPU time, in the compiled functions themselves. What they call is as much again. */
#define NOTABLE_COMPILED_SHARE 0.2
#define NOTABLE_COMPILED_SEC 0.1

static int64_t *compiled_ns_of(struct context *context)
{
	static const struct state_type type = { sizeof(int64_t), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

static enum metric kind_of_time(struct process *process, const struct event *tick)
{
	if (tick->flags & FLAG_IN_KERNEL)
		return KERNEL_SEC;
	if (!tick->depth)
		return NATIVE_SEC;
	if (runtime_is_foreign(&process->runtime, tick->tick.ip))
		return generated_code_is_interpreters(process, tick) ? PYTHON_SEC : NATIVE_SEC;
	return runtime_is_in_c_call(&process->runtime, tick) ? NATIVE_SEC : PYTHON_SEC;
}

void ticks_add_cpu(struct process *process, struct tally *tally, enum metric kind, int64_t cpu_ns,
		   bool collecting)
{
	static const enum thread_activity activities[] = { [PYTHON_SEC] = ACTIVITY_PYTHON,
							   [NATIVE_SEC] = ACTIVITY_NATIVE,
							   [KERNEL_SEC] = ACTIVITY_KERNEL };
	tally_add_ns(tally, kind, cpu_ns);
	recording_add_activity(
		process->context->recording, tally, collecting ? ACTIVITY_GC : activities[kind],
		context_run_ns(process->context, process->clock_ns - cpu_ns), cpu_ns);
}

static void add_own_time(struct process *process, const struct event *tick, struct tally *tally,
			 bool inferred)
{
	int64_t period_ns = (int64_t)tick->tick.period_ns;
	generated_code_observe(process, tick);
	enum metric kind = kind_of_time(process, tick);
	if (kind == NATIVE_SEC && tally->stack->line) {
		struct native_function *leaf = native_function_at(process->native, tick->tick.ip);
		recorded_line_add_leaf(tally->stack->line, leaf, period_ns);
		if (leaf->is_compiled)
			*compiled_ns_of(process->context) += period_ns;
	}
	if (kind != PYTHON_SEC && tick->flags & FLAG_SENT_C_STACK)
		tally = stacks_add_c_frames(process, tick->tid, tally);
	ticks_add_cpu(process, tally, kind, period_ns, tick->flags & FLAG_COLLECTING);
	if (inferred)
		tally_add_ns(tally, INFERRED_SEC, period_ns);
	if (tick->flags & FLAG_HOLDS_GIL)
		tally_add(tally, GIL_BLOCKING_SEC,
			  (double)period_ns / NS_PER_SEC * (double)tick->tick.gil_waiters);
	if (runtime_is_copying(&process->runtime, tick->tick.ip))
		tally_add_ns(tally, COPY_SEC, period_ns);
	if (runtime_is_allocating(&process->runtime, tick->tick.ip))
		tally_add_ns(tally, ALLOCATOR_SEC, period_ns);
	/* Unlike a trap's, this time stays in the columns, as it must without BPF. */
	if (span_has(process->runtime.preload, tick->tick.ip))
		tally_add_ns(tally, PRELOAD_SEC, period_ns);
}

static void on_tick(struct process *process, const struct event *tick)
{
	struct tally *inferred = workers_infer(process, tick);
	struct tally *tally = inferred ? inferred : stacks_resolve(process, tick);
	int64_t period_ns = (int64_t)tick->tick.period_ns;
	enum probe_group trap = probe_windows_trap_at(process, tick);
	cpu_clock_count(process->context, 1, period_ns);
	contention_observe(process, tick->tid);
	tally_add_bytes(tally, RESIDENT_MB, tick->tick.faults * (uint64_t)getpagesize());
	workers_observe(process, tick, tally);
	if (!inferred) {
		stalls_add_tick(process, tick, tally);
		pool_workers_observe(process, tick->tid, tally);
	}
	struct tally *for_waiter = pool_workers_infer(process, tick->tid, tally, period_ns);
	if (for_waiter)
		tally = inferred = for_waiter;
	collector_add_tick(process, tick, tally, trap != PROBE_GROUPS);

	if (trap == PROBE_GROUPS) {
		add_own_time(process, tick, tally, inferred != NULL);
		probe_load_add_cpu(process, period_ns);
	} else {
		tally_add_ns(tally, OVERHEAD_SEC, period_ns);
		probe_load_add_trap(process, tick->tid, trap, period_ns);
	}
}

static void describe(struct context *context, struct profile *profile)
{
	double compiled_sec = (double)*compiled_ns_of(context) / NS_PER_SEC;
	if (!context->options->native && compiled_sec >= NOTABLE_COMPILED_SEC &&
	    compiled_sec >= NOTABLE_COMPILED_SHARE * figures_cpu_sec(&profile->totals))
		profile_add_note(profile,
				 "Much of the time is in code that mypyc or Cython "
				 "compiled, which has no lines. --native shows its calls.");
}

const struct source ticks_source = { .on = { [EVENT_TICK] = on_tick }, .describe = describe };
