#include "capture/rings/rings.h"

#include <math.h>
#include <poll.h>

#include "capture/events.h"
#include "capture/preloaded.h"
#include "capture/rings/ring.h"
#include "capture/sources/contention.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/object_budget.h"
#include "capture/sources/stacks.h"
#include "target/thread_stats.h"
#include "util/descriptors.h"
#include "util/packets.h"

#define MAX_CALLERS 256
#define CALLER_PATIENCE_NS (2 * NS_PER_SEC)
/* At this rate a ring is an eighth full after the tracer's longest pause. */
#define BUSY_BYTES_PER_MS (PRELOAD_RING_BYTES / 8 / 100)
#define MIN_RATED_NS (8 * NS_PER_MS)
/* More than a full ring holds. A target that writes for ever must not keep us here. */
#define MAX_RECORDS_PER_LOOK 100000
/* As with the clock, a short run is sampled closely, and a long one cheaply. */
#define FULL_RATE_NS NS_PER_SEC
#define MAX_SLOWING 4
#define MAX_SAMPLE_PRICE 64

/* A connection whose ring has yet to come. */
struct caller {
	int fd;
	int64_t since_ns;
};

struct sender {
	struct ring *ring;
	pid_t pid;
	uint32_t process; /* 0 until it is known */
	int64_t admitted_ns;
	int64_t next_ns; /* of its first record, or else of the ring's making */
	unsigned records_left;
	GHashTable *outer_tids; /* from another PID namespace's; or NULL */
	bool is_over;
};

struct rings {
	int listener;
	GArray *callers;
	GPtrArray *senders; /* NULL until we listen */
	GPtrArray *ready;   /* those that have something to deliver */
	int64_t looked_ns, busy_ns;
	uint64_t busy_bytes; /* for the time between the last two looks */
	bool is_on;
	union ring_record record;
};

static void rings_clear(void *state)
{
	struct rings *rings = state;
	g_clear_pointer(&rings->callers, g_array_unref);
	g_clear_pointer(&rings->ready, g_ptr_array_unref);
	g_clear_pointer(&rings->senders, g_ptr_array_unref);
}

static struct rings *rings_of(const struct processes *processes)
{
	static const struct state_type type = { sizeof(struct rings), rings_clear, 0 };
	return states_get(&processes->context->states, &type);
}

static void sender_destroy(void *data)
{
	struct sender *sender = data;
	ring_close(sender->ring);
	g_clear_pointer(&sender->outer_tids, g_hash_table_unref);
	g_free(sender);
}

void rings_listen(struct processes *processes, int listener)
{
	struct rings *rings = rings_of(processes);
	rings->listener = listener;
	rings->callers = g_array_new(FALSE, FALSE, sizeof(struct caller));
	g_array_set_clear_func(rings->callers, (GDestroyNotify)close_fd);
	rings->senders = g_ptr_array_new_with_free_func(sender_destroy);
	rings->ready = g_ptr_array_new();
}

int rings_fd(struct processes *processes)
{
	return rings_of(processes)->senders ? rings_of(processes)->listener : -1;
}

/* Returns false while the ring may still come. */
static bool hear_caller(struct processes *processes, struct caller caller)
{
	struct rings *rings = rings_of(processes);
	SCOPED_FD int ring_fd = -1;
	bool has_come = packet_receive(caller.fd, &(char){ 0 }, 1, &ring_fd, 1) >= 0;
	/* Only now: an earlier time could be from before the sender's fork or exec. */
	int64_t time_ns = context_now_ns(processes->context);
	if (!has_come)
		return time_ns - caller.since_ns > CALLER_PATIENCE_NS;
	struct ring *ring = rings->senders->len < MAX_PROCESSES ? ring_open(ring_fd) : NULL;
	if (ring) {
		struct sender sender = { ring, packets_peer(caller.fd).pid,
					 .admitted_ns = time_ns };
		g_ptr_array_add(rings->senders, g_memdup2(&sender, sizeof(sender)));
	}
	return true;
}

/* accept() makes a socket before it finds that nobody is there. */
static bool has_caller(const struct rings *rings)
{
	return poll(&(struct pollfd){ .fd = rings->listener, .events = POLLIN }, 1, 0) > 0;
}

bool rings_admit(struct processes *processes)
{
	struct rings *rings = rings_of(processes);
	if (!rings->senders)
		return false;
	struct caller caller = { .since_ns = context_now_ns(processes->context) };
	for (guint i = rings->callers->len; i-- > 0;)
		if (hear_caller(processes, g_array_index(rings->callers, struct caller, i)))
			g_array_remove_index(rings->callers, i);
	for (int tries = 0; tries < MAX_CALLERS && has_caller(rings); tries++) {
		caller.fd = accept4(rings->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (caller.fd < 0)
			break;
		if (hear_caller(processes, caller) || rings->callers->len == MAX_CALLERS ||
		    descriptors_are_short())
			close_fd(&caller.fd);
		else
			g_array_append_val(rings->callers, caller);
	}
	for (guint i = 0; i < rings->senders->len; i++)
		if (!((const struct sender *)rings->senders->pdata[i])->process)
			return true;
	return false;
}

static uint32_t wanted_samples_per_sec(struct process *process, int64_t time_ns)
{
	const struct context *context = process->context;
	double age = (double)(time_ns - context->began_ns) / FULL_RATE_NS;
	return (uint32_t)(DEFAULT_SAMPLES_PER_SEC * context->options->overhead_percent /
			  USUAL_OVERHEAD_PERCENT / CLAMP(age * age, 1, MAX_SLOWING) *
			  contention_part_of_process(process));
}

/* As with every other source, whoever asks for less than the usual gets a shorter burst. */
static uint32_t wanted_sample_price(const struct context *context)
{
	double price = ceil(USUAL_OVERHEAD_PERCENT / context->options->overhead_percent);
	return (uint32_t)MIN(price, MAX_SAMPLE_PRICE);
}

/* Passes news each way between a ring and its process. */
static void exchange(const struct rings *rings, struct sender *sender, struct process *process)
{
	struct context *context = process->context;
	struct ring_status status = ring_status(sender->ring);
	struct ring_losses lost = ring_take_losses(sender->ring);
	preloaded_hear(process, status.object_view, status.used_bytes);
	preloaded_add_losses(context,
			     (struct preloaded_losses){ lost.events, lost.untracked_blocks, 0 });
	if (lost.frees)
		earlier_memory_doubt(process, MISSED_SAMPLED_FREES);
	object_budget_note_other(context, ring_take_sampling_ns(sender->ring));
	uint32_t price = wanted_sample_price(context);
	uint32_t rate = price * wanted_samples_per_sec(process, rings->looked_ns);
	ring_ask(sender->ring, (struct ring_wishes){ rings->is_on ? DEMAND_ALL : DEMAND_FREES, rate,
						     price, stacks_code_salt(process),
						     object_budget_is_spent(process) });
}

static void give_up(struct processes *processes, struct sender *sender)
{
	sender->is_over = true;
	bool had_blocks = ring_status(sender->ring).waiting_bytes;
	if (had_blocks && !processes->context->options->no_children)
		preloaded_add_losses(processes->context,
				     (struct preloaded_losses){ .processes = 1 });
}

/* Returns whether it has something to deliver, and sets when. */
static bool check(struct processes *processes, struct sender *sender)
{
	struct rings *rings = rings_of(processes);
	if (sender->is_over)
		return false;
	if (!sender->process)
		return true;
	struct process *process = processes_find(processes, sender->process);
	if (!process || process->ended_ns) {
		sender->is_over = true;
		if (process && !process->runs_python)
			give_up(processes, sender);
		return false;
	}
	if (!process->runs_python || !processes->context->began_ns)
		return false;
	/* Without BPF, we may have missed an exec since the ring was sent. */
	sender->is_over = !process->runtime.preload.end;
	if (sender->is_over)
		return false;
	exchange(rings, sender, process);
	if (ring_status(sender->ring).waiting_bytes >= rings->busy_bytes)
		rings->busy_ns = rings->looked_ns;
	return ring_next_time(sender->ring, &sender->next_ns);
}

static void look(struct processes *processes)
{
	struct rings *rings = rings_of(processes);
	int64_t time_ns = context_now_ns(processes->context);
	rings->busy_bytes = (uint64_t)(MAX(time_ns - rings->looked_ns, MIN_RATED_NS) / NS_PER_MS) *
			    BUSY_BYTES_PER_MS;
	rings->looked_ns = time_ns;
	rings_admit(processes);
	g_ptr_array_set_size(rings->ready, 0);
	for (guint i = rings->senders->len; i-- > 0;) {
		struct sender *sender = rings->senders->pdata[i];
		sender->records_left = MAX_RECORDS_PER_LOOK;
		if (!sender->process && !sender->next_ns)
			sender->next_ns =
				MIN(ring_status(sender->ring).start_ns, sender->admitted_ns);
		if (check(processes, sender))
			g_ptr_array_add(rings->ready, sender);
		else if (sender->is_over)
			g_ptr_array_remove_index(rings->senders, i);
	}
}

static void bind_sender(struct processes *processes, struct sender *sender)
{
	FOR_EACH_PROCESS(process, processes->by_id)
	if (process->pid == sender->pid && !process->ended_ns)
		sender->process = process->id;
	/* The target's clock may be behind ours, so ask again as of when the ring came. */
	if (!sender->process && sender->next_ns < sender->admitted_ns)
		sender->next_ns = sender->admitted_ns;
	else if (!sender->process)
		give_up(processes, sender);
}

static uint32_t outer_tid(struct sender *sender, uint32_t inner)
{
	if (ring_status(sender->ring).inner_pid == sender->pid)
		return inner;
	if (!sender->outer_tids)
		sender->outer_tids = g_hash_table_new(NULL, NULL);
	if (!g_hash_table_contains(sender->outer_tids, GUINT_TO_POINTER(inner))) {
		g_autoptr(GArray) tids = process_threads(sender->pid);
		if (g_hash_table_size(sender->outer_tids) > MAX_THREAD_ROWS + tids->len)
			g_hash_table_remove_all(sender->outer_tids);
		g_hash_table_insert(sender->outer_tids, GUINT_TO_POINTER(inner),
				    GINT_TO_POINTER(sender->pid)); /* if it has ended */
		for (guint i = 0; i < tids->len; i++) {
			pid_t tid = g_array_index(tids, pid_t, i);
			g_hash_table_insert(sender->outer_tids,
					    GINT_TO_POINTER(thread_inner_id(sender->pid, tid)),
					    GINT_TO_POINTER(tid));
		}
	}
	return GPOINTER_TO_UINT(g_hash_table_lookup(sender->outer_tids, GUINT_TO_POINTER(inner)));
}

/* Returns whether it has more. */
static bool deliver_record(struct processes *processes, struct sender *sender, int64_t time_ns)
{
	union ring_record *record = &rings_of(processes)->record;
	if (ring_take(sender->ring, record)) {
		if (record->event.kind == EVENT_CODE_PART) {
			record->part.process = sender->process;
			record->part.uid = record->part.gid = UNKNOWN_USER;
		} else {
			record->event.process = sender->process;
			record->event.tid = outer_tid(sender, record->event.tid);
			record->event.time_ns = (uint64_t)time_ns;
		}
		events_handle(processes, record);
	}
	return --sender->records_left && ring_next_time(sender->ring, &sender->next_ns);
}

/* A target may be under another clock than ours. A record that we can see has happened. */
static int64_t due_ns(struct processes *processes, const struct sender *sender)
{
	if (sender->next_ns > rings_of(processes)->looked_ns &&
	    sender->next_ns > context_now_ns(processes->context))
		return rings_of(processes)->looked_ns;
	return sender->next_ns;
}

void rings_deliver(struct processes *processes, int64_t until_ns)
{
	struct rings *rings = rings_of(processes);
	if (!rings->senders)
		return;
	if (until_ns > rings->looked_ns)
		look(processes);
	while (rings->ready->len) {
		guint first = 0;
		struct sender **ready = (struct sender **)rings->ready->pdata;
		for (guint i = 1; i < rings->ready->len; i++)
			first = ready[i]->next_ns < ready[first]->next_ns ? i : first;
		struct sender *sender = ready[first];
		int64_t time_ns = due_ns(processes, sender);
		if (time_ns > until_ns)
			return;
		bool has_more = false;
		if (sender->process) {
			has_more = !sender->is_over && deliver_record(processes, sender, time_ns);
		} else {
			bind_sender(processes, sender);
			has_more = check(processes, sender);
		}
		if (!has_more)
			g_ptr_array_remove_index_fast(rings->ready, first);
	}
}

void rings_drain(struct processes *processes, struct process *process)
{
	struct rings *rings = rings_of(processes);
	for (guint i = 0; rings->senders && i < rings->senders->len; i++) {
		struct sender *sender = rings->senders->pdata[i];
		if (sender->process != process->id)
			continue;
		sender->records_left = MAX_RECORDS_PER_LOOK;
		for (bool has_more = check(processes, sender); has_more;)
			has_more = deliver_record(processes, sender, due_ns(processes, sender));
		g_ptr_array_remove_fast(rings->ready, sender);
	}
}

void rings_switch(struct processes *processes, bool on)
{
	struct rings *rings = rings_of(processes);
	if (!rings->senders)
		return;
	rings->is_on = on;
	look(processes);
}

bool rings_are_quiet(struct processes *processes)
{
	return !rings_of(processes)->senders ||
	       rings_of(processes)->looked_ns - rings_of(processes)->busy_ns > NS_PER_SEC / 4;
}
