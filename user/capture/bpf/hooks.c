#include "capture/bpf/hooks.h"

#include "capture/bpf/polled_waits.h"
#include "capture/budgets.h"
#include "capture/governor.h"
#include "capture/preloaded.h"
#include "capture/probe_windows.h"
#include "capture/sources/contention.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/object_budget.h"
#include "capture/sources/owned_memory.h"

#define MIN_STEP_NS NS_PER_MS
/* Probes on libc's wrappers take over from the hook on all calls once they would have saved this.
 */
#define WORTHWHILE_NS (5 * NS_PER_MS)
#define TRAP_NS 2000
#define NEGLIGIBLE_PARTS 1000
#define MAPPING_CHECK_PAUSE_NS NS_PER_SEC
/* What the tracepoints leave unspent is lent to one that can then stay on. */
#define LENDABLE_PART (PART_FOR_SWITCHES + PART_FOR_CALLS + PART_FOR_FAULTS)
#define MAX_SPARE_NS (50 * NS_PER_MS)
#define USUAL_OVER_NS (500 * NS_PER_MS)
/* Of --overhead. Between a program's own work, a tracepoint can cost twice what is metered. */
#define STORM_PART 0.5
#define NOTABLE_GAP 0.01
/* Switching a hook costs us something for each process, so an agent does it more rarely. */
#define AGENT_WINDOWS 10

static const struct {
	double part;
	int64_t burst_ns, window_ns;
	/* A program cannot time the way to it and back. These are as in a virtual machine. */
	int64_t way_ns;
} budgets[HOOKS] = {
	/* Beside a target that sleeps, the first rate lasts about as long as for a busy one. */
	[HOOK_CLOCK] = { PART_FOR_CLOCK, 20 * NS_PER_MS, 20 * NS_PER_MS, 10000 },
	[HOOK_SWITCHES] = { PART_FOR_SWITCHES, 100 * NS_PER_MS, 2 * NS_PER_MS, 50 },
	[HOOK_CALLS] = { PART_FOR_CALLS, 250 * NS_PER_MS, 5 * NS_PER_MS, 70 },
	[HOOK_FAULTS] = { PART_FOR_FAULTS, 150 * NS_PER_MS, 5 * NS_PER_MS, 50 },
};

struct group {
	struct governor governor;
	double rate, usual_rate; /* of its cost while it is on: in its last step, and of late */
	bool is_off;
	int64_t cost_ns, missed_ns; /* in this recording */
};

struct hooks {
	struct kernel *kernel;
	const struct processes *processes;
	struct polled_waits *polled_waits;
	struct group groups[HOOKS];
	GArray *meters;      /* struct meters, for each CPU */
	int64_t governed_ns; /* 0 while paused */
	int64_t watched_ns;  /* in this recording */
	int64_t saving_ns;   /* that the wrappers' probes would have made */
	int64_t spare_ns;
};

/* Since the last reading, each on the CPU where it is most. */
struct spending {
	int64_t costs_ns[HOOKS];
	int64_t saving_ns;
};

static struct governor full_governor(const struct capture_options *options, enum hook hook)
{
	double percent = options->overhead_percent;
	return governor_start(percent / 100 * budgets[hook].part,
			      budget_burst_ns(budgets[hook].burst_ns, percent / 100),
			      budgets[hook].window_ns * (options->is_agent ? AGENT_WINDOWS : 1),
			      options->exact || percent == 0);
}

struct hooks *hooks_create(struct kernel *kernel, const struct processes *processes)
{
	struct hooks *hooks = g_new0(struct hooks, 1);
	hooks->kernel = kernel;
	hooks->processes = processes;
	hooks->polled_waits = polled_waits_create(processes);
	for (int hook = 0; hook < HOOKS; hook++)
		hooks->groups[hook].governor = full_governor(processes->context->options, hook);
	return hooks;
}

void hooks_destroy(struct hooks *hooks)
{
	if (!hooks)
		return;
	polled_waits_destroy(hooks->polled_waits);
	g_clear_pointer(&hooks->meters, g_array_unref);
	g_free(hooks);
}

static struct spending read_meters(struct hooks *hooks)
{
	struct spending most = { 0 };
	int64_t trap_ns = 0;
	g_autoptr(GArray) earlier = hooks->meters;
	hooks->meters = kernel_meters(hooks->kernel);
	for (guint cpu = 0; earlier && cpu < MIN(earlier->len, hooks->meters->len); cpu++) {
		const struct meter *from = g_array_index(earlier, struct meters, cpu).of;
		const struct meter *to = g_array_index(hooks->meters, struct meters, cpu).of;
		for (int hook = 0; hook < HOOKS; hook++) {
			int64_t working =
				(int64_t)(to[hook].working_calls - from[hook].working_calls);
			int64_t idle = (int64_t)(to[hook].idle_calls - from[hook].idle_calls);
			int64_t way_ns = (idle + working) * budgets[hook].way_ns;
			int64_t inside_ns = (int64_t)(to[hook].inside_ns - from[hook].inside_ns);
			most.costs_ns[hook] = MAX(most.costs_ns[hook], way_ns + inside_ns);
			if (hook == HOOK_CALLS) {
				most.saving_ns = MAX(most.saving_ns, way_ns);
				trap_ns = MAX(trap_ns, working * TRAP_NS);
			}
		}
	}
	most.saving_ns -= trap_ns;
	return most;
}

void hooks_resume(struct hooks *hooks)
{
	read_meters(hooks);
	hooks->governed_ns = now_ns();
	if (hooks->groups[HOOK_SWITCHES].is_off)
		polled_waits_start(hooks->polled_waits);
}

void hooks_pause(struct hooks *hooks)
{
	polled_waits_stop(hooks->polled_waits);
	polled_waits_settle(hooks->polled_waits);
	hooks->governed_ns = 0;
}

static void set_hook(struct hooks *hooks, enum hook hook, bool on)
{
	struct group *group = &hooks->groups[hook];
	if (on != group->is_off)
		return;
	if (!kernel_set_hook(hooks->kernel, hook, on)) {
		governor_exhaust(&group->governor);
		return;
	}
	group->is_off = !on;
	if (hook == HOOK_SWITCHES && on) {
		polled_waits_stop(hooks->polled_waits);
		kernel_resume_waits(hooks->kernel);
	} else if (hook == HOOK_SWITCHES) {
		polled_waits_start(hooks->polled_waits);
	}
}

static bool lacks_wrappers(struct process *process)
{
	return process_is_running(process) && !probe_windows_of(process)->open[GROUP_WRAPPERS];
}

static bool needs_calls(const struct hooks *hooks)
{
	FOR_EACH_PROCESS(process, hooks->processes->by_id)
	if (lacks_wrappers(process))
		return true;
	return !hooks_want_wrappers(hooks);
}

/* What a process unmapped unseen must not stay on its line. Returns whether blocks were missed. */
static bool mend_mappings(const struct hooks *hooks, struct process *process, int64_t time_ns)
{
	struct gap {
		bool is_known, is_unchecked;
		int64_t next_check_ns;
		uint64_t lost_events;
	};
	static const struct state_type type = { .size = sizeof(struct gap) };
	struct gap *gap = states_get(&process->states, &type);
	bool is_unseen = hooks->groups[HOOK_CALLS].is_off && lacks_wrappers(process);
	uint64_t lost = kernel_losses(hooks->kernel, LOST_MEMORY_EVENTS);
	gap->is_unchecked |= is_unseen || (gap->is_known && lost != gap->lost_events);
	gap->is_known = true;
	gap->lost_events = lost;
	if (is_unseen)
		heap_extent_fall_behind(process);
	if (gap->is_unchecked && process_is_running(process) && time_ns >= gap->next_check_ns) {
		process_set_clock(process, time_ns);
		owned_memory_check_mappings(process);
		if (!preloaded_is_expected(process, time_ns))
			heap_extent_catch_up(process);
		gap->is_unchecked = is_unseen;
		gap->next_check_ns =
			time_ns + context_poll_pause_ns(process->context, MAPPING_CHECK_PAUSE_NS);
	}
	return is_unseen && !preloaded_is_expected(process, time_ns);
}

static void govern_calls(struct hooks *hooks, int64_t time_ns, int64_t run_ns, int64_t saving_ns)
{
	struct group *group = &hooks->groups[HOOK_CALLS];
	if (!group->is_off && !group->governor.unlimited)
		hooks->saving_ns = CLAMP(hooks->saving_ns + saving_ns - run_ns / NEGLIGIBLE_PARTS,
					 0, 2 * WORTHWHILE_NS);
	set_hook(hooks, HOOK_CALLS, group->governor.open && needs_calls(hooks));
	bool misses = false;
	FOR_EACH_PROCESS(process, hooks->processes->by_id)
	misses |= mend_mappings(hooks, process, time_ns);
	group->missed_ns += misses ? run_ns : 0;
}

static void govern_clock(struct hooks *hooks)
{
	struct context *context = hooks->processes->context;
	struct governor *governor = &hooks->groups[HOOK_CLOCK].governor;
	if (!governor->open) {
		cpu_clock_slow_down(context);
		*governor = full_governor(context->options, HOOK_CLOCK);
	}
}

/* When it would have spent what it has, at the rate of its last step. */
static int64_t due_ns(const struct group *group, int64_t time_ns)
{
	const struct governor *governor = &group->governor;
	if (group->is_off || governor->unlimited || group->rate <= governor->share)
		return INT64_MAX;
	double left_ns = (double)governor->balance_ns / (group->rate - governor->share);
	return time_ns + (int64_t)CLAMP(left_ns, MIN_STEP_NS, NS_PER_SEC);
}

static void note_rate(struct group *group, int64_t cost_ns, int64_t run_ns)
{
	group->rate = (double)cost_ns / (double)run_ns;
	group->usual_rate +=
		(group->rate - group->usual_rate) * MIN((double)run_ns / USUAL_OVER_NS, 1);
}

static double ceiling_of(const struct hooks *hooks)
{
	return hooks->processes->context->options->overhead_percent / 100;
}

/* Returns the part of its cost that the others pay. */
static int64_t lend(struct hooks *hooks, const struct group *group, int64_t cost_ns, int64_t run_ns)
{
	const struct governor *governor = &group->governor;
	int64_t excess_ns = cost_ns - (int64_t)(governor->share * (double)run_ns);
	if (excess_ns < 0 && governor->balance_ns == governor->burst_ns)
		hooks->spare_ns = MIN(hooks->spare_ns - excess_ns, MAX_SPARE_NS);
	double lendable = ceiling_of(hooks) * LENDABLE_PART;
	int64_t lent_ns = group->usual_rate < lendable ? CLAMP(excess_ns, 0, hooks->spare_ns) : 0;
	hooks->spare_ns -= lent_ns;
	return lent_ns;
}

/*
 * In a storm a spell sees next to nothing, and serves only to find out if that is over. So it is
 * halved, which leaves room for what no meter sees: our waking, and our reads of the target. The
 * target's brief waits are shared out by what their spells see, and need them whole.
 */
static void step_governor(struct hooks *hooks, enum hook hook, int64_t run_ns, int64_t cost_ns)
{
	struct group *group = &hooks->groups[hook];
	bool was_open = group->governor.open;
	bool is_needed = hook == HOOK_SWITCHES && polled_waits_were_brief(hooks->polled_waits);
	if (governor_step(&group->governor, run_ns, cost_ns) && !was_open && !is_needed &&
	    group->rate > ceiling_of(hooks) * STORM_PART)
		governor_charge(&group->governor, group->governor.balance_ns / 2);
}

int64_t hooks_govern(struct hooks *hooks)
{
	int64_t time_ns = now_ns();
	int64_t run_ns = time_ns - hooks->governed_ns;
	if (!hooks->governed_ns)
		return INT64_MAX;
	if (run_ns < MIN_STEP_NS)
		return hooks->governed_ns + MIN_STEP_NS;
	hooks->governed_ns = time_ns;
	hooks->watched_ns += run_ns;

	struct spending spent = read_meters(hooks);
	int64_t earning_ns = contention_earning_ns(hooks->processes->context, run_ns);
	for (int hook = 0; hook < HOOKS; hook++) {
		struct group *group = &hooks->groups[hook];
		int64_t cost_ns = spent.costs_ns[hook];
		group->cost_ns += cost_ns;
		object_budget_note_other(hooks->processes->context, cost_ns);
		if (!group->is_off)
			note_rate(group, cost_ns, run_ns);
		else if (hook != HOOK_CALLS)
			group->missed_ns += run_ns;
		if (hook != HOOK_CLOCK) {
			governor_watch_for_storm(&group->governor, run_ns, cost_ns,
						 ceiling_of(hooks) * STORM_PART);
			cost_ns -= lend(hooks, group, cost_ns, earning_ns);
		}
		/* A tick costs whoever runs, so a program with less of a CPU pays for fewer. */
		step_governor(hooks, hook, hook == HOOK_CLOCK ? run_ns : earning_ns, cost_ns);
	}
	govern_clock(hooks);
	govern_calls(hooks, time_ns, run_ns, spent.saving_ns);
	set_hook(hooks, HOOK_FAULTS, hooks->groups[HOOK_FAULTS].governor.open);
	set_hook(hooks, HOOK_SWITCHES, hooks->groups[HOOK_SWITCHES].governor.open);

	int64_t next_ns = polled_waits_step(hooks->polled_waits);
	for (int hook = 0; hook < HOOKS; hook++)
		next_ns = MIN(next_ns, due_ns(&hooks->groups[hook], time_ns));
	return next_ns;
}

bool hooks_want_wrappers(const struct hooks *hooks)
{
	return hooks->saving_ns >= WORTHWHILE_NS;
}

void hooks_flush(struct hooks *hooks)
{
	polled_waits_settle(hooks->polled_waits);
}

void hooks_rotate(struct hooks *hooks)
{
	polled_waits_forget_stacks(hooks->polled_waits);
	hooks->watched_ns = 0;
	for (int hook = 0; hook < HOOKS; hook++)
		hooks->groups[hook].cost_ns = hooks->groups[hook].missed_ns = 0;
}

static bool missed_much(const struct hooks *hooks, enum hook hook)
{
	return (double)hooks->groups[hook].missed_ns / (double)MAX(hooks->watched_ns, 1) >=
	       NOTABLE_GAP;
}

#define WHY_OFF "came too often on this host to be watched within --overhead"

void hooks_describe(const struct hooks *hooks, struct profile *profile)
{
	static const enum cost costs[HOOKS] = { [HOOK_CLOCK] = COST_CLOCK,
						[HOOK_SWITCHES] = COST_SWITCHES,
						[HOOK_CALLS] = COST_CALLS,
						[HOOK_FAULTS] = COST_FAULTS };
	struct trust *trust = &profile->trust;
	for (int hook = 0; hook < HOOKS; hook++)
		trust->cost_sec[costs[hook]] =
			figure_round((double)hooks->groups[hook].cost_ns / NS_PER_SEC);

	if (missed_much(hooks, HOOK_SWITCHES)) {
		trust->is_estimate[WAIT_SEC] = trust->is_estimate[IDLE_SEC] =
			trust->is_estimate[GIL_WAIT_SEC] = trust->is_lower_bound[GIL_BLOCKING_SEC] =
				true;
		profile_add_note(profile, "Context switches " WHY_OFF ", so waits were sampled.");
	}
	if (missed_much(hooks, HOOK_FAULTS)) {
		trust->is_lower_bound[COPY_ON_WRITE_MB] = trust->is_lower_bound[SHARED_MB] = true;
		profile_add_note(profile,
				 "Page faults " WHY_OFF ", so at times copies on write, shared "
				 "memory and libraries' own pools were seen only as in RAM.");
	}
	if (missed_much(hooks, HOOK_CALLS)) {
		trust->is_lower_bound[MALLOC_MB] = true;
		profile_add_note(profile, "Calls that map memory " WHY_OFF
					  ", so at times even large blocks were missed.");
	}
}
