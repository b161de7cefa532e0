#include "capture/sources/waits.h"

#include "capture/sources/pool_workers.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"
#include "capture/sources/stalls.h"
#include "capture/sources/workers.h"

#define NOTABLE_QUEUED_SEC 0.1
#define NOTABLE_QUEUED_SHARE 0.1
/* What was seen longer ago is of an earlier spell, or of another phase of the program. */
#define RECENT_NS (200 * NS_PER_MS)

struct slot {
	struct tally *tally;
	bool for_gil, for_cpu;
	uint64_t opened_ns;
	uint64_t wait_ns, idle_ns, gil_held_ns, brief_ns; /* what has been charged already */
};

/* A stack under which a thread has lately made brief waits. */
struct brief_place {
	struct tally *tally; /* NULL for none */
	bool for_gil, for_cpu;
	int64_t brief_ns, seen_ns;
	bool is_old; /* the last spell saw no brief wait of this thread */
};

static const struct state_type slots_type = { .size = WAIT_SLOTS * sizeof(struct slot) };
static const struct state_type queued_type = { sizeof(int64_t), NULL, AT_ROTATION };

static struct slot *slots_of(struct thread *thread)
{
	return states_get(&thread->states, &slots_type);
}

static struct brief_place *places_of(struct thread *thread)
{
	static const struct state_type type = { .size = WAIT_SLOTS * sizeof(struct brief_place) };
	return states_get(&thread->states, &type);
}

static int64_t *queued_ns_of(struct context *context)
{
	return states_get(&context->states, &queued_type);
}

void waits_add_queued(struct context *context, int64_t queued_ns)
{
	*queued_ns_of(context) += queued_ns;
}

struct tally *waits_latest(struct thread *thread)
{
	const struct slot *slots = slots_of(thread);
	const struct slot *latest = slots;
	for (const struct slot *slot = slots; slot < slots + WAIT_SLOTS; slot++)
		if (slot->opened_ns > latest->opened_ns)
			latest = slot;
	return latest->tally;
}

/* Raises *charged to `total`, and returns by how much. */
static int64_t catch_up(uint64_t *charged_ns, uint64_t total_ns)
{
	uint64_t more_ns = total_ns > *charged_ns ? total_ns - *charged_ns : 0;
	*charged_ns += more_ns;
	return (int64_t)more_ns;
}

static void charge(struct context *context, struct tally *tally, struct wait wait, int64_t from_ns)
{
	tally_add_ns(tally, WAIT_SEC, wait.wait_ns);
	tally_add_ns(tally, IDLE_SEC, wait.idle_ns);
	tally_add_ns(tally, GIL_WAIT_SEC, wait.for_gil ? wait.wait_ns : 0);
	if (wait.for_cpu)
		waits_add_queued(context, wait.idle_ns);
	recording_add_activity(context->recording, tally,
			       wait.for_gil ? ACTIVITY_GIL : ACTIVITY_WAITING,
			       context_run_ns(context, from_ns), wait.wait_ns);
}

void waits_add(struct process *process, struct tally *tally, struct wait wait)
{
	charge(process->context, tally, wait, process->clock_ns - wait.wait_ns);
}

static void note_brief(struct thread *thread, const struct slot *slot, int64_t brief_ns)
{
	struct brief_place *places = places_of(thread);
	struct brief_place *oldest = places;
	int64_t seen_ns = (int64_t)slot->opened_ns;
	for (struct brief_place *place = places; place < places + WAIT_SLOTS; place++) {
		if (place->tally == slot->tally && place->for_gil == slot->for_gil &&
		    place->for_cpu == slot->for_cpu && seen_ns - place->seen_ns < RECENT_NS) {
			place->brief_ns += brief_ns;
			place->seen_ns = MAX(place->seen_ns, seen_ns);
			return;
		}
		oldest = place->seen_ns < oldest->seen_ns ? place : oldest;
	}
	*oldest = (struct brief_place){ slot->tally, slot->for_gil, slot->for_cpu,
					brief_ns,    seen_ns,       false };
}

void waits_end_spell(struct process *process)
{
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		struct brief_place *places = places_of(thread);
		bool was_seen = false;
		for (int i = 0; i < WAIT_SLOTS; i++) {
			places[i].is_old = process->clock_ns - places[i].seen_ns >= RECENT_NS;
			was_seen |= !places[i].is_old;
		}
		for (int i = 0; i < WAIT_SLOTS && was_seen; i++)
			if (places[i].is_old)
				places[i] = (struct brief_place){ 0 };
	}
}

bool waits_were_brief_at(struct thread *thread, const struct tally *tally)
{
	for (int i = 0; i < WAIT_SLOTS; i++)
		if (places_of(thread)[i].tally == tally)
			return true;
	return false;
}

void waits_add_brief(struct process *process, struct thread *thread, int64_t wait_ns,
		     int64_t idle_ns, bool is_confirmed)
{
	const struct brief_place *places = places_of(thread);
	int64_t all_ns = 0;
	for (int i = 0; i < WAIT_SLOTS; i++)
		all_ns += is_confirmed || !places[i].is_old ? places[i].brief_ns : 0;
	if (!all_ns)
		waits_add(process,
			  recording_tally(process->context->recording, thread->row, NULL, 0),
			  (struct wait){ .wait_ns = wait_ns, .idle_ns = idle_ns });
	for (int i = 0; i < WAIT_SLOTS && all_ns; i++) {
		double share = (double)places[i].brief_ns / (double)all_ns;
		if (places[i].tally)
			waits_add(process, places[i].tally,
				  (struct wait){ (int64_t)(share * (double)wait_ns),
						 (int64_t)(share * (double)idle_ns),
						 places[i].for_gil, places[i].for_cpu });
	}
}

static void charge_slot(struct process *process, struct slot *slot, const struct event *event)
{
	int64_t from_ns = (int64_t)(slot->opened_ns + slot->wait_ns);
	int64_t wait_ns = catch_up(&slot->wait_ns, event->wait.wait_ns);
	int64_t idle_ns = catch_up(&slot->idle_ns, event->wait.idle_ns);
	int64_t brief_ns = wait_ns ? catch_up(&slot->brief_ns, event->wait.brief_ns) : 0;
	charge(process->context, slot->tally,
	       (struct wait){ wait_ns, MIN(idle_ns, wait_ns), slot->for_gil, slot->for_cpu },
	       from_ns);
	tally_add_ns(slot->tally, GIL_BLOCKING_SEC,
		     catch_up(&slot->gil_held_ns, event->wait.gil_held_ns));
	if (brief_ns)
		note_brief(process_thread(process, event->tid), slot, brief_ns);
}

static struct slot *slot_in(struct process *process, const struct event *event)
{
	return &slots_of(process_thread(process, event->tid))[event->wait.slot % WAIT_SLOTS];
}

/* Charges the slot's total to its stack so far. Unless NULL, `next` becomes its stack. */
static void turn_slot(struct process *process, const struct event *event, struct tally *next)
{
	struct slot *slot = slot_in(process, event);
	if (slot->tally)
		charge_slot(process, slot, event);
	*slot = (struct slot){ .tally = next,
			       .for_gil = event->flags & FLAG_WAITS_FOR_GIL,
			       .for_cpu = event->flags & FLAG_PREEMPTED,
			       .opened_ns = event->time_ns };
}

static void on_blocked(struct process *process, const struct event *event)
{
	struct tally *tally = stacks_resolve(process, event);
	turn_slot(process, event, tally);
	workers_observe(process, event, tally);
	pool_workers_observe(process, event->tid, tally);
	stalls_begin_wait(process, event, event, tally);
}

static void on_found_blocked(struct process *process, const struct event *event)
{
	const struct context *context = process->context;
	if (context->options->no_waits)
		return;
	struct event found;
	struct tally *tally = stacks_read_blocked(process, event, &found);
	turn_slot(process, event, tally);
	pool_workers_observe(process, event->tid, tally);
	struct event explained = found;
	bool is_still = stalls_explain_wait(process, &explained, tally) &&
			!(explained.flags & FLAG_UNREADABLE) &&
			stacks_read_blocked(process, event, &(struct event){ 0 }) == tally;
	stalls_begin_wait(process, event, is_still ? &explained : &found, tally);
	if (tally->stack->in_scope && !context->attached && !context->was_off)
		profile_add_note(context->remarks,
				 "An interpreter was found only after its program had begun, so "
				 "what its first lines did is missing.");
}

static void on_total(struct process *process, const struct event *event)
{
	turn_slot(process, event, NULL);
	stalls_count_wait(process, event);
}

static void on_so_far(struct process *process, const struct event *event)
{
	struct slot *slot = slot_in(process, event);
	/* The slot may have been given out again while the sweep was reading it. */
	if (!slot->tally || event->time_ns != slot->opened_ns)
		return;
	charge_slot(process, slot, event);
	stalls_count_wait(process, event);
}

/* A thread may wait under one stack for the whole of the next recording. */
static void carry(struct process *process)
{
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		struct slot *slots = slots_of(thread);
		struct brief_place *places = places_of(thread);
		for (int i = 0; i < WAIT_SLOTS; i++) {
			slots[i].tally = process_carry_tally(process, thread, slots[i].tally);
			places[i].tally = process_carry_tally(process, thread, places[i].tally);
		}
	}
}

static void describe(struct context *context, struct profile *profile)
{
	double queued_sec = (double)*queued_ns_of(context) / NS_PER_SEC;
	if (queued_sec >= MAX(NOTABLE_QUEUED_SEC, NOTABLE_QUEUED_SHARE * profile->elapsed_sec))
		profile_add_note(profile,
				 "The host was busy, or the program's CPU time is limited: much of "
				 "the system time is only waiting for a CPU.");
}

const struct source waits_source = {
	.on = {
		[EVENT_BLOCKED] = on_blocked,
		[EVENT_FOUND_BLOCKED] = on_found_blocked,
		[EVENT_WAIT_TOTAL] = on_total,
		[EVENT_WAIT_SO_FAR] = on_so_far,
	},
	.carry = carry,
	.describe = describe,
};
