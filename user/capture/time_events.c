#include "capture/time_events.h"

#include "capture/stacks.h"

/* Traps go on for a while after the links are closed, longest with perf links. */
#define TRAPS_LINGER_NS (2 * NS_PER_SEC)

static bool may_trap(const struct image *image, enum probe_group group, int64_t time_ns)
{
	const struct attachment *attachment = &image->attachments[group];
	return attachment->state == PROBES_ATTACHING || attachment->state == PROBES_ON ||
	       (attachment->changed_ns && time_ns - attachment->changed_ns < TRAPS_LINGER_NS);
}

static bool is_at_probe(const struct probe_set *probes, uint64_t ip)
{
	for (unsigned i = 0; i < probes->count; i++)
		if (site_is_trapping(&probes->sites[i], ip))
			return true;
	return false;
}

enum probe_group tick_trap_group(const struct image *image, const struct event *tick)
{
	for (int group = 0; group < PROBE_GROUPS; group++)
		if (may_trap(image, group, image->clock_ns) &&
		    is_at_probe(image_probes(image, group), tick->tick.ip))
			return group;
	/* The page of the return probe is also where the kernel single-steps the other probes. */
	for (int group = 0; tick->flags & FLAG_IN_RETURN_PROBE && group < PROBE_GROUPS; group++)
		if (may_trap(image, group, image->clock_ns))
			return group;
	return PROBE_GROUPS;
}

/* With the JIT on, code that belongs to no file is compiled bytecode. */
static bool is_jit_code(struct image *image, uint64_t ip)
{
	return image->runtime.jit_is_on &&
	       strcmp(native_function_at(image->native, ip)->library, "[anonymous]") == 0;
}

static enum metric kind_of_time(struct image *image, const struct event *tick)
{
	if (tick->flags & FLAG_IN_KERNEL)
		return KERNEL_SEC;
	if (!tick->depth)
		return NATIVE_SEC;
	if (runtime_is_foreign(&image->runtime, tick->tick.ip))
		return is_jit_code(image, tick->tick.ip) ? PYTHON_SEC : NATIVE_SEC;
	return runtime_is_in_c_call(&image->runtime, tick) ? NATIVE_SEC : PYTHON_SEC;
}

void time_add_cpu(struct image *image, struct tally *tally, enum metric kind, int64_t cpu_ns,
		  bool collecting)
{
	static const enum thread_activity activities[] = { [PYTHON_SEC] = ACTIVITY_PYTHON,
							   [NATIVE_SEC] = ACTIVITY_NATIVE,
							   [KERNEL_SEC] = ACTIVITY_KERNEL };
	tally->figures.of[kind] += (double)cpu_ns / NS_PER_SEC;
	recording_add_activity(image->recording, tally, collecting ? ACTIVITY_GC : activities[kind],
			       image->clock_ns - cpu_ns, cpu_ns);
}

void time_add_tick(struct image *image, const struct event *tick, struct tally *tally,
		   bool inferred)
{
	double period_sec = (double)tick->tick.period_ns / NS_PER_SEC;
	enum metric kind = kind_of_time(image, tick);
	if (kind == NATIVE_SEC)
		recording_add_native_leaf(tally, native_function_at(image->native, tick->tick.ip),
					  (int64_t)tick->tick.period_ns);
	if (kind != PYTHON_SEC && tick->flags & FLAG_SENT_C_STACK)
		tally = stacks_add_c_frames(image, tick->tid, tally);
	tally->figures.of[INFERRED_SEC] += inferred ? period_sec : 0;
	time_add_cpu(image, tally, kind, (int64_t)tick->tick.period_ns,
		     tick->flags & FLAG_COLLECTING);
	if (tick->flags & FLAG_HOLDS_GIL)
		tally->figures.of[GIL_BLOCKING_SEC] += period_sec * (double)tick->tick.gil_waiters;
	if (runtime_is_copying(&image->runtime, tick->tick.ip))
		tally->figures.of[COPY_SEC] += period_sec;
}

/* Raises *charged to `total`, and returns by how many seconds. */
static double catch_up(uint64_t *charged_ns, uint64_t total_ns)
{
	uint64_t more_ns = total_ns > *charged_ns ? total_ns - *charged_ns : 0;
	*charged_ns += more_ns;
	return (double)more_ns / NS_PER_SEC;
}

static void charge_slot(struct image *image, struct wait_stack *slot, const struct event *event)
{
	double *of = slot->tally->figures.of;
	uint64_t before_ns = slot->wait_ns;
	double wait_sec = catch_up(&slot->wait_ns, event->wait.wait_ns);
	of[WAIT_SEC] += wait_sec;
	double idle_sec = catch_up(&slot->idle_ns, event->wait.idle_ns);
	of[IDLE_SEC] += MIN(idle_sec, wait_sec);
	image->recording->queued_sec += slot->for_cpu ? MIN(idle_sec, wait_sec) : 0;
	of[GIL_WAIT_SEC] += slot->for_gil ? wait_sec : 0;
	of[GIL_BLOCKING_SEC] += catch_up(&slot->gil_held_ns, event->wait.gil_held_ns);
	recording_add_activity(
		image->recording, slot->tally, slot->for_gil ? ACTIVITY_GIL : ACTIVITY_WAITING,
		(int64_t)(slot->opened_ns + before_ns), (int64_t)(slot->wait_ns - before_ns));
}

void time_add_wait(struct image *image, const struct event *event, struct tally *next)
{
	struct wait_stack *slot =
		&image_thread(image, event->tid)->waits[event->wait.slot % WAIT_SLOTS];
	bool goes_on = event->kind == EVENT_WAIT_SO_FAR;
	/* The slot may have been given out again while the sweep was reading it. */
	if (slot->tally && (!goes_on || event->time_ns == slot->opened_ns))
		charge_slot(image, slot, event);
	if (!goes_on)
		*slot = (struct wait_stack){ .tally = next,
					     .for_gil = event->flags & FLAG_WAITS_FOR_GIL,
					     .for_cpu = event->flags & FLAG_PREEMPTED,
					     .opened_ns = event->time_ns };
}
