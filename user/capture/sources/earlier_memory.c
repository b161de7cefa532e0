#include "capture/sources/earlier_memory.h"

#include "capture/preloaded.h"
#include "capture/probe_windows.h"
#include "capture/sources/carried_stacks.h"
#include "capture/sources/heap_evidence.h"
#include "capture/sources/source.h"
#include "recording/interning.h"
#include "recording/thinning.h"

#define MAX_RANGES 2048
/*
 * A block that was freed unseen looks alive while another of its size has its place. So once a free
 * may have been missed, a block stays on its line only for this long after the line was last seen
 * to keep more of that size, and to give up none.
 */
#define DOUBT_SEC 1800

/* What a line has done in this interval with blocks of one class of sizes. */
struct habit {
	const struct recorded_line *line;
	unsigned size_class;
	bool keeps, frees;
};

struct earlier {
	struct ledger *ledger;
	GHashTable *habits;
	unsigned missed; /* in this interval */
	GArray *handed;  /* struct range, in the midst of a rotation */
};

static guint habit_hash(const void *key)
{
	const struct habit *habit = key;
	return hash_pair(habit->line, habit->size_class);
}

static gboolean habit_equal(const void *left, const void *right)
{
	const struct habit *a = left;
	const struct habit *b = right;
	return a->line == b->line && a->size_class == b->size_class;
}

static struct habit *habit_of(struct earlier *earlier, const struct claim *claim)
{
	struct habit key = { .line = ((const struct tally *)claim->owner)->stack->line,
			     .size_class = heap_evidence_class(claim->chunk_bytes) };
	return intern(earlier->habits, &key, sizeof(key));
}

static void on_change(void *earlier, const struct range *part, int64_t change,
		      enum ledger_cause cause)
{
	/* A cell is a guess at many blocks, and others lie between them. */
	if (change < 0 && part->claim.owner && !is_cell(part->claim.evidence))
		habit_of(earlier, &part->claim)->frees = true;
}

static void earlier_clear(void *state)
{
	struct earlier *earlier = state;
	ledger_destroy(earlier->ledger);
	g_clear_pointer(&earlier->habits, g_hash_table_unref);
	g_clear_pointer(&earlier->handed, g_array_unref);
	*earlier = (struct earlier){ 0 };
}

static struct earlier *earlier_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct earlier), earlier_clear, 0 };
	struct earlier *earlier = states_get(&process->states, &type);
	if (!earlier->ledger) {
		earlier->ledger = ledger_create(on_change, earlier);
		earlier->habits = g_hash_table_new_full(habit_hash, habit_equal, g_free, NULL);
	}
	return earlier;
}

struct ledger *earlier_memory_ledger(struct process *process)
{
	return earlier_of(process)->ledger;
}

uint32_t earlier_memory_now(const struct process *process)
{
	return 1 + (uint32_t)((context_now_ns(process->context) - process->born_ns) / NS_PER_SEC);
}

void earlier_memory_release(struct process *process, struct span span)
{
	ledger_release(earlier_memory_ledger(process), span);
}

void earlier_memory_free(struct process *process, uint64_t address)
{
	const struct range *found = ledger_find(earlier_memory_ledger(process), address);
	if (found && found->span.start == address && found->claim.evidence != HEAP_GROWTH &&
	    !is_cell(found->claim.evidence))
		earlier_memory_release(process, found->span);
}

void earlier_memory_note_keeper(struct process *process, const struct claim *claim)
{
	habit_of(earlier_of(process), claim)->keeps = true;
}

void earlier_memory_doubt(struct process *process, enum missed missed)
{
	earlier_of(process)->missed |= missed;
}

struct claim earlier_memory_adapt(struct process *process, struct claim claim)
{
	claim.born_ms = 0;
	if (claim.evidence == HEAP_BLOCK)
		claim.checks = 0;
	if (claim.owner)
		earlier_memory_note_keeper(process, &claim);
	return claim;
}

static bool may_have_gone_unseen(struct process *process, const struct claim *claim)
{
	const struct preloaded_process *library = preloaded_process(process);
	unsigned missed = earlier_of(process)->missed;
	if (claim->evidence == HEAP_BLOCK)
		return claim->window != probe_windows_of(process)->open[GROUP_ALLOCATIONS];
	if (claim->evidence == HEAP_GROWTH || is_cell(claim->evidence))
		return true;
	if (claim->evidence == MAPPING && library->is_heard && !library->is_by_probes)
		return missed & MISSED_SAMPLED_FREES;
	return missed & MISSED_UNMAPS || !context_is_on(process->context);
}

/* Returns whether it is still to be believed. */
static bool review(struct process *process, struct claim *claim, uint32_t now)
{
	if (!claim->born_ms && !may_have_gone_unseen(process, claim))
		return true;
	const struct habit *habit = claim->owner ? habit_of(earlier_of(process), claim) : NULL;
	if (!claim->born_ms || (habit && habit->keeps && !habit->frees))
		claim->born_ms = now;
	return now - claim->born_ms < DOUBT_SEC;
}

void earlier_memory_hand_on(struct process *process, GArray *ranges)
{
	struct range *all = (struct range *)ranges->data;
	uint32_t now = earlier_memory_now(process);
	guint kept = 0;
	for (guint i = 0; i < ranges->len; i++)
		if (review(process, &all[i].claim, now))
			all[kept++] = all[i];
	earlier_clear(earlier_of(process));
	earlier_of(process)->handed = g_array_set_size(ranges, kept);
}

static void carry(struct process *process)
{
	struct earlier *earlier = earlier_of(process);
	g_autoptr(GArray) ranges = g_steal_pointer(&earlier->handed);
	if (!ranges)
		return;
	carry_owners(process, ranges);
	thin_ranges(ranges, MAX_RANGES, process->context->random);
	const struct range *all = (struct range *)ranges->data;
	for (guint i = 0; i < ranges->len; i++)
		if (all[i].claim.owner)
			ledger_claim(earlier->ledger, all[i].span, all[i].claim);
	for (guint i = 0; i < ranges->len; i++)
		if (!all[i].claim.owner)
			ledger_claim_unowned(earlier->ledger, all[i].span, all[i].claim);
}

static void forget(struct process *process)
{
	earlier_clear(earlier_of(process));
}

const struct source earlier_memory_source = { .start_again = forget,
					      .carry = carry,
					      .end = forget };
