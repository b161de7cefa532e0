#include "capture/time_events.h"

/* Traps go on for a while after the links are closed, longest with perf links. */
#define TRAPS_LINGER_NS (2 * NS_PER_SEC)
#define MAPPINGS_FRESH_NS (100 * NS_PER_MS)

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

static const struct mapping *mapping_at(const GArray *mappings, uint64_t ip)
{
	for (guint i = 0; mappings && i < mappings->len; i++)
		if (span_has(g_array_index(mappings, struct mapping, i).span, ip))
			return &g_array_index(mappings, struct mapping, i);
	return NULL;
}

/* With the JIT on, code that belongs to no file is compiled bytecode. */
static bool is_jit_code(struct image *image, uint64_t ip)
{
	if (!image->runtime.jit_is_on)
		return false;
	if (!mapping_at(image->file_code, ip) &&
	    image->clock_ns - image->file_code_ns > MAPPINGS_FRESH_NS) {
		if (image->file_code)
			g_array_unref(image->file_code);
		image->file_code = proc_code_mappings(image->pid);
		image->file_code_ns = image->clock_ns;
	}
	const struct mapping *mapping = mapping_at(image->file_code, ip);
	return !mapping || !mapping->inode;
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

void time_add_tick(struct image *image, const struct event *tick, struct tally *tally)
{
	double period_sec = (double)tick->tick.period_ns / NS_PER_SEC;
	tally->figures.of[kind_of_time(image, tick)] += period_sec;
	if (tick->flags & FLAG_HOLDS_GIL)
		tally->figures.of[GIL_BLOCKING_SEC] += period_sec * (double)tick->tick.gil_waiters;
	if (runtime_is_copying(&image->runtime, tick->tick.ip))
		tally->figures.of[COPY_SEC] += period_sec;
}

void time_add_wait(struct image *image, const struct event *event, struct tally *next)
{
	struct wait_stack *slot =
		&image_thread(image, event->tid)->waits[event->wait.slot % WAIT_SLOTS];
	if (slot->tally) {
		double *of = slot->tally->figures.of;
		double wait_sec = (double)event->wait.wait_ns / NS_PER_SEC;
		of[WAIT_SEC] += wait_sec;
		of[IDLE_SEC] += MIN((double)event->wait.idle_ns / NS_PER_SEC, wait_sec);
		of[GIL_WAIT_SEC] += slot->for_gil ? wait_sec : 0;
		of[GIL_BLOCKING_SEC] += (double)event->wait.gil_held_ns / NS_PER_SEC;
	}
	if (next)
		*slot = (struct wait_stack){ next, event->flags & FLAG_WAITS_FOR_GIL };
}
