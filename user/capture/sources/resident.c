/*
 * Each process has a share of the total, which follows its own count up and down. That is exact
 * until processes share pages, so then the shares are also set afresh now and again.
 */
#include "capture/sources/resident.h"

#include "capture/preloaded.h"
#include "capture/sources/source.h"

#define MIN_POLL_PAUSE_NS (4 * NS_PER_MS)
#define MIN_SHARING_PAUSE_NS (50 * NS_PER_MS)
/* Polls may take one part in this many of a CPU, and so may finding shared pages after its burst.
 */
#define COST_FACTOR 400
#define EAGER_COST_FACTOR 20
#define BURST_NS (100 * NS_PER_MS)
/* Finding shared pages takes about 15 ms a gigabyte, and holds up the process's mmap() calls. */
#define MAX_SHARING_BYTES (INT64_C(1) << 30)
#define MAX_SHARING_BYTES_IN_ALL (INT64_C(8) << 30)

struct member {
	int64_t read_ns; /* 0 until it has been */
	struct residence own, share;
	bool is_undivided; /* its share lacks what it came with */
	int64_t most_bytes, risen_bytes, last_rise_bytes;
};

struct total {
	bool is_known;
	int64_t start_bytes, shared_bytes;
	struct residence at_end;    /* when a process was last seen to run */
	bool too_large;             /* to find its shared pages */
	int64_t members, own_bytes; /* the processes that have been read, and their own counts */

	int64_t base_bytes; /* the start, and what came while the capture was off */
	bool was_off;       /* since the last poll */
	bool is_due;        /* the last poll has yet to be set against the claims */
	int64_t polled_bytes;
};

struct pace {
	int64_t next_poll_ns, next_sharing_ns, sharing_cost_ns;
};

struct look {
	struct process *process;
	struct residence own, share;
	bool is_undivided;
};

static struct pace *pace_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct pace) };
	return states_get(&context->states, &type);
}

static struct member *member_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct member), NULL, AT_ROTATION };
	return states_get(&process->states, &type);
}

static struct total *total_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct total), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

static void set_share(struct process *process, struct residence share, int64_t time_ns)
{
	struct context *context = process->context;
	struct member *member = member_of(process);
	share = (struct residence){ MAX(share.anonymous_bytes, 0), MAX(share.shared_bytes, 0) };
	recording_change_resident(context->recording,
				  share.anonymous_bytes - member->share.anonymous_bytes,
				  context_run_ns(context, time_ns));
	total_of(context)->shared_bytes += share.shared_bytes - member->share.shared_bytes;
	member->share = share;
}

static void set_own(struct process *process, struct residence own, int64_t time_ns)
{
	struct member *member = member_of(process);
	struct total *total = total_of(process->context);
	total->members += !member->read_ns;
	total->own_bytes += own.anonymous_bytes - member->own.anonymous_bytes;
	member->last_rise_bytes = MAX(own.anonymous_bytes - member->own.anonymous_bytes, 0);
	member->risen_bytes += member->last_rise_bytes;
	member->most_bytes = MAX(member->most_bytes, own.anonymous_bytes);
	member->own = own;
	member->read_ns = time_ns;
	if (process->row)
		recorded_task_set_resident(process->row, own.anonymous_bytes + own.shared_bytes,
					   context_run_ns(process->context, time_ns));
}

struct resident_history resident_history(struct process *process)
{
	const struct member *member = member_of(process);
	return (struct resident_history){ member->read_ns, member->own.anonymous_bytes,
					  member->most_bytes, member->risen_bytes,
					  member->last_rise_bytes };
}

static struct residence following(const struct member *member, struct residence own)
{
	return (struct residence){
		member->share.anonymous_bytes + own.anonymous_bytes - member->own.anonymous_bytes,
		member->share.shared_bytes + own.shared_bytes - member->own.shared_bytes
	};
}

static void note_end(struct context *context)
{
	struct total *total = total_of(context);
	total->at_end = (struct residence){ recording_sums(context->recording).resident->bytes,
					    total->shared_bytes };
}

void resident_observe(struct process *process, const struct event *event)
{
	const struct member *member = member_of(process);
	if (!process_is_running(process) || !member->read_ns || process->clock_ns < member->read_ns)
		return;
	struct residence own = { (int64_t)event->memory.anonymous_bytes, member->own.shared_bytes };
	bool is_alone = total_of(process->context)->members == 1;
	set_share(process, is_alone ? own : following(member, own), process->clock_ns);
	set_own(process, own, process->clock_ns);
	note_end(process->context);
}

/* Returns false if its interpreter is going: what it frees then says nothing about the program. */
static bool read_running(struct process *process, bool proportional, struct residence *residence)
{
	if (!process->context->host->residence(process->pid, proportional, residence))
		return false;
	/* We map the library's ring too, and so have half of its share. */
	int64_t ring_bytes = preloaded_process(process)->ring_bytes / (proportional ? 2 : 1);
	residence->shared_bytes = MAX(residence->shared_bytes - ring_bytes, 0);
	SCOPED_FD int memory_fd = process_open_memory(process);
	return process_shows_interpreter_up(process, memory_fd);
}

static bool borrows_memory(struct process *process)
{
	return !member_of(process)->read_ns &&
	       share_address_space(proc_parent(process->pid), process->pid);
}

bool resident_count(struct process *process, struct resident_count *count)
{
	const struct member *member = member_of(process);
	struct residence own;
	if (borrows_memory(process) || !read_running(process, false, &own))
		return false;
	/* A newcomer has no share until pages are next divided, which is right only for a fork. */
	bool is_new = !member->read_ns || member->is_undivided;
	int64_t share_bytes = following(member, own).anonymous_bytes;
	if (is_new && !process->forked)
		share_bytes = own.anonymous_bytes;
	else if (!member->read_ns && total_of(process->context)->is_known)
		share_bytes = 0;
	*count = (struct resident_count){ own.anonymous_bytes,
					  CLAMP(share_bytes, 0, own.anonymous_bytes) };
	return true;
}

/* Returns an array of struct look. A process that cannot be read loses its share. */
static GArray *read_all(struct context *context, GHashTable *processes, int64_t time_ns)
{
	GArray *looks = g_array_new(FALSE, FALSE, sizeof(struct look));
	FOR_EACH_PROCESS(process, processes)
	{
		struct look look = { .process = process };
		if (!process_is_running(process) || borrows_memory(process) ||
		    !read_running(process, false, &look.own)) {
			set_share(process, (struct residence){ 0 }, time_ns);
			continue;
		}
		const struct member *member = member_of(process);
		/* A newcomer is a fork with only its parent's pages, or has just started. */
		if (member->read_ns || !total_of(context)->is_known)
			look.share = following(member, look.own);
		look.is_undivided =
			member->read_ns ? member->is_undivided : total_of(context)->is_known;
		g_array_append_val(looks, look);
	}
	return looks;
}

static bool is_too_large(const struct look *looks, guint count)
{
	int64_t largest = 0;
	int64_t all = 0;
	for (guint i = 0; i < count; i++) {
		int64_t bytes = looks[i].own.anonymous_bytes + looks[i].own.shared_bytes;
		largest = MAX(largest, bytes);
		all += bytes;
	}
	return largest > MAX_SHARING_BYTES || all > MAX_SHARING_BYTES_IN_ALL;
}

/* When a process ends or execs, the others gain its part of their pages, which would count twice.
 */
static bool may_change_soon(const struct look *looks, guint count, int64_t time_ns)
{
	for (guint i = 0; i < count; i++)
		if (time_ns - looks[i].process->born_ns < EXEC_DELAY_NS)
			return true;
	return false;
}

/* Returns false, and leaves the shares as they were, if a process went meanwhile. */
static bool divide_shared_pages(struct look *looks, guint count)
{
	g_autofree struct look *fresh = g_memdup2(looks, count * sizeof(*looks));
	for (guint i = 0; i < count; i++)
		if (!read_running(fresh[i].process, true, &fresh[i].share))
			return false;
	for (guint i = 0; i < count; i++)
		if (!read_running(fresh[i].process, false, &fresh[i].own))
			return false;
	for (guint i = 0; i < count; i++)
		fresh[i].is_undivided = false;
	memcpy(looks, fresh, count * sizeof(*looks));
	return true;
}

/* Returns whether the shares can be used. */
static bool find_shares(struct context *context, struct look *looks, guint count, int64_t time_ns)
{
	struct total *total = total_of(context);
	struct pace *pace = pace_of(context);
	if (count == 1) {
		looks->share = looks->own;
		return true;
	}
	if (is_too_large(looks, count))
		return total->too_large = true;
	if (total->is_known &&
	    (time_ns < pace->next_sharing_ns || may_change_soon(looks, count, time_ns)))
		return true;
	int64_t start_ns = thread_cpu_ns();
	bool divided = divide_shared_pages(looks, count);
	int64_t cost_ns = thread_cpu_ns() - start_ns;
	pace->sharing_cost_ns += cost_ns;
	int64_t factor = pace->sharing_cost_ns < BURST_NS ? EAGER_COST_FACTOR : COST_FACTOR;
	pace->next_sharing_ns = time_ns + context_poll_pause_ns(context, MAX(cost_ns * factor,
									     MIN_SHARING_PAUSE_NS));
	return divided || total->is_known;
}

static void apply(struct context *context, const struct look *looks, guint count, int64_t time_ns)
{
	/* Those that fall come first, so that no false peak lies in between. */
	for (guint i = 0; i < count; i++)
		if (looks[i].share.anonymous_bytes <
		    member_of(looks[i].process)->share.anonymous_bytes)
			set_share(looks[i].process, looks[i].share, time_ns);
	for (guint i = 0; i < count; i++) {
		set_share(looks[i].process, looks[i].share, time_ns);
		set_own(looks[i].process, looks[i].own, time_ns);
		member_of(looks[i].process)->is_undivided = looks[i].is_undivided;
	}
	note_end(context);
	struct total *total = total_of(context);
	int64_t bytes = total->at_end.anonymous_bytes;
	if (!total->is_known)
		total->start_bytes = total->base_bytes = bytes;
	else if (total->was_off)
		total->base_bytes += bytes - total->polled_bytes;
	total->polled_bytes = bytes;
	total->is_known = total->is_due = true;
	total->was_off = false;
}

static void reconcile(struct context *context, int64_t time_ns)
{
	struct total *total = total_of(context);
	total->is_due = false;
	recording_reconcile(context->recording, total->polled_bytes - total->base_bytes,
			    context_run_ns(context, time_ns));
}

/* No poll follows, so what events have shown since the last must do. */
static void reconcile_last(struct context *context, int64_t time_ns)
{
	struct total *total = total_of(context);
	if (!total->is_known || total->was_off)
		return;
	total->polled_bytes = total->at_end.anonymous_bytes;
	reconcile(context, time_ns);
}

/* It never asks to be woken: every method steps many times a second. */
static int64_t step(struct context *context, GHashTable *processes)
{
	struct pace *pace = pace_of(context);
	int64_t time_ns = context_now_ns(context);
	/* A step later, the blocks that the poll found in RAM have all been heard of. */
	if (total_of(context)->is_due)
		reconcile(context, time_ns);
	if (!context->options->memory ||
	    (time_ns < pace->next_poll_ns && total_of(context)->is_known))
		return INT64_MAX;
	int64_t start_ns = thread_cpu_ns();
	g_autoptr(GArray) all = read_all(context, processes, time_ns);
	pace->next_poll_ns =
		time_ns + MAX((thread_cpu_ns() - start_ns) * COST_FACTOR, MIN_POLL_PAUSE_NS);
	struct look *looks = (struct look *)all->data;
	if (all->len && find_shares(context, looks, all->len, time_ns))
		apply(context, looks, all->len, time_ns);
	return INT64_MAX;
}

static bool has_members(const struct context *context)
{
	return recording_sums(context->recording).resident->bytes > 0;
}

static void end(struct process *process)
{
	const struct member *member = member_of(process);
	struct total *total = total_of(process->context);
	set_share(process, (struct residence){ 0 }, process->clock_ns);
	total->members -= member->read_ns != 0;
	total->own_bytes -= member->own.anonymous_bytes;
	/* A parent that waits for its last fork often ends before the next poll. */
	if (process->parent && total->members == 1 && !total->was_off)
		total->at_end.anonymous_bytes = total->own_bytes;
	if (!has_members(process->context))
		reconcile_last(process->context, process->clock_ns);
}

static void settle(struct context *context)
{
	if (has_members(context))
		reconcile_last(context, context_now_ns(context));
	total_of(context)->was_off = true;
}

static double rounded_mb(int64_t bytes)
{
	return figure_round((double)bytes / BYTES_PER_MB);
}

static void describe(struct context *context, struct profile *profile)
{
	const struct total *total = total_of(context);
	profile->resident = (struct resident){
		.start_mb = rounded_mb(total->start_bytes),
		.peak_mb = rounded_mb(recording_sums(context->recording).resident->peak_bytes),
		.end_mb = rounded_mb(total->at_end.anonymous_bytes),
		.shared_mb = rounded_mb(total->at_end.shared_bytes),
	};
	if (total->too_large)
		profile_add_note(
			profile,
			"The processes are too large to search for pages that they share, so the "
			"figures for RAM may count such a page twice, or miss its copy.");
}

const struct source resident_source = {
	.end = end, .step = step, .settle = settle, .describe = describe
};
