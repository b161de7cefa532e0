#include "capture/sources/stalls.h"

#include "capture/sources/event_loops.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"

/* A sleep's timer is set a little before its thread leaves the CPU. */
#define TIMER_ERROR_NS (NS_PER_MS / 2)
/* Without BPF a turn gets half of the gap between rounds at each end, unless we were held up. */
#define MAX_GAP_NS (15 * NS_PER_MS)

/* One call of a callback, or what a loop does between two. It lasts until its waits are known. */
struct turn {
	unsigned references;
	struct hold *hold;
	struct recording *recording; /* that has the hold */
	uint16_t context_version;
	struct loop_place place;
	int64_t first_ns;
	int64_t over_by_ns; /* when something else was seen; INT64_MAX until then */
};

/* A slot of BPF's, while it has a wait of a turn. */
struct wait {
	struct turn *turn;
	struct culprit culprit;
	enum stall_cause cause; /* STALL_CAUSES if it waits only for a CPU */
	int64_t began_ns, counted_ns;
};

struct loop_thread {
	struct turn *turn;
	struct wait waits[WAIT_SLOTS];
	int64_t round_ns; /* without BPF: of the last one */
	bool was_seen;
	guint inherited_frames; /* the outer frames of the callback that forked it, or 0 */
};

struct gil_holder {
	const struct recorded_stack *stack;
	uint32_t tid;
};

static void turn_unref(struct turn *turn)
{
	if (--turn->references)
		return;
	hold_end(turn->hold);
	g_free(turn);
}

static void loop_thread_clear(void *state)
{
	struct loop_thread *thread = state;
	g_clear_pointer(&thread->turn, turn_unref);
	for (int i = 0; i < WAIT_SLOTS; i++)
		g_clear_pointer(&thread->waits[i].turn, turn_unref);
}

static struct loop_thread *loop_thread_in(struct thread *thread)
{
	static const struct state_type type = { sizeof(struct loop_thread), loop_thread_clear,
						AT_GAP };
	return states_get(&thread->states, &type);
}

static struct loop_thread *loop_thread_of(struct process *process, uint32_t tid)
{
	return loop_thread_in(process_thread(process, tid));
}

static struct gil_holder *gil_holder_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct gil_holder), NULL,
						AT_GAP | AT_ROTATION };
	return states_get(&process->states, &type);
}

static struct loop_place place_of(struct process *process, uint32_t tid,
				  const struct recorded_stack *stack)
{
	struct loop_thread *thread = loop_thread_of(process, tid);
	struct loop_place place = event_loops_place(process->context, stack);
	bool is_newborn = !thread->was_seen && (pid_t)tid == process->pid &&
			  process->born_ns > process->context->began_ns &&
			  !process->context->was_off;
	thread->was_seen = true;
	if (is_newborn || place.kind == IN_LOOP)
		thread->inherited_frames = place.outer_frames;
	if (!process->runtime.layout.tstate_context_version ||
	    (thread->inherited_frames && place.outer_frames == thread->inherited_frames))
		place.kind = NO_LOOP;
	return place;
}

static struct turn *turn_begin(struct process *process, int64_t time_ns)
{
	struct context *context = process->context;
	struct turn *turn = g_new(struct turn, 1);
	*turn = (struct turn){ .references = 1,
			       .hold = hold_begin(recording_stalls(context->recording)),
			       .recording = context->recording,
			       .first_ns = time_ns,
			       .over_by_ns = INT64_MAX };
	hold_add_error(turn->hold, TIMER_ERROR_NS);
	return turn;
}

/* `walk` has the flags and the version. Returns the turn that it is of, or NULL. */
static struct turn *observe(struct process *process, uint32_t tid, int64_t time_ns,
			    const struct event *walk, const struct recorded_stack *stack,
			    bool is_blocked)
{
	if (!stack->depth || walk->flags & FLAG_UNREADABLE)
		return NULL;
	if (walk->flags & FLAG_HOLDS_GIL)
		*gil_holder_of(process) = (struct gil_holder){ stack, tid };
	bool polls = is_blocked && event_loops_poll_in(walk->wait.system_call);
	if (polls)
		event_loops_learn(process, stack);
	struct loop_place place = place_of(process, tid, stack);
	bool is_idle = polls ||
		       (place.kind == IN_LOOP && is_blocked && !(walk->flags & FLAG_WAITS_FOR_GIL));

	struct loop_thread *thread = loop_thread_of(process, tid);
	struct turn *turn = thread->turn;
	if (turn && (is_idle || place.kind != turn->place.kind ||
		     walk->context_version != turn->context_version)) {
		turn->over_by_ns = time_ns;
		g_clear_pointer(&thread->turn, turn_unref);
	}
	if (!thread->turn && place.kind != NO_LOOP && !is_idle) {
		thread->turn = turn_begin(process, time_ns);
		thread->turn->place = place;
		thread->turn->context_version = walk->context_version;
	}
	return thread->turn;
}

/* A wait for the GIL is the doing of the thread that has it. */
static struct culprit culprit_for(struct process *process, uint32_t tid, const struct turn *turn,
				  const struct recorded_stack *stack, enum stall_cause cause)
{
	const struct gil_holder *holder = gil_holder_of(process);
	return cause == STALL_GIL && holder->stack && holder->tid != tid
		       ? (struct culprit){ holder->stack, 0 }
		       : (struct culprit){ stack, turn->place.outer_frames };
}

void stalls_add_tick(struct process *process, const struct event *tick, const struct tally *tally)
{
	/* It stands for the period around it. */
	int64_t period_ns = (int64_t)tick->tick.period_ns;
	int64_t time_ns = (int64_t)tick->time_ns;
	struct turn *turn = observe(process, tick->tid, time_ns, tick, tally->stack, false);
	if (!turn)
		return;
	if (turn->first_ns == time_ns)
		turn->first_ns -= period_ns / 2;
	hold_add(turn->hold, (struct culprit){ tally->stack, turn->place.outer_frames },
		 tick->flags & FLAG_COLLECTING ? STALL_COLLECTED : STALL_COMPUTED, period_ns);
	hold_extend(turn->hold, time_ns + period_ns / 2 - turn->first_ns);
}

static void count_wait(struct wait *wait, int64_t total_ns)
{
	struct turn *turn = wait->turn;
	int64_t within_ns = MIN(total_ns, turn->over_by_ns - wait->began_ns);
	if (wait->cause != STALL_CAUSES)
		hold_add(turn->hold, wait->culprit, wait->cause, within_ns - wait->counted_ns);
	wait->counted_ns = MAX(wait->counted_ns, within_ns);
	hold_extend(turn->hold, wait->began_ns + within_ns - turn->first_ns);
}

/*
 * Under load BPF adds to a slot, with no event, the like waits that begin within SLOT_FRESH_NS.
 * Those are of later turns, and all but the last of them fit in that time.
 */
static void close_wait(struct wait *wait, int64_t total_ns)
{
	count_wait(wait, total_ns);
	int64_t last_ns = total_ns - wait->counted_ns;
	if (wait->cause == STALL_BLOCKED && last_ns >= LONG_PAUSE_NS + SLOT_FRESH_NS) {
		struct hold *hold = hold_begin(recording_stalls(wait->turn->recording));
		hold_add(hold, wait->culprit, STALL_BLOCKED, last_ns);
		hold_extend(hold, last_ns);
		hold_end(hold);
	}
	g_clear_pointer(&wait->turn, turn_unref);
}

static struct wait *wait_of(struct process *process, const struct event *event)
{
	return &loop_thread_of(process, event->tid)->waits[event->wait.slot % WAIT_SLOTS];
}

static enum stall_cause cause_of_wait(const struct event *walk)
{
	return walk->flags & FLAG_WAITS_FOR_GIL ? STALL_GIL : STALL_BLOCKED;
}

void stalls_begin_wait(struct process *process, const struct event *event,
		       const struct event *found, const struct tally *tally)
{
	bool is_preempted = event->flags & FLAG_PREEMPTED;
	int64_t time_ns = (int64_t)event->time_ns;
	struct turn *turn =
		observe(process, event->tid, time_ns, found, tally->stack, !is_preempted);
	struct wait *wait = wait_of(process, event);
	if (wait->turn)
		close_wait(wait, (int64_t)event->wait.wait_ns);
	if (!turn)
		return;
	enum stall_cause cause = is_preempted ? STALL_CAUSES : cause_of_wait(found);
	turn->references++;
	*wait = (struct wait){ turn, culprit_for(process, event->tid, turn, tally->stack, cause),
			       cause, time_ns, 0 };
	hold_extend(turn->hold, time_ns - turn->first_ns);
}

void stalls_count_wait(struct process *process, const struct event *event)
{
	struct wait *wait = wait_of(process, event);
	if (wait->turn)
		(event->kind == EVENT_WAIT_TOTAL ? close_wait
						 : count_wait)(wait, (int64_t)event->wait.wait_ns);
}

bool stalls_explain_wait(struct process *process, struct event *walk, const struct tally *tally)
{
	struct thread_state state;
	if (!tally->stack->depth ||
	    (event_loops_place(process->context, tally->stack).kind == NO_LOOP &&
	     !event_loops_may_be_frameless(process)) ||
	    !thread_state_read(process->pid, (pid_t)walk->tid, &state))
		return false;
	walk->wait.system_call = state.system_call;
	if (state.letter == 'R')
		walk->flags |= FLAG_UNREADABLE;
	if (process_waits_for_gil(process, &state))
		walk->flags |= FLAG_WAITS_FOR_GIL;
	return true;
}

void stalls_add_round(struct process *process, struct stall_round round)
{
	const struct recorded_stack *stack = round.tally->stack;
	uint32_t tid = round.walk->tid;
	struct loop_thread *thread = loop_thread_of(process, tid);
	int64_t time_ns = process->clock_ns;
	int64_t gap_ns = thread->round_ns ? time_ns - thread->round_ns : 0;
	int64_t margin_ns = MIN(gap_ns, MAX_GAP_NS) / 2;
	struct turn *before = thread->turn;
	if (before)
		before->references++;
	struct turn *turn = observe(process, tid, time_ns, round.walk, stack, round.is_blocked);
	if (turn && turn == before) {
		int64_t cpu_ns = MIN(round.cpu_ns, time_ns - turn->first_ns);
		enum stall_cause cause = cause_of_wait(round.walk);
		hold_add(turn->hold, (struct culprit){ stack, turn->place.outer_frames },
			 STALL_COMPUTED, cpu_ns);
		hold_add(turn->hold, culprit_for(process, tid, turn, stack, cause), cause,
			 round.is_blocked ? gap_ns - cpu_ns : 0);
		hold_extend(turn->hold, time_ns - turn->first_ns);
	} else if (turn) {
		turn->first_ns -= margin_ns;
		hold_add_error(turn->hold, margin_ns);
	}
	if (before && before != thread->turn) {
		hold_extend(before->hold, thread->round_ns + margin_ns - before->first_ns);
		hold_add_error(before->hold, margin_ns);
	}
	g_clear_pointer(&before, turn_unref);
	thread->round_ns = time_ns;
}

struct carrier {
	struct recording *recording;
	struct recorded_task *row;
};

static const struct recorded_stack *carry_stack(void *context, const struct recorded_stack *stack)
{
	const struct carrier *carrier = context;
	return recording_carry(carrier->recording, carrier->row, stack)->stack;
}

static void carry_turn(struct carrier *carrier, struct turn *turn)
{
	if (!turn || turn->recording == carrier->recording)
		return;
	turn->recording = carrier->recording;
	turn->hold =
		hold_carry(recording_stalls(turn->recording), turn->hold, carry_stack, carrier);
}

static void carry(struct process *process)
{
	FOR_EACH_VALUE (struct thread, each, process->threads) {
		struct carrier carrier = { process->context->recording, each->row };
		struct loop_thread *thread = loop_thread_in(each);
		carry_turn(&carrier, thread->turn);
		for (struct wait *wait = thread->waits; wait < thread->waits + WAIT_SLOTS; wait++) {
			carry_turn(&carrier, wait->turn);
			if (wait->turn)
				wait->culprit.stack = carry_stack(&carrier, wait->culprit.stack);
		}
	}
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	if (!process->runtime.layout.tstate_context_version && stacks_met_asyncio(process))
		profile_add_note(remarks, "Stalls of event loops cannot be seen in this build of "
					  "the interpreter.");
}

const struct source stalls_source = { .carry = carry, .conclude = conclude };
