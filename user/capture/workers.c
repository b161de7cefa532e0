#include "capture/workers.h"

/* A running thread ticks once a period, so an older tick no longer says where it is. */
#define FRESH_PERIODS 3

void workers_observe(struct image *image, const struct event *event, struct tally *tally)
{
	if (!event->depth)
		return;
	struct image_thread *thread = image_thread(image, event->tid);
	struct whereabouts *latest = &thread->whereabouts;
	thread->runs_python = true;
	latest->tally = tally;
	latest->time_ns = (int64_t)event->time_ns;
	latest->blocked = event->kind == EVENT_BLOCKED;
	latest->holds_gil = event->flags & FLAG_HOLDS_GIL;
	latest->needs_unwinding = latest->blocked && event->flags & FLAG_NATIVE_STACK;
	latest->in_library =
		!latest->blocked &&
		(runtime_is_foreign(&image->runtime, event->tick.ip) || !latest->holds_gil);
	/* Most programs have no workers, so the unwinding waits until one is seen. */
	if (latest->needs_unwinding) {
		latest->registers = event->user;
		memcpy(latest->native_stack, (const __u64 *)(event + 1) + event->depth,
		       sizeof(latest->native_stack));
	}
	if (latest->needs_unwinding || latest->in_library)
		g_hash_table_add(image->library_callers, thread);
}

/* A thread in lock.acquire() is blocked on a futex too, but the interpreter put it there. */
static bool is_in_library(const struct image *image, struct whereabouts *latest)
{
	if (latest->needs_unwinding) {
		struct libc_caller caller = libc_find_caller(
			&image->runtime.libc, latest->registers, latest->native_stack);
		/* A thread that is preempted while it reads the clock is most likely in a
		 * spin-wait. */
		latest->in_library = span_has(image->runtime.vdso, caller.address)
					     ? !latest->holds_gil
					     : caller.address && runtime_is_foreign(&image->runtime,
										    caller.address);
		latest->needs_unwinding = false;
	}
	return latest->in_library;
}

struct tally *workers_infer(struct image *image, const struct event *tick)
{
	const struct image_thread *worker = image_thread(image, tick->tid);
	if (worker->runs_python || (pid_t)tick->tid == image->pid)
		return NULL;

	const struct whereabouts *best = NULL;
	GHashTableIter iterator;
	struct image_thread *thread = NULL;
	g_hash_table_iter_init(&iterator, image->library_callers);
	while (g_hash_table_iter_next(&iterator, (void **)&thread, NULL)) {
		struct whereabouts *latest = &thread->whereabouts;
		bool stale =
			!latest->blocked && (int64_t)tick->time_ns - latest->time_ns >
						    FRESH_PERIODS * (int64_t)tick->tick.period_ns;
		if (stale || !is_in_library(image, latest))
			g_hash_table_iter_remove(&iterator);
		else if (!best || latest->time_ns > best->time_ns)
			best = latest;
	}
	if (!best)
		return NULL;
	const struct recorded_stack *stack = best->tally->stack;
	return recording_tally(image->recording, worker->row, stack->locations, stack->depth);
}
