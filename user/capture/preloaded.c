#include "capture/preloaded.h"

#define PATIENCE_NS (250 * NS_PER_MS)

static const struct state_type launch_type = { .size = sizeof(struct preloaded_launch) };
static const struct state_type process_type = { .size = sizeof(struct preloaded_process) };
static const struct state_type losses_type = { sizeof(struct preloaded_losses), NULL, AT_ROTATION };

const struct preloaded_launch *preloaded_launch(struct context *context)
{
	return states_get(&context->states, &launch_type);
}

const struct preloaded_process *preloaded_process(struct process *process)
{
	return states_get(&process->states, &process_type);
}

const struct preloaded_losses *preloaded_losses(struct context *context)
{
	return states_get(&context->states, &losses_type);
}

bool preloaded_is_expected(struct process *process, int64_t time_ns)
{
	return preloaded_process(process)->is_heard ||
	       (process->runtime.preload.end && preloaded_launch(process->context)->is_wanted &&
		time_ns - process->born_ns < PATIENCE_NS);
}

void preloaded_want(struct context *context)
{
	((struct preloaded_launch *)states_get(&context->states, &launch_type))->is_wanted = true;
}

void preloaded_hear(struct process *process, enum object_view view, int64_t ring_bytes)
{
	struct preloaded_process *state = states_get(&process->states, &process_type);
	struct preloaded_launch *launch = states_get(&process->context->states, &launch_type);
	*state = (struct preloaded_process){ true, false, view, ring_bytes };
	launch->was_heard = true;
}

void preloaded_hear_probes(struct process *process)
{
	/* Any other allocator sees only the arenas that small objects are in. */
	enum object_view view = !process->runtime.preload.end ? OBJECTS_UNKNOWN
				: process->runtime.interpreter->version->free_threaded
					? OBJECTS_FROM_MIMALLOC
					: OBJECTS_FROM_PYMALLOC;
	preloaded_hear(process, view, 0);
	((struct preloaded_process *)states_get(&process->states, &process_type))->is_by_probes =
		true;
}

void preloaded_add_losses(struct context *context, struct preloaded_losses more)
{
	struct preloaded_losses *losses = states_get(&context->states, &losses_type);
	losses->events += more.events;
	losses->untracked_blocks += more.untracked_blocks;
	losses->processes += more.processes;
}
