/*
 * All that a process holds now, whenever it came. The kernel's count is the total. The ledgers of
 * this interval and of earlier ones put a part of it on stacks, and the rest is unattributed.
 */
#include "capture/probe_windows.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/owned_memory.h"
#include "capture/sources/resident.h"
#include "capture/sources/reused_objects.h"
#include "capture/sources/slow_leaks.h"
#include "capture/sources/source.h"

/* Smaller blocks are taken to be in RAM, and so are any past the largest so many. */
#define MIN_LOOKED_AT_BYTES (128 << 10)
#define MAX_LOOKED_AT_BLOCKS 256
/* If they have more than this in all, each is looked at only in some places. */
#define MAX_LOOKED_AT_BYTES (INT64_C(1) << 30)
#define PLACES 16
/* Grown heap with no owner is worth remembering from this size. */
#define MIN_UNOWNED_BYTES 4096

typedef void (*range_visitor)(void *context, const struct range *range);

/* Visits the parts of a range that have no owner in `other`. */
static void visit_beside(const struct ledger *other, struct range range, range_visitor visit,
			 void *context)
{
	uint64_t end = range.span.end;
	for (const struct range *next = ledger_next(other, range.span.start);
	     next && next->span.start < end; next = ledger_next(other, next->span.end)) {
		if (!next->claim.owner)
			continue;
		range.span.end = next->span.start;
		if (range.span.start < range.span.end)
			visit(context, &range);
		range.span.start = next->span.end;
	}
	range.span.end = end;
	if (range.span.start < range.span.end)
		visit(context, &range);
}

struct visit {
	struct process *process;
	range_visitor visit;
	void *context;
};

static void visit_beside_earlier(void *context, const struct range *range)
{
	const struct visit *visit = context;
	visit_beside(earlier_memory_ledger(visit->process), *range, visit->visit, visit->context);
}

/*
 * Each interval meets a thread's whole heap afresh. A guess at a part that earlier ones have dealt
 * with would count again the blocks that a sample now stands for.
 */
static void visit_what_is_new(struct visit visit, struct range range)
{
	if (range.claim.evidence == HEAP_GROWTH || is_cell(range.claim.evidence))
		visit_beside(heap_extent_earlier(visit.process), range, visit_beside_earlier,
			     &visit);
	else
		visit_beside_earlier(&visit, &range);
}

/* Growth goes to whichever line needs room next. A launch has only ever shown arenas that way. */
static bool is_evidence(const struct process *process, enum evidence evidence)
{
	return evidence != HEAP_GROWTH && evidence != REUSED_CELL &&
	       (evidence != ARENA || !process->context->attached);
}

/* Ranges that are no evidence against a line come with no owner. */
static void visit_this_interval(struct process *process, range_visitor visit, void *context)
{
	g_autoptr(GHashTable) passers = reused_objects_passing_lines(process);
	FOR_EACH_RANGE (each, owned_memory_ledger(process)) {
		struct range range = *each;
		const struct tally *tally = range.claim.owner;
		if (reused_objects_include(&range.claim) &&
		    g_hash_table_contains(passers, tally->stack->line))
			continue;
		if (!is_evidence(process, range.claim.evidence))
			range.claim = (struct claim){ .evidence = range.claim.evidence == ARENA
									  ? ARENA
									  : HEAP_GROWTH };
		visit_what_is_new((struct visit){ process, visit, context }, range);
	}
}

struct counting {
	struct process *process;
	struct stock stock;
	GArray *large; /* struct range */
};

static void add_bytes(struct counting *counting, const struct range *range, double bytes)
{
	const struct claim *claim = &range->claim;
	struct holdings *holdings = g_hash_table_lookup(counting->stock.by_tally, claim->owner);
	if (!holdings) {
		holdings = g_new0(struct holdings, 1);
		g_hash_table_insert(counting->stock.by_tally, claim->owner, holdings);
	}
	holdings->bytes += bytes;
	if (claim->scale > 1)
		holdings->variance += bytes * bytes * (1 - 1 / claim->scale);
	if (claim->evidence == PAGES || claim->evidence == ARENA)
		holdings->page_bytes += bytes;
	else if (is_cell(claim->evidence) ||
		 (claim->evidence == HEAP_BLOCK &&
		  claim->window != probe_windows_of(counting->process)->open[GROUP_ALLOCATIONS]))
		holdings->unwatched_bytes += bytes;
	else if (reused_objects_include(claim))
		holdings->reusable_bytes += bytes;
}

static void count_range(void *context, const struct range *range)
{
	struct counting *counting = context;
	if (!range->claim.owner)
		counting->stock.arena_bytes +=
			range->claim.evidence == ARENA ? range_weight(range) : 0;
	else if (range->span.end - range->span.start >= MIN_LOOKED_AT_BYTES &&
		 !is_cell(range->claim.evidence))
		g_array_append_val(counting->large, *range);
	else
		add_bytes(counting, range, range_weight(range));
}

static int heaviest_first(const void *left, const void *right)
{
	return COMPARE(range_weight(right), range_weight(left));
}

/* `effort` is the share of the span that may be looked at. */
static double touched_share(const struct process *process, struct span span, double effort)
{
	uint64_t places = effort < 1 ? PLACES : 1;
	uint64_t step = (span.end - span.start) / places;
	uint64_t bytes =
		CLAMP((uint64_t)((double)step * effort), MIN(step, MIN_LOOKED_AT_BYTES), step);
	double absent_bytes = 0;
	for (uint64_t i = 0; i < places; i++) {
		struct span place = span_of(span.start + i * step + (step - bytes) / 2, bytes);
		int64_t absent = process->context->host->absent_bytes(process->pid, place);
		absent_bytes += (double)MAX(absent, 0);
	}
	return 1 - absent_bytes / (double)(places * bytes);
}

/* Only pages that are private and have been touched are in the kernel's count. */
static void count_large_blocks(struct counting *counting)
{
	const struct process *process = counting->process;
	GArray *large = counting->large;
	if (!large->len)
		return;
	g_array_sort(large, heaviest_first);
	const struct range *all = (struct range *)large->data;
	double bytes = 0;
	for (guint i = 0; i < MIN(large->len, MAX_LOOKED_AT_BLOCKS); i++)
		bytes += (double)(all[i].span.end - all[i].span.start);
	g_autoptr(GArray) mappings = process->context->host->mappings(process->pid);
	for (guint i = 0; i < large->len; i++) {
		const struct mapping *mapping = spans_find(mappings, all[i].span.start);
		if (mapping && mapping->inode)
			continue;
		double share = i < MAX_LOOKED_AT_BLOCKS
				       ? touched_share(process, all[i].span,
						       MIN(MAX_LOOKED_AT_BYTES / bytes, 1))
				       : 1;
		add_bytes(counting, &all[i], share * range_weight(&all[i]));
	}
}

/* Sampling, swap and pages that forks share can each put the stacks above the kernel's count. */
static void charge(const struct stock *stock, int64_t total_bytes, struct profile *remarks,
		   struct corrections *corrections)
{
	struct holdings all = { 0 };
	FOR_EACH_VALUE (const struct holdings, holdings, stock->by_tally)
		holdings_add(&all, holdings);
	double fit = all.bytes > (double)total_bytes ? (double)total_bytes / all.bytes : 1;
	remarks->trust.is_estimate[IN_USE_MB] |=
		fit < 1 || all.variance > 0 || all.page_bytes > 0 || all.unwatched_bytes > 0;

	GHashTableIter iterator;
	const struct tally *tally = NULL;
	const struct holdings *holdings = NULL;
	g_hash_table_iter_init(&iterator, stock->by_tally);
	while (g_hash_table_iter_next(&iterator, (void **)&tally, (void **)&holdings))
		corrections_add(
			corrections, tally,
			(struct correction){ .in_use_bytes = (int64_t)(fit * holdings->bytes) });
}

static void take_stock(struct process *process, struct profile *remarks,
		       struct corrections *corrections)
{
	struct resident_count count;
	if (!process->context->options->memory || !resident_count(process, &count) ||
	    !count.own_bytes)
		return;
	g_autoptr(GHashTable) by_tally = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GArray) large = g_array_new(FALSE, FALSE, sizeof(struct range));
	struct counting counting = { process, { by_tally, (double)count.own_bytes, 0 }, large };
	FOR_EACH_RANGE (range, earlier_memory_ledger(process))
		count_range(&counting, range);
	visit_this_interval(process, count_range, &counting);
	count_large_blocks(&counting);

	corrections_add_process(corrections, process_own_row(process), count.share_bytes);
	charge(&counting.stock, count.share_bytes, remarks, corrections);
	slow_leaks_judge(process, &counting.stock, remarks, corrections);
}

struct handing {
	struct process *process;
	GArray *ranges;
};

static void hand_on_earlier(void *context, const struct range *range)
{
	if (range->claim.owner || range->span.end - range->span.start >= MIN_UNOWNED_BYTES)
		g_array_append_val(((struct handing *)context)->ranges, *range);
}

static void hand_on_new(void *context, const struct range *range)
{
	struct process *process = ((struct handing *)context)->process;
	hand_on_earlier(context, &(struct range){ range->span,
						  earlier_memory_adapt(process, range->claim) });
}

static void hand_on_empty(void *context, const struct range *range)
{
	visit_what_is_new(
		(struct visit){ ((struct handing *)context)->process, hand_on_new, context },
		*range);
}

static void hand_on(struct process *process)
{
	struct handing handing = { process, g_array_new(FALSE, FALSE, sizeof(struct range)) };
	FOR_EACH_RANGE (range, earlier_memory_ledger(process))
		hand_on_earlier(&handing, range);
	visit_this_interval(process, hand_on_new, &handing);
	/* What is still empty of the grown heap may yet be filled unseen. */
	for (struct span grown = { 0 }; (grown = heap_extent_next(process, grown.end)).end;)
		visit_beside(owned_memory_ledger(process),
			     (struct range){ grown, { .evidence = HEAP_GROWTH } }, hand_on_empty,
			     &handing);
	heap_extent_hand_on(process);
	earlier_memory_hand_on(process, handing.ranges);
}

const struct source in_use_source = { .take_stock = take_stock, .hand_on = hand_on };
