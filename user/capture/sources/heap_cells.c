/*
 * Says whose the heap is by what lies in it, where it has grown or been reused unseen. One point in
 * each cell is looked at again and again. The probes need only have seen who keeps blocks of that
 * size.
 */
#include "capture/sources/heap_cells.h"

#include "capture/preloaded.h"
#include "capture/probe_windows.h"
#include "capture/sources/heap_evidence.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/large_requests.h"
#include "capture/sources/owned_memory.h"
#include "capture/sources/source.h"
#include "util/cpu_budget.h"

/* At each tidying. What is new comes first. */
#define MAX_LOOKING_NS (8 * NS_PER_MS)
#define REPEATED_LOOKS 48
/*
 * What lies in a new cell is mostly a temporary, and the round of a large heap takes seconds. So
 * until it has a keeper it is looked at again after 1, 2, 4... tidyings.
 */
#define UNSETTLED_TIDYINGS 32
#define MAX_UNSETTLED_CELLS 1024

static const struct cpu_share looking_share = { 100, 300 * NS_PER_MS };

struct looks {
	GHashTable *unsettled; /* the start of a cell -> the tidyings since it was new */
	GHashTable *disproved; /* struct tally -> bytes of its growth that went to another line */
	uint64_t cursor;       /* in the round of all cells */
};

static void looks_clear(void *looks)
{
	state_clear_table(&((struct looks *)looks)->unsettled);
	state_clear_table(&((struct looks *)looks)->disproved);
}

static struct looks *looks_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct looks), looks_clear, AT_ROTATION };
	struct looks *looks = states_get(&process->states, &type);
	if (!looks->unsettled)
		*looks = (struct looks){ .unsettled = g_hash_table_new(NULL, NULL),
					 .disproved = g_hash_table_new(NULL, NULL) };
	return looks;
}

static struct cpu_budget *budget_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct cpu_budget) };
	return states_get(&context->states, &type);
}

/* Not the same place in each: blocks of one size could then all be missed. */
static uint64_t point_in(struct span span)
{
	return span.start +
	       (span.start / CELL_BYTES * 0x9e3779b97f4a7c15ULL >> 32) % (span.end - span.start);
}

struct found_chunk heap_cells_chunk_in(struct process *process, int memory_fd, struct span span)
{
	uint64_t point = point_in(span);
	return process->context->host->absent_bytes(process->pid, pages_of(point & ~4095ULL, 1))
		       ? (struct found_chunk){ 0 }
		       : chunk_around(memory_fd, point);
}

static void add_volume(struct tally *tally, double bytes)
{
	const double *of = tally->figures.of;
	double mb = MAX(bytes / BYTES_PER_MB, -MIN(of[ESTIMATED_MALLOC_MB], of[MALLOC_MB]));
	tally_add(tally, PYTHON_MALLOC_MB,
		  of[MALLOC_MB] > 0 ? mb * of[PYTHON_MALLOC_MB] / of[MALLOC_MB] : 0);
	tally_add(tally, MALLOC_MB, mb);
	tally_add(tally, ESTIMATED_MALLOC_MB, mb);
}

static bool gives_way(const struct claim *old, struct claim fresh)
{
	if (is_cell(old->evidence))
		return old->owner != fresh.owner || old->evidence != fresh.evidence;
	return old->evidence == HEAP_GROWTH && fresh.owner && fresh.evidence == HEAP_CELL;
}

static void note_disproved(struct process *process, struct tally *old, const struct tally *keeper,
			   uint64_t bytes)
{
	GHashTable *disproved = looks_of(process)->disproved;
	if (old->stack->line != keeper->stack->line)
		g_hash_table_insert(
			disproved, old,
			(void *)((uintptr_t)g_hash_table_lookup(disproved, old) + bytes));
}

static void take_back(struct process *process, struct span cell, struct claim fresh)
{
	struct ledger *ledger = owned_memory_ledger(process);
	for (const struct range *range = NULL;
	     (range = ledger_next(ledger, cell.start)) && range->span.start < cell.end;) {
		struct span part = { MAX(cell.start, range->span.start),
				     MIN(cell.end, range->span.end) };
		cell.start = range->span.end;
		if (!gives_way(&range->claim, fresh))
			continue;
		if (range->claim.evidence == HEAP_GROWTH)
			note_disproved(process, range->claim.owner, fresh.owner,
				       part.end - part.start);
		add_volume(range->claim.owner, -(double)(part.end - part.start));
		ledger_release(ledger, part);
	}
}

/* A line that frees what it takes cannot be why the heap grew, but it can refill its own. */
struct claim heap_cells_claim_for(struct process *process, uint64_t chunk_bytes, bool is_fresh)
{
	struct tally *keeper = heap_evidence_keeper(process, chunk_bytes, false);
	/* What has just made the heap grow is mostly a temporary. */
	struct tally *taker = is_fresh ? NULL : large_requests_only_taker(process, chunk_bytes);
	if (taker && !heap_evidence_frees(process->context, taker->stack->line, chunk_bytes))
		keeper = taker;
	return keeper ? (struct claim){ .owner = keeper,
					.chunk_bytes = (uint32_t)chunk_bytes,
					.evidence = HEAP_CELL }
		      : (struct claim){ .owner = heap_evidence_keeper(process, chunk_bytes, true),
					.evidence = REUSED_CELL };
}

/* Returns whether the cell has a keeper. */
static bool look_at(struct process *process, int memory_fd, uint64_t start, bool is_fresh)
{
	struct span cell = span_of(start, CELL_BYTES);
	struct found_chunk chunk = heap_cells_chunk_in(process, memory_fd, cell);
	if (!chunk.bytes || !process_shows_interpreter_up(process, memory_fd))
		return false;
	struct claim claim = chunk.is_free ? (struct claim){ 0 }
					   : heap_cells_claim_for(process, chunk.bytes, is_fresh);
	take_back(process, cell, claim);
	if (!claim.owner)
		return false;
	struct ledger *ledger = owned_memory_ledger(process);
	for (struct span part = { 0 }; cell.start < cell.end; cell.start = part.end) {
		part = heap_extent_next(process, cell.start);
		if (!part.end || part.start >= cell.end)
			break;
		part = (struct span){ MAX(part.start, cell.start), MIN(part.end, cell.end) };
		add_volume(claim.owner, (double)ledger_claim_unowned(ledger, part, claim));
	}
	return claim.evidence == HEAP_CELL;
}

static void look_at_fresh(struct process *process, int memory_fd, int64_t until_ns)
{
	GHashTable *unsettled = looks_of(process)->unsettled;
	uint64_t cell = 0;
	while (thread_cpu_ns() < until_ns && heap_extent_take_fresh(process, CELL_BYTES, &cell)) {
		g_hash_table_remove(unsettled, (void *)cell);
		if (!look_at(process, memory_fd, cell, true) &&
		    g_hash_table_size(unsettled) < MAX_UNSETTLED_CELLS)
			g_hash_table_insert(unsettled, (void *)cell, NULL);
	}
}

static void look_at_unsettled(struct process *process, int memory_fd, int64_t until_ns)
{
	GHashTableIter iterator;
	void *cell = NULL;
	void *value = NULL;
	g_hash_table_iter_init(&iterator, looks_of(process)->unsettled);
	while (g_hash_table_iter_next(&iterator, &cell, &value)) {
		unsigned age = GPOINTER_TO_UINT(value);
		bool is_due = __builtin_popcount(age) == 1 && thread_cpu_ns() < until_ns;
		if ((is_due && look_at(process, memory_fd, (uint64_t)cell, false)) ||
		    age == UNSETTLED_TIDYINGS)
			g_hash_table_iter_remove(&iterator);
		else
			g_hash_table_iter_replace(&iterator, GUINT_TO_POINTER(age + 1));
	}
}

static void look_at_next_in_round(struct process *process, int memory_fd, int64_t until_ns)
{
	uint64_t *cursor = &looks_of(process)->cursor;
	for (int looks = 0; looks < REPEATED_LOOKS && thread_cpu_ns() < until_ns; looks++) {
		struct span next = heap_extent_next(process, *cursor);
		if (!next.end) {
			*cursor = 0;
			return;
		}
		*cursor = MAX(*cursor, next.start - next.start % CELL_BYTES);
		look_at(process, memory_fd, *cursor, false);
		*cursor += CELL_BYTES;
	}
}

static void tidy(struct process *process)
{
	if (!process->runtime.libc.is_glibc || preloaded_process(process)->is_heard ||
	    !probe_windows_had_gap(process) || !heap_extent_next(process, 0).end)
		return;
	int64_t time_ns = context_now_ns(process->context);
	struct cpu_budget *budget = budget_of(process->context);
	int64_t start_ns = thread_cpu_ns();
	/* A share of what is saved, so that the first process leaves some for the others. */
	int64_t saved_ns = cpu_budget_left_ns(*budget, looking_share, time_ns);
	int64_t until_ns = start_ns + MIN(saved_ns / 2, MAX_LOOKING_NS);
	SCOPED_FD int memory_fd = process_open_memory(process);
	look_at_fresh(process, memory_fd, until_ns);
	look_at_unsettled(process, memory_fd, until_ns);
	look_at_next_in_round(process, memory_fd, until_ns);
	cpu_budget_spend(budget, looking_share, time_ns, thread_cpu_ns() - start_ns);
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	GHashTableIter iterator;
	void *tally = NULL;
	void *bytes = NULL;
	g_hash_table_iter_init(&iterator, looks_of(process)->disproved);
	while (g_hash_table_iter_next(&iterator, &tally, &bytes))
		corrections_add(corrections, tally,
				(struct correction){ .disproved_bytes = (intptr_t)bytes });
}

const struct source heap_cells_source = { .tidy = tidy, .conclude = conclude };
