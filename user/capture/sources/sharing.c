/*
 * These pages have a ledger of their own, since a copy lies at the address of a block that is still
 * another line's. It has only the sampled pages, and each stands for PAGES_PER_SAMPLE.
 */
#include "capture/sources/sharing.h"

#include <unistd.h>

#include "capture/sources/source.h"
#include "capture/sources/workers.h"

/* The forks of one process that still share its pages. They have a reference to it too. */
struct forks {
	struct process *parent; /* NULL once it has ended */
	GQueue births;          /* struct fork, oldest first */
};

struct fork {
	int64_t born_ns;
};

struct family {
	struct forks *own;      /* NULL until it has forked */
	struct forks *siblings; /* those that it is one of, or NULL */
	struct fork self;
};

struct method_facts {
	bool sends_events;
	bool is_settled; /* processes that end now only do so because the capture does */
};

static void forks_clear(void *forks)
{
	g_queue_clear(&((struct forks *)forks)->births);
}

static void family_clear(void *state)
{
	struct family *family = state;
	if (family->own) {
		family->own->parent = NULL;
		g_rc_box_release_full(g_steal_pointer(&family->own), forks_clear);
	}
	if (family->siblings) {
		g_queue_remove(&family->siblings->births, &family->self);
		g_rc_box_release_full(g_steal_pointer(&family->siblings), forks_clear);
	}
}

static struct family *family_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct family), family_clear, 0 };
	return states_get(&process->states, &type);
}

static struct method_facts *facts_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct method_facts) };
	return states_get(&context->states, &type);
}

static void on_change(void *context, const struct range *part, int64_t change,
		      enum ledger_cause cause)
{
	struct process *process = context;
	change *= PAGES_PER_SAMPLE;
	recording_hold(process->context->recording, &part->claim, change, process_run_ns(process));
	/* Copies go with their process. Shared memory may well outlive it. */
	if (cause == CAUSE_OUTLIVED &&
	    (part->claim.evidence == SHARED_PAGES || facts_of(process->context)->is_settled))
		tally_keep(part->claim.owner, -change);
}

static void ledger_clear(void *state)
{
	ledger_destroy(*(struct ledger **)state);
}

static struct ledger *ledger_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct ledger *), ledger_clear,
						AT_ROTATION };
	struct ledger **ledger = states_get(&process->states, &type);
	if (!*ledger)
		*ledger = ledger_create(on_change, process);
	return *ledger;
}

void sharing_expect_events(struct context *context)
{
	facts_of(context)->sends_events = true;
}

void sharing_unmap(struct process *process, struct span pages)
{
	ledger_release(ledger_of(process), pages);
}

/* Returns the claim for a sampled page, having counted it. */
static struct range take_page(struct process *process, const struct event *event,
			      enum metric metric, enum evidence evidence)
{
	uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t start = event->memory.address & ~(page_bytes - 1);
	struct tally *tally = workers_resolve(process, event);
	tally_add_bytes(tally, metric, page_bytes * PAGES_PER_SAMPLE);
	return (struct range){ { start, start + page_bytes },
			       { .owner = tally,
				 .evidence = evidence,
				 .born_ms = (uint32_t)(process_run_ns(process) / NS_PER_MS) } };
}

static void on_copied_page(struct process *process, const struct event *event)
{
	const struct forks *own = family_of(process)->own;
	bool has_forks = own && own->births.length;
	/* Otherwise it is a page of a file, or of a fork that we do not follow and whose end we
	 * miss. */
	if (process->ended_ns || !(has_forks || process->forked || process->context->attached))
		return;
	struct range page = take_page(process, event, COPY_ON_WRITE_MB, COPIED_PAGES);
	page.claim.is_left_to_forks = has_forks;
	ledger_claim(ledger_of(process), page.span, page.claim);
}

static void on_shared_page(struct process *process, const struct event *event)
{
	if (process->ended_ns)
		return;
	struct range page = take_page(process, event, SHARED_MB, SHARED_PAGES);
	/* An anonymous mapping is held by the line that made it. */
	if (!(event->flags & FLAG_IN_ALLOCATOR))
		ledger_claim(ledger_of(process), page.span, page.claim);
}

static void inherit(struct process *child, struct process *parent)
{
	struct forks **forks = &family_of(parent)->own;
	if (!*forks) {
		*forks = g_rc_box_new0(struct forks);
		(*forks)->parent = parent;
	}
	struct family *family = family_of(child);
	family->siblings = g_rc_box_acquire(*forks);
	family->self.born_ns = child->clock_ns;
	g_queue_push_tail(&(*forks)->births, &family->self);
}

/* A parent that writes leaves the old page to its forks, and that goes with the last of them. */
static void release_old_pages(struct process *parent, const struct fork *oldest, int64_t time_ns)
{
	int64_t before_ms =
		oldest ? context_run_ns(parent->context, oldest->born_ns) / NS_PER_MS : INT64_MAX;
	struct ledger *ledger = ledger_of(parent);
	process_set_clock(parent, MAX(parent->clock_ns, time_ns));
	uint64_t from = 0;
	for (const struct range *page = NULL; (page = ledger_next(ledger, from));) {
		from = page->span.end;
		if (page->claim.is_left_to_forks && page->claim.born_ms < before_ms)
			ledger_release(ledger, page->span);
	}
}

static void end(struct process *process)
{
	ledger_release_for(ledger_of(process), (struct span){ 0, UINT64_MAX }, CAUSE_OUTLIVED);
	struct family *family = family_of(process);
	struct forks *siblings = family->siblings;
	if (siblings && siblings->parent && !facts_of(process->context)->is_settled &&
	    g_queue_peek_head(&siblings->births) == &family->self)
		release_old_pages(siblings->parent, g_queue_peek_nth(&siblings->births, 1),
				  process->clock_ns);
	family_clear(family);
}

static int64_t step(struct context *context, GHashTable *processes)
{
	facts_of(context)->is_settled = false;
	return INT64_MAX;
}

static void settle(struct context *context)
{
	facts_of(context)->is_settled = true;
}

static void describe(struct context *context, struct profile *profile)
{
	bool *estimates = profile->trust.is_estimate;
	estimates[COPY_ON_WRITE_MB] = profile->totals.of[COPY_ON_WRITE_MB] > 0;
	estimates[SHARED_MB] = profile->totals.of[SHARED_MB] > 0;
	if (context->has_memory && !facts_of(context)->sends_events &&
	    (profile->resident.shared_mb >= 1 || profile->processes->len > 1))
		profile_add_note(
			profile,
			"Shared memory, and pages that are copied on write after a fork, are "
			"not seen by line %s. They count as in RAM.",
			context->from_user_space ? "without BPF" : "on this kernel");
}

const struct source sharing_source = {
	.on = { [EVENT_COPIED_PAGE] = on_copied_page, [EVENT_SHARED_PAGE] = on_shared_page },
	.inherit = inherit,
	.end = end,
	.step = step,
	.settle = settle,
	.describe = describe,
};
