#include "capture/sources/workers.h"

#include "capture/sources/cpu_clock.h"
#include "capture/sources/last_sample.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"

/* A running thread ticks once a period, so an older tick no longer says where it is. */
#define FRESH_PERIODS 3
#define MAX_WAITING_BLOCKS 256

/* A thread's, once it has run Python code. */
struct caller {
	struct thread *thread;
	GHashTable *set; /* a reference to the set of its process */
};

struct waiting_block {
	struct event event;
	block_taker take;
	struct recorded_task *row;           /* of the worker, which may end meanwhile */
	const struct recorded_stack *before; /* where the last sample had a caller, or NULL */
	uint32_t caller;
};

static void array_clear(void *state)
{
	g_clear_pointer((GArray **)state, g_array_unref);
}

static void caller_clear(void *state)
{
	struct caller *caller = state;
	if (caller->set)
		g_hash_table_remove(caller->set, caller->thread);
	g_clear_pointer(&caller->set, g_hash_table_unref);
}

static const struct state_type caller_type = { sizeof(struct caller), caller_clear, 0 };

/* The threads that may be in a native library. */
static GHashTable *library_callers(struct process *process)
{
	static const struct state_type type = { sizeof(GHashTable *), state_clear_table, 0 };
	GHashTable **set = states_get(&process->states, &type);
	if (!*set)
		*set = g_hash_table_new(NULL, NULL);
	return *set;
}

static GArray *waiting_blocks(struct process *process)
{
	static const struct state_type type = { sizeof(GArray *), array_clear, 0 };
	GArray **blocks = states_get(&process->states, &type);
	if (!*blocks)
		*blocks = g_array_new(FALSE, FALSE, sizeof(struct waiting_block));
	return *blocks;
}

static bool is_workers(struct process *process, const struct event *event)
{
	if (event->depth || event->flags & FLAG_UNREADABLE || (pid_t)event->tid == process->pid)
		return false;
	struct thread *thread = process_thread(process, event->tid);
	return !((const struct caller *)states_get(&thread->states, &caller_type))->thread;
}

/* Unless `is_current`, a thread may have moved since its last walk, and cannot be asked about it.
 */
static struct thread *find_caller(struct process *process, int64_t time_ns, bool is_current)
{
	struct thread *best = NULL;
	GHashTableIter iterator;
	struct thread *thread = NULL;
	g_hash_table_iter_init(&iterator, library_callers(process));
	while (g_hash_table_iter_next(&iterator, (void **)&thread, NULL)) {
		const struct last_sample *latest = last_sample_of(thread);
		if (latest->is_walk && latest->needs_unwinding && !is_current)
			continue;
		bool stale = !latest->blocked && !latest->is_walk &&
			     time_ns - latest->time_ns >
				     FRESH_PERIODS * cpu_clock_period_ns(process->context);
		if (stale || !last_sample_is_in_library(process, thread))
			g_hash_table_iter_remove(&iterator);
		else if (!best || latest->time_ns > last_sample_of(best)->time_ns)
			best = thread;
	}
	return best;
}

static const struct recorded_stack *stack_of(struct thread *caller)
{
	return caller ? last_sample_of(caller)->tally->stack : NULL;
}

static struct tally *tally_under(const struct process *process, struct recorded_task *worker,
				 const struct recorded_stack *stack)
{
	return stack ? recording_tally_for(process->context->recording, worker, stack->operation,
					   stack->locations, stack->depth)
		     : recording_tally(process->context->recording, worker, NULL, 0);
}

static void hand_over(struct process *process, guint index, const struct recorded_stack *stack)
{
	GArray *blocks = waiting_blocks(process);
	struct waiting_block block = g_array_index(blocks, struct waiting_block, index);
	g_array_remove_index(blocks, index);
	block.take(process, &block.event, tally_under(process, block.row, stack));
}

/* No sample has come since, so whoever was blocked then still is. */
static void hand_over_unconfirmed(struct process *process, guint index)
{
	const struct waiting_block *block =
		&g_array_index(waiting_blocks(process), struct waiting_block, index);
	hand_over(process, index,
		  block->before
			  ? block->before
			  : stack_of(find_caller(process, (int64_t)block->event.time_ns, true)));
}

static void hand_over_overdue(struct process *process, int64_t time_ns)
{
	const GArray *blocks = waiting_blocks(process);
	while (blocks->len &&
	       time_ns - (int64_t)g_array_index(blocks, struct waiting_block, 0).event.time_ns >
		       FRESH_PERIODS * cpu_clock_period_ns(process->context))
		hand_over_unconfirmed(process, 0);
}

/* The thread has a new sample. Between two calls on different lines, a block may be either's. */
static void confirm_blocks(struct process *process, struct thread *thread)
{
	const GArray *blocks = waiting_blocks(process);
	const struct recorded_stack *after =
		blocks->len && last_sample_is_in_library(process, thread) ? stack_of(thread) : NULL;
	for (guint i = 0; i < blocks->len;) {
		const struct waiting_block *block = &g_array_index(blocks, struct waiting_block, i);
		const struct recorded_stack *before = block->before;
		if (before ? block->caller != thread->tid : !after)
			i++;
		else if (before && after && before->line != after->line)
			hand_over(process, i, NULL);
		else
			hand_over(process, i, before ? before : after);
	}
}

static void note_caller(struct process *process, struct thread *thread)
{
	struct caller *caller = states_get(&thread->states, &caller_type);
	if (!caller->thread)
		*caller = (struct caller){ thread, g_hash_table_ref(library_callers(process)) };
	const struct last_sample *latest = last_sample_of(thread);
	if (latest->needs_unwinding || latest->in_library)
		g_hash_table_add(caller->set, thread);
	confirm_blocks(process, thread);
}

void workers_observe(struct process *process, const struct event *event, struct tally *tally)
{
	hand_over_overdue(process, (int64_t)event->time_ns);
	if (!event->depth)
		return;
	struct thread *thread = process_thread(process, event->tid);
	last_sample_note(process, thread, event, tally);
	note_caller(process, thread);
}

void workers_observe_walk(struct process *process, const struct event *walk, struct tally *tally,
			  bool blocked)
{
	if (!walk->depth)
		return;
	struct thread *thread = process_thread(process, walk->tid);
	last_sample_note_walk(process, thread, walk, tally, blocked);
	note_caller(process, thread);
}

struct tally *workers_infer(struct process *process, const struct event *event)
{
	if (!is_workers(process, event))
		return NULL;
	struct thread *caller = find_caller(process, (int64_t)event->time_ns, false);
	return caller ? tally_under(process, process_thread(process, event->tid)->row,
				    stack_of(caller))
		      : NULL;
}

struct tally *workers_resolve(struct process *process, const struct event *event)
{
	struct tally *tally = workers_infer(process, event);
	return tally ? tally : stacks_resolve(process, event);
}

bool workers_defer_block(struct process *process, const struct event *event, block_taker take)
{
	if (!is_workers(process, event))
		return false;
	if (waiting_blocks(process)->len == MAX_WAITING_BLOCKS)
		hand_over_unconfirmed(process, 0);
	struct thread *caller = find_caller(process, (int64_t)event->time_ns, false);
	struct waiting_block block = { *event, take, process_thread(process, event->tid)->row,
				       stack_of(caller), caller ? caller->tid : 0 };
	g_array_append_val(waiting_blocks(process), block);
	return true;
}

void workers_hand_over(struct process *process, struct span span)
{
	const GArray *blocks = waiting_blocks(process);
	for (guint i = blocks->len; i-- > 0;)
		if (span_has(span,
			     g_array_index(blocks, struct waiting_block, i).event.block.address))
			hand_over_unconfirmed(process, i);
}

static void carry(struct process *process)
{
	GArray *blocks = waiting_blocks(process);
	for (guint i = 0; i < blocks->len; i++) {
		struct waiting_block *block = &g_array_index(blocks, struct waiting_block, i);
		const struct recorded_stack *before = block->before;
		block->row = process_frameless_tally(process)->thread;
		block->before =
			before ? recording_carry(process->context->recording, block->row, before)
					 ->stack
			       : NULL;
	}
}

static void end(struct process *process)
{
	hand_over_overdue(process, INT64_MAX);
}

static int64_t step(struct context *context, GHashTable *processes)
{
	FOR_EACH_PROCESS(process, processes)
	if (process_is_alive(process))
		hand_over_overdue(process, context_now_ns(context));
	return INT64_MAX;
}

const struct source workers_source = { .after_gap = end, .carry = carry, .end = end, .step = step };
