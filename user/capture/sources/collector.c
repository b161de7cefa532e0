#include "capture/sources/collector.h"

#include "capture/probe_load.h"
#include "capture/sources/pool_workers.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"

/* Each interpreter has its own count, so a larger step means that another one has run. */
#define MAX_COLLECTIONS_PER_STEP 100000

struct collector_state {
	bool seen;
	uint64_t collections;
	struct tally *running; /* where the last tick found a collection, or NULL */
	uint64_t began_ns;
	int64_t cpu_ns;
	bool is_long;
};

static const struct state_type collector_type = { sizeof(struct collector_state), NULL,
						  AT_GAP | AT_ROTATION };

/* One that was only kept off the CPU is the host's doing, and one at shutdown delays no work. */
static bool is_long(const struct tally *tally, int64_t pause_ns, int64_t cpu_ns)
{
	return tally->stack->depth && pause_ns >= LONG_PAUSE_NS && 2 * cpu_ns >= LONG_PAUSE_NS;
}

void collector_add_tick(struct process *process, const struct event *tick, struct tally *tally,
			bool in_trap)
{
	struct collector_state *state = states_get(&process->states, &collector_type);
	if (!(tick->flags & FLAG_HOLDS_GIL))
		return;
	/* The count rises as a collection ends, which is after the last tick that saw it run. */
	uint64_t finished = state->seen ? tick->tick.collections - state->collections : 0;
	struct tally *finisher = state->running ? state->running : tally;
	state->seen = true;
	state->collections = tick->tick.collections;
	if (finished || !(tick->flags & FLAG_COLLECTING))
		state->running = NULL;
	if (probe_windows_of(process)->open[GROUP_COLLECTOR])
		return;
	if (finished <= MAX_COLLECTIONS_PER_STEP)
		tally_add(finisher, GC_COUNT, (double)finished);
	if (!(tick->flags & FLAG_COLLECTING))
		return;

	if (!state->running) {
		state->began_ns = tick->time_ns - tick->tick.period_ns;
		state->cpu_ns = 0;
		state->is_long = false;
	}
	state->running = tally;
	state->cpu_ns += (int64_t)tick->tick.period_ns;
	int64_t pause_ns = (int64_t)(tick->time_ns - state->began_ns);
	tally_add_ns(tally, GC_MAX_PAUSE_SEC, pause_ns);
	if (!state->is_long && is_long(tally, pause_ns, state->cpu_ns)) {
		state->is_long = true;
		tally_add(tally, GC_LONG_COUNT, 1);
	}
	if (!in_trap)
		tally_add_ns(tally, GC_SEC, (int64_t)tick->tick.period_ns);
}

static void on_collection(struct process *process, const struct event *event)
{
	probe_load_add_event(process, GROUP_COLLECTOR);
	struct tally *tally = stacks_resolve(process, event);
	struct tally *for_waiter = pool_workers_infer(process, event->tid, tally, 0);
	tally = for_waiter ? for_waiter : tally;
	tally_add(tally, GC_LONG_COUNT,
		  is_long(tally, (int64_t)event->collection.pause_ns,
			  (int64_t)event->collection.cpu_ns));
	tally_add_ns(tally, GC_SEC, (int64_t)event->collection.cpu_ns);
	tally_add(tally, GC_COUNT, 1);
	tally_add_ns(tally, GC_MAX_PAUSE_SEC, (int64_t)event->collection.pause_ns);
}

const struct source collector_source = { .on = { [EVENT_COLLECTION] = on_collection } };
