/* Samples suspended asyncio tasks from user space: they run on no thread, so BPF never sees them.
 */
#include "capture/sources/cpu_clock.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"
#include "cpython/asyncio.h"

/* With more tasks than this, a random choice of them stands for all. */
#define MAX_TASKS_PER_SAMPLE 256
#define LOCATE_PAUSE_NS (25 * NS_PER_MS)
#define MAX_LOCATE_PAUSE_NS NS_PER_SEC
#define MAX_IMPORT_PAUSE_NS (250 * NS_PER_MS)

/*
 * Reading asyncio's tasks may take one part in this many of our time: at first, when a short
 * program needs every sample, and once that has used up the burst.
 */
#define EAGER_COST_FACTOR 25
#define COST_FACTOR 200
#define BURST_NS (50 * NS_PER_MS)
/* However little a sample costs, waking for it disturbs other CPUs. So it slows with the clock. */
#define FIRST_PAUSE_NS (7 * NS_PER_MS)
#define SLOWEST_PAUSE_NS (40 * NS_PER_MS)
/* Many programs import asyncio and never use it. After this long, we wake no more for them. */
#define EXPECTING_NS (2 * NS_PER_SEC)

/* What is known of a process's event loops. */
struct loops {
	struct import_watch import_watch;
	int64_t next_import_check_ns;
	bool imported_asyncio;
	const char
		*other_scheduler; /* a package that it has imported, whose tasks we cannot read */
	struct asyncio asyncio;
	int64_t next_locate_ns, sampled_ns;
};

struct pace {
	int64_t next_ns, cost_ns;
	int64_t first_ns; /* of the first sample */
	bool met_tasks;
};

static const struct state_type loops_type = { .size = sizeof(struct loops) };
static const struct state_type pace_type = { .size = sizeof(struct pace) };
/* Whether there were too many tasks to read them all. */
static const struct state_type chose_type = { sizeof(bool), NULL, AT_ROTATION };

static struct loops *loops_of(struct process *process)
{
	return states_get(&process->states, &loops_type);
}

/* Most imports come early. */
static int64_t pause_ns(const struct process *process, int64_t time_ns, int64_t most_ns)
{
	return CLAMP((time_ns - process->born_ns) / 16, LOCATE_PAUSE_NS, most_ns);
}

/* An idle loop may have no frame to show for itself, as uvloop's has none. Returns when to look
 * next. */
static int64_t check_imports(struct process *process)
{
	static const char *const schedulers[] = { "asyncio", "trio", "curio",
						  "twisted.internet.reactor", NULL };
	struct loops *loops = loops_of(process);
	int64_t time_ns = context_now_ns(process->context);
	if (time_ns < loops->next_import_check_ns)
		return loops->next_import_check_ns;
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct object_reader reader = process_object_reader(process, memory_fd);
	unsigned found = object_new_imports(&reader, &loops->import_watch, schedulers);
	loops->imported_asyncio |= found & 1;
	for (unsigned i = 1; schedulers[i] && !loops->other_scheduler; i++)
		if (found >> i & 1)
			loops->other_scheduler = schedulers[i];
	loops->next_import_check_ns = time_ns + pause_ns(process, time_ns, MAX_IMPORT_PAUSE_NS);
	return loops->next_import_check_ns;
}

static void charge_task(struct process *process, struct remote_walk *remote,
			const struct object_reader *reader, const struct suspended_task *task,
			struct await_weight weight)
{
	/* A task that resumes under us can leave a frame unreadable; that is no lost sample. */
	struct event *event = remote_walk_frames(remote, task->frames, task->depth);
	if (event->flags & FLAG_UNREADABLE || !asyncio_is_still_suspended(reader, task))
		return;
	event->tid = (uint32_t)process->pid;
	struct tally *tally = stacks_resolve_uncounted(process, event);
	tally_add(tally, AWAIT_SEC, weight.tasks * weight.seconds);
	struct recorded_line *line = tally->stack->line;
	if (line && recorded_line_await(line, weight))
		recorded_line_name_task(line,
					asyncio_task_name(reader, &process->runtime, task->name));
}

/* Returns whether it had to choose among the tasks. */
static bool sample(struct process *process, struct pace *pace)
{
	struct loops *loops = loops_of(process);
	int64_t time_ns = context_now_ns(process->context);
	if (time_ns < loops->next_locate_ns)
		return false;
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct object_reader reader = process_object_reader(process, memory_fd);
	int64_t since_ns = loops->sampled_ns ? time_ns - loops->sampled_ns : 0;
	loops->sampled_ns = time_ns;
	if (!asyncio_locate(&loops->asyncio, &reader, process->context->finder, process->pid)) {
		loops->next_locate_ns = time_ns + pause_ns(process, time_ns, MAX_LOCATE_PAUSE_NS);
		return false;
	}

	g_autoptr(GArray) tasks = asyncio_list_tasks(&loops->asyncio, &reader);
	guint chosen = MIN(tasks->len, MAX_TASKS_PER_SAMPLE);
	if (!chosen)
		return false;
	/* The very first tasks have been there for half of the pause, on average. */
	since_ns /= pace->met_tasks ? 1 : 2;
	pace->met_tasks = true;
	struct await_weight weight = { .sample_ns = time_ns,
				       .seconds = (double)since_ns / NS_PER_SEC,
				       .tasks = (double)tasks->len / chosen };
	g_autofree struct remote_walk *remote = stacks_open_walk(process, memory_fd);
	for (guint i = 0; i < chosen; i++) {
		/* One from each stretch of the list, at random, so that no pattern in it can bias
		 * us. */
		int first = (int)((uint64_t)i * tasks->len / chosen);
		int end = (int)((uint64_t)(i + 1) * tasks->len / chosen);
		uint64_t handle = g_array_index(
			tasks, uint64_t, g_rand_int_range(process->context->random, first, end));
		struct suspended_task task;
		if (asyncio_read_task(&loops->asyncio, &reader, &process->runtime, handle, &task))
			charge_task(process, remote, &reader, &task, weight);
	}
	return chosen < tasks->len;
}

static bool has_tasks(struct process *process)
{
	return process_is_running(process) &&
	       (loops_of(process)->imported_asyncio || stacks_met_asyncio(process));
}

static void sample_all(struct context *context, GHashTable *processes, struct pace *pace)
{
	bool *chose = states_get(&context->states, &chose_type);
	/* By our own CPU time, so that being preempted does not thin out the samples. */
	int64_t start_ns = thread_cpu_ns();
	FOR_EACH_PROCESS(process, processes)
	*chose |= has_tasks(process) && sample(process, pace);
	int64_t cost_ns = thread_cpu_ns() - start_ns;
	pace->cost_ns += cost_ns;
	int64_t factor = pace->cost_ns < BURST_NS ? EAGER_COST_FACTOR : COST_FACTOR;
	int64_t least_ns = MIN(FIRST_PAUSE_NS * cpu_clock_slowing(context), SLOWEST_PAUSE_NS);
	pace->next_ns = context_now_ns(context) + MAX(cost_ns * factor, least_ns);
}

/* Returns when to wake for the next sample. */
static int64_t sample_if_due(struct context *context, GHashTable *processes)
{
	struct pace *pace = states_get(&context->states, &pace_type);
	int64_t time_ns = context_now_ns(context);
	if (!pace->first_ns)
		pace->first_ns = time_ns;
	if (time_ns >= pace->next_ns)
		sample_all(context, processes, pace);
	return pace->met_tasks || time_ns - pace->first_ns < EXPECTING_NS ? pace->next_ns
									  : INT64_MAX;
}

static int64_t step(struct context *context, GHashTable *processes)
{
	if (context->options->no_awaits)
		return INT64_MAX;
	int64_t next_ns = INT64_MAX;
	bool any_tasks = false;
	FOR_EACH_PROCESS(process, processes)
	{
		int64_t check_ns = process_is_running(process) ? check_imports(process) : INT64_MAX;
		next_ns = MIN(next_ns, check_ns);
		any_tasks |= has_tasks(process);
	}
	int64_t sample_ns = any_tasks ? sample_if_due(context, processes) : INT64_MAX;
	return MIN(next_ns, sample_ns);
}

static void inherit(struct process *child, struct process *parent)
{
	loops_of(child)->imported_asyncio = loops_of(parent)->imported_asyncio;
	/* It has imported nothing yet, and may soon be gone. */
	loops_of(child)->next_import_check_ns = child->born_ns + LOCATE_PAUSE_NS;
}

static void after_gap(struct process *process)
{
	loops_of(process)->sampled_ns = 0;
}

static void start_again(struct process *process)
{
	*loops_of(process) =
		(struct loops){ .other_scheduler = loops_of(process)->other_scheduler };
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	const char *scheduler = loops_of(process)->other_scheduler;
	if (scheduler)
		profile_add_note(
			remarks,
			"The program has imported %s. Only asyncio's tasks are read, so the "
			"time that its own tasks spend suspended is not on their lines, and "
			"stalls of its loop are not seen.",
			scheduler);
}

static void describe(struct context *context, struct profile *profile)
{
	if (*(bool *)states_get(&context->states, &chose_type))
		profile_add_note(profile,
				 "There were too many asyncio tasks to read each one, so await "
				 "figures come from a random choice of them.");
}

const struct source awaits_source = {
	.inherit = inherit,
	.after_gap = after_gap,
	.start_again = start_again,
	.conclude = conclude,
	.step = step,
	.describe = describe,
};
