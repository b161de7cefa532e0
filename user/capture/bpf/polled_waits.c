#include "capture/bpf/polled_waits.h"

#include "capture/sampler/sampled_threads.h"
#include "capture/sources/waits.h"
#include "target/thread_stats.h"

#define POLL_NS (25 * NS_PER_MS)
/* Polls may take one part in this many of a CPU. */
#define COST_FACTOR 100
#define LISTING_PAUSE_NS (100 * NS_PER_MS)
/* A thread that switches less often than this has too little in brief waits to look for it. */
#define RESTLESS_TURN_NS NS_PER_MS
/* A running thread's CPU time rises only at the scheduler's tick. */
#define SCHEDULER_TICK_NS (10 * NS_PER_MS)

struct polled_waits {
	const struct processes *processes;
	int64_t polled_ns; /* 0 while it is stopped */
	int64_t next_poll_ns, next_listing_ns;
	int64_t idle_ns; /* up to 0: what the last polls gave out too early */
	bool were_brief;
};

/* What a thread has waited in brief waits that are on no stack yet. */
struct debt {
	int64_t wait_ns; /* below 0 when sampling has charged more than the scheduler counted */
	int64_t idle_ns;
	int64_t pending_ns; /* off the CPU, and perhaps in a wait for one that has not ended */
};

/* A wait in one poll. Brief ones become a debt, and their tally is only where the thread is now. */
struct part {
	struct process *process;
	struct thread *thread;
	struct tally *tally;
	struct wait wait;
	bool is_brief;
};

struct poll {
	int64_t length_ns;
	struct process *process;
	GArray *parts;
	int64_t cpu_ns;
};

static void clear_threads(void *state)
{
	g_clear_pointer((struct sampled_threads **)state, sampled_threads_destroy);
}

static struct sampled_threads **threads_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct sampled_threads *), clear_threads,
						0 };
	return states_get(&process->states, &type);
}

static struct debt *debt_of(struct thread *thread)
{
	static const struct state_type type = { .size = sizeof(struct debt) };
	return states_get(&thread->states, &type);
}

struct polled_waits *polled_waits_create(const struct processes *processes)
{
	struct polled_waits *waits = g_new0(struct polled_waits, 1);
	waits->processes = processes;
	return waits;
}

void polled_waits_destroy(struct polled_waits *waits)
{
	g_free(waits);
}

static void add_part(struct poll *poll, pid_t tid, struct tally *tally, struct wait wait,
		     bool is_brief)
{
	struct part part = { poll->process, process_thread(poll->process, (uint32_t)tid), tally,
			     wait, is_brief };
	if (wait.wait_ns || is_brief)
		g_array_append_val(poll->parts, part);
}

static void add_look(void *context, const struct thread_look *look)
{
	struct poll *poll = context;
	int64_t length_ns = MIN(poll->length_ns, look->known_for_ns);
	int64_t off_ns = length_ns - look->cpu_ns;
	poll->cpu_ns += look->cpu_ns;

	/* Each end stands for half of the time between. If it woke once at most, the sum is known.
	 */
	const struct thread_place ends[] = { look->before, look->now };
	int asleep = ends[0].is_asleep + ends[1].is_asleep;
	int64_t each_ns = look->turns <= 1 && asleep ? MAX(off_ns - look->queued_ns, 0) / asleep
						     : length_ns / 2;
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
		if (ends[i].is_asleep)
			add_part(poll, look->tid, ends[i].tally,
				 (struct wait){ .wait_ns = each_ns,
						.for_gil = ends[i].waits_for_gil },
				 false);

	/* The scheduler counts a wait for a CPU only when it ends, which may be polls later. */
	int64_t *pending_ns =
		&debt_of(process_thread(poll->process, (uint32_t)look->tid))->pending_ns;
	int64_t rest_ns = off_ns - asleep * each_ns;
	if (look->turns > 1 && (int64_t)look->turns * RESTLESS_TURN_NS > length_ns) {
		rest_ns += MIN(*pending_ns, look->queued_ns);
		*pending_ns = 0;
		add_part(poll, look->tid, look->now.tally, (struct wait){ .wait_ns = rest_ns },
			 true);
	} else {
		*pending_ns =
			look->now.is_asleep ? 0 : MAX(*pending_ns + rest_ns - look->queued_ns, 0);
		add_part(poll, look->tid,
			 look->now.is_asleep ? look->before.tally : look->now.tally,
			 (struct wait){ .wait_ns = look->queued_ns, .for_cpu = true }, false);
	}
}

/* The time in which no thread ran, as if no two had run at once. */
static int64_t find_idle(struct polled_waits *waits, const struct poll *poll)
{
	int64_t idle_ns = waits->idle_ns + poll->length_ns - poll->cpu_ns;
	waits->idle_ns = CLAMP(idle_ns, -SCHEDULER_TICK_NS, 0);
	return MAX(idle_ns, 0);
}

/* With `seen_at`, only if that stack shows the thread still doing what the last spell saw. */
static void pay_debt(struct process *process, struct thread *thread, const struct tally *seen_at)
{
	struct debt *debt = debt_of(thread);
	if (debt->wait_ns <= 0 || (seen_at && !waits_were_brief_at(thread, seen_at)))
		return;
	waits_add_brief(process, thread, debt->wait_ns, MIN(debt->idle_ns, debt->wait_ns),
			seen_at != NULL);
	debt->wait_ns = debt->idle_ns = 0;
}

static int64_t claim_on_idle_ns(const struct part *part)
{
	return part->tally->stack->depth ? MAX(part->wait.wait_ns, 0) : 0;
}

static void charge(struct polled_waits *waits, const struct poll *poll)
{
	int64_t idle_ns = find_idle(waits, poll);
	const struct part *parts = (const struct part *)poll->parts->data;
	int64_t claims_ns = 0;
	for (guint i = 0; i < poll->parts->len; i++)
		claims_ns += claim_on_idle_ns(&parts[i]);
	double idle_share = claims_ns ? MIN((double)idle_ns / (double)claims_ns, 1) : 0;

	for (guint i = 0; i < poll->parts->len; i++) {
		struct part part = parts[i];
		part.wait.idle_ns = (int64_t)(idle_share * (double)claim_on_idle_ns(&part));
		if (part.is_brief) {
			waits->were_brief = true;
			debt_of(part.thread)->wait_ns += part.wait.wait_ns;
			debt_of(part.thread)->idle_ns += part.wait.idle_ns;
			pay_debt(part.process, part.thread, part.tally);
		} else {
			waits_add(part.process, part.tally, part.wait);
		}
	}
}

static void list_threads(struct process *process)
{
	struct sampled_threads **threads = threads_of(process);
	if (!*threads)
		*threads = sampled_threads_create(process);
	g_autoptr(GArray) tids = process_threads(process->pid);
	sampled_threads_list(*threads, tids, false);
}

static void poll_all(struct polled_waits *waits)
{
	int64_t start_ns = thread_cpu_ns();
	int64_t time_ns = now_ns();
	g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct part));
	struct poll poll = { .length_ns = time_ns - waits->polled_ns, .parts = parts };
	bool lists = time_ns >= waits->next_listing_ns;
	FOR_EACH_PROCESS(process, waits->processes->by_id)
	{
		if (!process_is_running(process))
			continue;
		poll.process = process;
		if (lists || !*threads_of(process))
			list_threads(process);
		sampled_threads_look(*threads_of(process), time_ns, add_look, &poll);
	}
	charge(waits, &poll);

	waits->polled_ns = time_ns;
	waits->next_listing_ns = lists ? time_ns + LISTING_PAUSE_NS : waits->next_listing_ns;
	/* At random, so as to keep step with no cycle of the program's. */
	int64_t pause_ns =
		context_poll_pause_ns(waits->processes->context,
				      MAX(POLL_NS, (thread_cpu_ns() - start_ns) * COST_FACTOR));
	waits->next_poll_ns =
		time_ns +
		(int64_t)((double)pause_ns *
			  g_rand_double_range(waits->processes->context->random, 0.5, 1.5));
}

static void pay_all_debts(const struct polled_waits *waits)
{
	FOR_EACH_PROCESS(process, waits->processes->by_id)
	FOR_EACH_VALUE (struct thread, thread, process->threads)
		pay_debt(process, thread, NULL);
}

void polled_waits_start(struct polled_waits *waits)
{
	waits->were_brief = false;
	waits->polled_ns = now_ns();
	waits->next_poll_ns = waits->polled_ns + POLL_NS;
	FOR_EACH_PROCESS(process, waits->processes->by_id)
	{
		if (!process_is_running(process))
			continue;
		process_set_clock(process, waits->polled_ns);
		waits_end_spell(process);
		list_threads(process);
	}
	pay_all_debts(waits);
}

void polled_waits_stop(struct polled_waits *waits)
{
	if (waits->polled_ns)
		poll_all(waits);
	waits->polled_ns = 0;
	FOR_EACH_PROCESS(process, waits->processes->by_id)
	clear_threads(threads_of(process));
}

int64_t polled_waits_step(struct polled_waits *waits)
{
	if (waits->polled_ns && now_ns() >= waits->next_poll_ns)
		poll_all(waits);
	return waits->polled_ns ? waits->next_poll_ns : INT64_MAX;
}

bool polled_waits_were_brief(const struct polled_waits *waits)
{
	return waits->were_brief;
}

void polled_waits_settle(struct polled_waits *waits)
{
	if (waits->polled_ns)
		poll_all(waits);
	pay_all_debts(waits);
}

void polled_waits_forget_stacks(struct polled_waits *waits)
{
	FOR_EACH_PROCESS(process, waits->processes->by_id)
	if (*threads_of(process))
		sampled_threads_forget_stacks(*threads_of(process));
}
