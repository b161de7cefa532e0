/*
 * With no thread and no signal, the library can put its wrapper back only when the program next
 * calls malloc or takes an arena. That is no random time, so what it missed cannot be estimated.
 * The default --overhead does not give up exact volumes for so small a saving.
 */
#include "capture/sources/object_budget.h"

#include "capture/budgets.h"
#include "capture/governor.h"
#include "capture/preloaded.h"
#include "capture/sources/contention.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/source.h"

/* Too short to time. This is in programs of many sizes; in a tight loop it is under half. */
#define CALL_NS 3.0
#define BURST_NS (100 * NS_PER_MS)
#define WINDOW_NS (5 * NS_PER_MS)
/* The others' spells are spread out. Their bursts are not held against a wrapper that is cheap. */
#define MAX_OTHERS_NS (20 * NS_PER_MS)
#define MAX_PART_FOR_OTHERS 0.9

struct budget {
	struct governor governor;
	double owed_ns;
	int64_t others_ns;
	int64_t governed_ns, cpu_ns;
	bool was_spent; /* at any time: a wrapper may stay off for long after that */
};

static struct budget *budget_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct budget) };
	return states_get(&context->states, &type);
}

/* mimalloc serves large blocks through the same wrapper, so that one stays. */
static bool can_rest(struct process *process)
{
	const struct preloaded_process *library = preloaded_process(process);
	return process->context->options->bounds_small_objects && !library->is_by_probes &&
	       library->object_view == OBJECTS_FROM_PYMALLOC;
}

void object_budget_charge(struct process *process, const struct event *block)
{
	if (block->block.size <= MAX_SMALL_OBJECT_BYTES && can_rest(process) &&
	    runtime_is_interpreter(&process->runtime, block->user.ip))
		budget_of(process->context)->owed_ns +=
			CALL_NS * (double)block->block.weight / (double)block->block.size;
}

void object_budget_note_other(struct context *context, int64_t cost_ns)
{
	struct budget *budget = budget_of(context);
	budget->others_ns = MIN(budget->others_ns + cost_ns, MAX_OTHERS_NS);
}

bool object_budget_is_spent(struct process *process)
{
	return can_rest(process) && !budget_of(process->context)->governor.open;
}

static void start(struct context *context)
{
	const struct capture_options *options = context->options;
	double share = options->overhead_percent / 100;
	budget_of(context)->governor = governor_start(share, budget_burst_ns(BURST_NS, share),
						      WINDOW_NS, options->exact || share == 0);
}

static int64_t step(struct context *context, GHashTable *processes)
{
	struct budget *budget = budget_of(context);
	int64_t time_ns = context_now_ns(context);
	int64_t cpu_ns = cpu_clock_sampled_ns(context);
	/* Busy threads each earn their share; a process that sleeps earns that of one. */
	int64_t run_ns = MAX(contention_earning_ns(context, time_ns - budget->governed_ns),
			     cpu_ns - budget->cpu_ns);
	double earned_ns = (double)run_ns * budget->governor.share;
	int64_t others_ns = MIN(budget->others_ns, (int64_t)(earned_ns * MAX_PART_FOR_OTHERS));
	int64_t cost_ns = (int64_t)MIN(budget->owed_ns, NS_PER_SEC) + others_ns;
	budget->others_ns -= others_ns;
	budget->was_spent |= !governor_step(&budget->governor, run_ns, cost_ns);
	budget->owed_ns = 0;
	budget->governed_ns = time_ns;
	budget->cpu_ns = cpu_ns;
	return INT64_MAX;
}

static void describe(struct context *context, struct profile *profile)
{
	if (!budget_of(context)->was_spent)
		return;
	profile->trust.is_lower_bound[MALLOC_MB] = true;
	profile_add_note(profile,
			 "Small objects were made too often to be sampled within --overhead, so at "
			 "times they were missed, and those that were kept are unattributed. "
			 "Without --overhead all are sampled.");
}

const struct source object_budget_source = { .start = start, .step = step, .describe = describe };
