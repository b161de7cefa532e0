/*
 * Reads the C heap where earlier intervals left a doubt, once in each interval: whether a block is
 * still in use, and whose blocks lie in growth that came while the probes were off.
 */
#include "capture/preloaded.h"
#include "capture/probe_windows.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/heap_cells.h"
#include "capture/sources/heap_evidence.h"
#include "capture/sources/source.h"
#include "target/chunks.h"

/* At each tidying. */
#define MAX_CHECKING_NS NS_PER_MS
/* Until then, the interval has seen too little of who keeps what. */
#define MAX_PATIENCE_NS (10 * NS_PER_SEC)

struct round {
	uint64_t address;
	bool is_over;
	int64_t patience_ns;
	int64_t began_ns; /* of this interval */
};

static struct round *round_of(struct process *process)
{
	static const struct state_type type = { .size = sizeof(struct round) };
	return states_get(&process->states, &type);
}

static struct claim unowned(const struct process *process, const struct claim *old)
{
	return (struct claim){ .evidence = HEAP_GROWTH,
			       .scale = old->evidence == HEAP_BLOCK ? 1 : old->scale,
			       .born_ms = old->evidence == HEAP_GROWTH
						  ? old->born_ms
						  : earlier_memory_now(process) };
}

/* Returns the claim that a part of the heap should now have. */
static struct claim judge_cell(struct process *process, int memory_fd, const struct range *cell)
{
	struct found_chunk chunk = heap_cells_chunk_in(process, memory_fd, cell->span);
	const struct claim *old = &cell->claim;
	if (!chunk.bytes)
		return *old;
	if (chunk.is_free)
		return unowned(process, old);
	if (old->owner && heap_evidence_class(chunk.bytes) == heap_evidence_class(old->chunk_bytes))
		return *old;
	struct claim claim = heap_cells_claim_for(process, chunk.bytes, false);
	if (claim.evidence != HEAP_CELL)
		return unowned(process, old);
	earlier_memory_note_keeper(process, &claim);
	claim.scale = old->scale;
	claim.born_ms = earlier_memory_now(process);
	return claim;
}

/* Returns where it has come to. */
static uint64_t check(struct process *process, struct heap_page *page, struct range range)
{
	struct claim claim = range.claim;
	if (claim.evidence == HEAP_BLOCK) {
		if (claim.window != probe_windows_of(process)->open[GROUP_ALLOCATIONS] &&
		    !chunk_is_in_use(page, range.span.start, claim.chunk_bytes))
			claim = unowned(process, &claim);
	} else if (claim.evidence == HEAP_GROWTH || claim.evidence == HEAP_CELL) {
		range.span.end = MIN(range.span.end, range.span.start + CELL_BYTES);
		claim = judge_cell(process, page->memory_fd, &range);
	}
	/* What goes as the interpreter shuts down or dies was held to the end. */
	if (claim.owner != range.claim.owner &&
	    process_shows_interpreter_up(process, page->memory_fd))
		ledger_claim(earlier_memory_ledger(process), range.span, claim);
	return range.span.end;
}

static void tidy(struct process *process)
{
	struct round *round = round_of(process);
	const struct ledger *ledger = earlier_memory_ledger(process);
	if (round->is_over || !ledger_next(ledger, 0) || !process->runtime.libc.is_glibc ||
	    preloaded_process(process)->is_heard || !probe_windows_had_gap(process) ||
	    process->clock_ns - round->began_ns < round->patience_ns)
		return;
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct heap_page page = { .memory_fd = memory_fd };
	for (int64_t until_ns = now_ns() + MAX_CHECKING_NS; now_ns() < until_ns;) {
		const struct range *next = ledger_next(ledger, round->address);
		round->is_over = !next;
		if (!next) {
			round->address = 0;
			return;
		}
		struct range range = *next;
		range.span.start = MAX(range.span.start, round->address);
		round->address =
			check(process, &page, next->claim.evidence == HEAP_BLOCK ? *next : range);
	}
}

static void carry(struct process *process)
{
	struct round *round = round_of(process);
	int64_t start_ns = process->context->start_ns;
	round->patience_ns =
		MIN((start_ns - MAX(round->began_ns, process->born_ns)) / 2, MAX_PATIENCE_NS);
	round->began_ns = start_ns;
	round->is_over = false;
}

const struct source earlier_checks_source = { .carry = carry, .tidy = tidy };
