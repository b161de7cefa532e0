/* Large calls of memcpy and memmove. */
#include "capture/probe_load.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"

static void on_copy(struct process *process, const struct event *event)
{
	probe_load_add_event(process, GROUP_COPIES);
	tally_add_bytes(stacks_resolve(process, event), COPY_MB, event->memory.size);
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	const struct libc *libc = &process->runtime.libc;
	if (!process->context->has_memory || process->context->from_user_space)
		return;
	if (!libc->copiers.count)
		profile_add_note(remarks, "The memcpy of this C library could not be located, so "
					  "copies are not counted.");
	remarks->trust.copy_threshold_bytes =
		MAX(remarks->trust.copy_threshold_bytes, libc->min_copy_bytes);
}

const struct source copies_source = { .on = { [EVENT_COPY] = on_copy }, .conclude = conclude };
