#include "capture/bpf/probes.h"

#include "capture/budgets.h"
#include "capture/governor.h"
#include "capture/preloaded.h"
#include "capture/probe_load.h"
#include "capture/sources/contention.h"
#include "capture/sources/object_budget.h"

#define MAX_PROBED_PROCESSES 128
#define MAX_PROBED_PROCESSES_PERF 8 /* each has up to twenty links that are slow to close */
/* Most forks exec or exit within this time, and would only waste an attachment. */
#define FORK_GRACE_NS (5 * NS_PER_MS)
/* Once a fork has lived less than this, the next ones must outlive it to be probed. */
#define BRIEF_LIFE_NS (50 * NS_PER_MS)
#define LEADER_GRACE_NS (100 * NS_PER_MS)
/* What it costs a process to get all its probes and lose them again; forks wait for that too. */
#define ATTACH_COST_NS (2.0 * NS_PER_MS)
/* The clock measures what traps cost. This floor holds even if it samples them badly. */
#define MIN_EVENT_COST_NS 500
/* The governors must look often once traps take one part in this many of the time. */
#define BUSY_TRAP_PARTS 10
#define BUSY_AFTERMATH_NS (20 * NS_PER_MS)
#define WINDOW_NS (15 * NS_PER_MS)

/* An agent pays for ever, so it pays in full for each link, and makes fewer and longer windows. */
#define AGENT_LINK_COST_NS (5 * NS_PER_MS)
#define AGENT_WINDOW_NS (60 * NS_PER_MS)
#define AGENT_GRACE_NS NS_PER_SEC
#define AGENT_DORMANT_PAUSE_NS (2 * NS_PER_SEC)

static const struct {
	double part_of_overhead;
	int64_t burst_ns;
	enum kernel_loss loss;
} budgets[PROBE_GROUPS] = {
	[GROUP_ALLOCATIONS] = { PART_FOR_ALLOCATIONS, 150 * NS_PER_MS, LOST_MEMORY_EVENTS },
	[GROUP_LARGE_REQUESTS] = { PART_FOR_LARGE_REQUESTS, 30 * NS_PER_MS, LOST_MEMORY_EVENTS },
	[GROUP_COPIES] = { PART_FOR_COPIES, 30 * NS_PER_MS, LOST_COPIES },
	[GROUP_COLLECTOR] = { PART_FOR_COLLECTOR, 15 * NS_PER_MS, LOST_INTERPRETER_EVENTS },
	[GROUP_IMPORTS] = { PART_FOR_IMPORTS, 20 * NS_PER_MS, LOST_INTERPRETER_EVENTS },
	/* These take the place of the first two. */
	[GROUP_SAMPLES] = { PART_FOR_ALLOCATIONS + PART_FOR_LARGE_REQUESTS, 400 * NS_PER_MS,
			    LOST_MEMORY_EVENTS },
	[GROUP_WRAPPERS] = { PART_FOR_WRAPPERS, 50 * NS_PER_MS, LOST_MEMORY_EVENTS },
};

struct group {
	struct governor governor;
	int64_t charged_ns;
	int64_t owed_ns; /* for an agent's links, whose cost must not close the window that they
			    open */
	uint64_t lost_events;
	int64_t watched_ns, on_ns; /* in this recording */
};

struct probes {
	struct probe_options options;
	struct kernel *kernel;
	struct context *context;
	struct links *links;
	struct group groups[PROBE_GROUPS];
	struct trap_cost trap_cost;
	const struct probe_load *load;
	struct probe_load load_at_step, load_at_rotation;
	int64_t governed_ns, busy_until_ns;
	int64_t brief_life_ns;    /* of the last fork that ran Python to its end, if it was brief */
	int64_t counting_from_ns; /* the last resume or rotation */
	bool paused, had_too_many;
	bool is_agents;
	bool is_awake; /* most of an agent's have no probe for most of the time, and are governed
			  rarely */
};

struct watch {
	bool is_on;
	int64_t counted_ns;          /* up to when it is in the coverage */
	int64_t on_ns[PROBE_GROUPS]; /* links_on_ns() at that time */
};

static struct watch *watch_of(struct process *process)
{
	static const struct state_type type = { .size = sizeof(struct watch) };
	return states_get(&process->states, &type);
}

struct probes *probes_create(const struct probe_options *options, struct kernel *kernel,
			     struct links *links, struct context *context)
{
	struct probes *probes = g_new0(struct probes, 1);
	probes->options = *options;
	probes->kernel = kernel;
	probes->context = context;
	probes->links = links;
	probes->load = probe_load_of(context);
	probes->governed_ns = now_ns();
	probes->paused = true;
	probes->is_agents = context->options->is_agent;
	/* An agent's long windows need whole bursts. */
	double burst_share = probes->is_agents ? FULL_BURSTS_SHARE : options->overhead_share;
	for (int group = 0; group < PROBE_GROUPS; group++)
		probes->groups[group].governor = governor_start(
			options->overhead_share * budgets[group].part_of_overhead,
			budget_burst_ns(budgets[group].burst_ns, burst_share),
			probes->is_agents ? AGENT_WINDOW_NS : WINDOW_NS, options->exact);
	return probes;
}

void probes_destroy(struct probes *probes)
{
	g_free(probes);
}

static bool is_left_to_library(struct process *process, enum probe_group group, int64_t time_ns)
{
	return (group == GROUP_ALLOCATIONS || group == GROUP_LARGE_REQUESTS) &&
	       preloaded_is_expected(process, time_ns);
}

static void attach(struct probes *probes, struct process *process, enum probe_group group)
{
	if (!probes->options.enabled[group] || is_left_to_library(process, group, now_ns()) ||
	    !links_attach(probes->links, process, group))
		return;
	probes->is_awake = true;
	if (probes->is_agents)
		probes->groups[group].owed_ns += AGENT_LINK_COST_NS;
	else
		governor_charge(&probes->groups[group].governor,
				(int64_t)(ATTACH_COST_NS * budgets[group].part_of_overhead));
}

static void count_from(struct process *process, int64_t time_ns)
{
	struct watch *watch = watch_of(process);
	watch->counted_ns = time_ns;
	for (int group = 0; group < PROBE_GROUPS; group++)
		watch->on_ns[group] = links_on_ns(process, group, time_ns);
}

/* Adds the watch so far to the coverage. */
static void count_watch(struct probes *probes, struct process *process, int64_t time_ns)
{
	const struct watch *watch = watch_of(process);
	if (probes->paused || !watch->is_on || time_ns < watch->counted_ns)
		return;
	for (int group = 0; group < PROBE_GROUPS; group++) {
		bool is_left = is_left_to_library(process, group, time_ns);
		int by = is_left ? GROUP_SAMPLES : group;
		probes->groups[group].watched_ns += time_ns - watch->counted_ns;
		probes->groups[group].on_ns +=
			is_left && !preloaded_process(process)->is_by_probes
				? time_ns - watch->counted_ns
				: links_on_ns(process, by, time_ns) - watch->on_ns[by];
	}
	count_from(process, time_ns);
}

void probes_watch(struct probes *probes, struct process *process, int64_t from_ns)
{
	watch_of(process)->is_on = true;
	count_from(process, MAX(from_ns, probes->counting_from_ns));
}

void probes_release(struct probes *probes, struct process *process, int64_t time_ns,
		    enum ending why)
{
	struct watch *watch = watch_of(process);
	if (!watch->is_on)
		return;
	time_ns = MAX(time_ns, watch->counted_ns);
	probe_windows_end(process);
	links_detach_all(probes->links, process, time_ns, why == ENDING_AT_EXIT);
	if (why != ENDING_UNUSED)
		count_watch(probes, process, time_ns);
	watch->is_on = false;
	int64_t life_ns = time_ns - process->born_ns;
	if (process->forked && why == ENDING_AT_EXIT && !probes->options.exact)
		probes->brief_life_ns = life_ns < BRIEF_LIFE_NS ? life_ns : 0;
}

void probes_enable(struct probes *probes, enum probe_group group, bool enabled)
{
	probes->is_awake |= enabled;
	probes->options.enabled[group] = enabled;
}

static int max_probed_processes(const struct probes *probes)
{
	if (!probes->options.multi)
		return MAX_PROBED_PROCESSES_PERF;
	return probes->is_agents ? MAX_PROBED_IN_SERVICE : MAX_PROBED_PROCESSES;
}

/*
 * A forked child inherits its parent's breakpoints and may trap on them unseen. So past the
 * limit no process is probed, rather than some.
 */
static bool has_too_many(struct probes *probes)
{
	int watched = 0;
	FOR_EACH_PROCESS(process, probes->context->members)
	watched += watch_of(process)->is_on;
	probes->had_too_many |= watched > max_probed_processes(probes);
	return watched > max_probed_processes(probes);
}

void probes_resume(struct probes *probes)
{
	probes->paused = false;
	bool too_many = has_too_many(probes);
	FOR_EACH_PROCESS(process, probes->context->members)
	for (int group = 0; group < PROBE_GROUPS; group++)
		if (watch_of(process)->is_on && !process->leader_ended_ns &&
		    probes->groups[group].governor.open && !too_many)
			attach(probes, process, group);
	/* An agent has many of these, and no moment at which all must be ready. */
	if (!probes->is_agents)
		links_wait_for_attaching(probes->links);
	probes->counting_from_ns = now_ns();
	FOR_EACH_PROCESS(process, probes->context->members)
	count_from(process, probes->counting_from_ns);
}

void probes_count_coverage(struct probes *probes, int64_t time_ns)
{
	links_notice_drop(probes->links, time_ns);
	FOR_EACH_PROCESS(process, probes->context->members)
	count_watch(probes, process, time_ns);
}

void probes_rotate(struct probes *probes)
{
	for (int group = 0; group < PROBE_GROUPS; group++)
		probes->groups[group].watched_ns = probes->groups[group].on_ns = 0;
	probes->load_at_rotation = *probes->load;
	probes->counting_from_ns = probes->context->start_ns;
	probes->had_too_many = false;
}

void probes_pause(struct probes *probes, int64_t time_ns)
{
	probes_count_coverage(probes, time_ns);
	probes->paused = true;
	FOR_EACH_PROCESS(process, probes->context->members)
	links_detach_all(probes->links, process, time_ns, false);
}

void probes_free_stray_child(struct probes *probes, struct process *parent)
{
	links_wait_for_attaching(probes->links);
	/* Closing a link makes the kernel clear its breakpoints from every process that has no
	 * other. */
	for (int group = 0; group < PROBE_GROUPS; group++)
		if (probe_windows_of(parent)->open[group])
			governor_exhaust(&probes->groups[group].governor);
	links_detach_all(probes->links, parent, now_ns(), false);
}

static bool step_governor(struct probes *probes, enum probe_group which, int64_t run_ns)
{
	struct group *group = &probes->groups[which];
	/* Probes whose events do not fit in the ring cost the target time and tell us nothing. */
	uint64_t lost = kernel_losses(probes->kernel, budgets[which].loss);
	if (lost != group->lost_events) {
		governor_exhaust(&group->governor);
		run_ns = 0;
	}
	group->lost_events = lost;
	if (!group->governor.open || group->owed_ns > MAX_PROBED_IN_SERVICE * AGENT_LINK_COST_NS) {
		governor_charge(&group->governor, group->owed_ns);
		group->owed_ns = 0;
	}

	const struct probe_load *load = probes->load;
	int64_t due_ns = MAX(load->trap_ns[which], load->events[which] * MIN_EVENT_COST_NS) -
			 group->charged_ns;
	group->charged_ns += due_ns;
	object_budget_note_other(probes->context, due_ns);
	if (due_ns * BUSY_TRAP_PARTS > run_ns)
		probes->busy_until_ns = probes->governed_ns + BUSY_AFTERMATH_NS;
	if (which == GROUP_ALLOCATIONS) {
		const struct probe_load *before = &probes->load_at_step;
		struct allocator_step step = {
			.run_ns = run_ns,
			.trap_ns = due_ns,
			.cpu_ns = load->cpu_ns - before->cpu_ns,
			.blocks = load->events[which] - before->events[which],
			.net_bytes = load->net_heap_bytes - before->net_heap_bytes,
			.open = group->governor.open,
		};
		due_ns = trap_cost_of_step(&probes->trap_cost, step);
	}
	return governor_step(&group->governor, run_ns, due_ns);
}

static int64_t grace_ns(const struct probes *probes, const struct process *process)
{
	if (probes->is_agents)
		return AGENT_GRACE_NS;
	return FORK_GRACE_NS + (process->forked ? 2 * probes->brief_life_ns : 0);
}

void probes_govern(struct probes *probes)
{
	int64_t time_ns = now_ns();
	if (probes->is_agents && !probes->is_awake &&
	    probes->governed_ns >= probes->busy_until_ns &&
	    time_ns - probes->governed_ns < AGENT_DORMANT_PAUSE_NS)
		return;
	/* What is still being attached must be governed from its first trap. */
	probes->is_awake &= links_are_attaching(probes->links);

	/* Busy threads each earn their share; a process that sleeps earns that of one. */
	int64_t run_ns = MAX(contention_earning_ns(probes->context, time_ns - probes->governed_ns),
			     probes->load->cpu_ns - probes->load_at_step.cpu_ns);
	probes->governed_ns = time_ns;
	run_ns = probes->paused ? 0 : run_ns;

	bool too_many = has_too_many(probes);
	for (int group = 0; group < PROBE_GROUPS; group++) {
		bool open = step_governor(probes, group, run_ns) && !too_many && !probes->paused &&
			    probes->options.enabled[group];
		FOR_EACH_PROCESS(process, probes->context->members)
		{
			/* The kernel ties the probes to the first thread, which can end before the
			 * rest. */
			if (process->leader_ended_ns &&
			    time_ns - process->leader_ended_ns > LEADER_GRACE_NS)
				links_detach(probes->links, process, group,
					     process->leader_ended_ns);
			else if (!open || is_left_to_library(process, group, time_ns))
				links_detach(probes->links, process, group, time_ns);
			else if (watch_of(process)->is_on &&
				 time_ns - process->born_ns >= grace_ns(probes, process))
				attach(probes, process, group);
			probes->is_awake |= probe_windows_of(process)->open[group] != 0;
		}
	}
	probes->load_at_step = *probes->load;
}

bool probes_are_quiet(const struct probes *probes)
{
	return !links_are_attaching(probes->links) && probes->governed_ns >= probes->busy_until_ns;
}

double probes_coverage(const struct probes *probes, enum probe_group which)
{
	const struct group *group = &probes->groups[which];
	int64_t off_ns = group->watched_ns - group->on_ns;
	if (off_ns <= 0 && which == GROUP_ALLOCATIONS &&
	    preloaded_launch(probes->context)->was_heard)
		return 1;
	if (off_ns <= 0)
		return probes->options.enabled[which] && !links_were_refused(probes->links);
	int64_t trap_ns = probes->load->trap_ns[which] - probes->load_at_rotation.trap_ns[which];
	int64_t useful_ns = MAX(group->on_ns - trap_ns, 0);
	return (double)useful_ns / (double)(useful_ns + off_ns);
}

void probes_explain(const struct probes *probes, struct profile *profile)
{
	links_explain(probes->links, profile);
	if (probes->had_too_many)
		profile_add_note(
			profile,
			"The probes were off while there were more than %d Python processes.",
			max_probed_processes(probes));
}
