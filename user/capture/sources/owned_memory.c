#include "capture/sources/owned_memory.h"

#include <math.h>
#include <unistd.h>

#include "capture/preloaded.h"
#include "capture/probe_windows.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/heap_evidence.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/sharing.h"
#include "capture/sources/untouched.h"
#include "target/chunks.h"

#define BLOCKS_PER_CHECK 1000
#define RANGES_PER_CHECK 10000
#define EAGER_CHECKS 8

struct owned_memory {
	struct ledger *ledger;
	struct holding arenas;
	uint64_t check_from; /* the address at which the last check stopped */
};

static struct owned_memory *owned_by(struct process *process);

static void on_change(void *context, const struct range *part, int64_t change,
		      enum ledger_cause cause)
{
	struct process *process = context;
	const struct claim *claim = &part->claim;
	struct tally *tally = claim->owner;
	if (claim->scale > 1) {
		double bytes = (double)change;
		if (cause != CAUSE_OUTLIVED)
			tally_add_held_variance(tally, bytes * fabs(bytes) * claim->scale *
							       (claim->scale - 1));
		change = llround(bytes * claim->scale);
	}
	untouched_observe(process, part, cause);
	if (claim->evidence == HEAP_BLOCK && claim->chunk_bytes)
		heap_evidence_hold(process, tally, claim->chunk_bytes, change);
	if (claim->evidence == ARENA)
		holding_change(&owned_by(process)->arenas, change, process_run_ns(process));
	recording_hold(process->context->recording, claim, change, process_run_ns(process));
	if (cause == CAUSE_OUTLIVED) {
		tally_keep(tally, -change);
	} else if (cause != CAUSE_CLAIMED && claim->evidence == HEAP_BLOCK &&
		   claim->window != probe_windows_of(process)->open[GROUP_ALLOCATIONS]) {
		heap_evidence_add_free(process->context, tally->stack->line, claim->chunk_bytes);
		if (cause == CAUSE_GONE && claim->window != FIRST_WINDOW)
			heap_evidence_unseen_death(process, claim->chunk_bytes, (uint64_t)-change);
	}
}

static void owned_memory_clear(void *state)
{
	struct owned_memory *owned = state;
	ledger_destroy(owned->ledger);
	holding_clear(&owned->arenas);
}

static struct owned_memory *owned_by(struct process *process)
{
	static const struct state_type type = { sizeof(struct owned_memory), owned_memory_clear,
						AT_ROTATION };
	struct owned_memory *owned = states_get(&process->states, &type);
	if (!owned->ledger)
		owned->ledger = ledger_create(on_change, process);
	return owned;
}

struct span pages_of(uint64_t address, uint64_t size)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	return span_of(address, (size + page_mask) & ~page_mask);
}

struct ledger *owned_memory_ledger(struct process *process)
{
	return owned_by(process)->ledger;
}

const struct holding *owned_memory_arenas(struct process *process)
{
	return &owned_by(process)->arenas;
}

bool owned_memory_claim(struct process *process, struct span span, struct claim claim)
{
	earlier_memory_release(process, span);
	return ledger_claim(owned_memory_ledger(process), span, claim);
}

uint64_t owned_memory_release(struct process *process, struct span span, enum ledger_cause cause)
{
	earlier_memory_release(process, span);
	return ledger_release_for(owned_memory_ledger(process), span, cause);
}

static void release_pages(struct ledger *ledger, struct span span)
{
	for (const struct range *range = NULL;
	     (range = ledger_next(ledger, span.start)) && range->span.start < span.end;) {
		struct span part = { MAX(span.start, range->span.start),
				     MIN(span.end, range->span.end) };
		span.start = range->span.end;
		if (range->claim.evidence == PAGES)
			ledger_release(ledger, part);
	}
}

void owned_memory_release_pages(struct process *process, struct span span)
{
	release_pages(owned_memory_ledger(process), span);
	release_pages(earlier_memory_ledger(process), span);
}

/* Counts a round. Old blocks, and the many from start-up, must not hold up those that are evidence.
 */
static bool is_due_for_check(struct claim *claim)
{
	claim->checks = claim->checks == UINT8_MAX ? 2 * EAGER_CHECKS : claim->checks + 1;
	return claim->checks <= (claim->window == FIRST_WINDOW ? 1 : EAGER_CHECKS) ||
	       claim->checks % EAGER_CHECKS == 0;
}

void owned_memory_check_blocks(struct process *process)
{
	if (!process->runtime.libc.is_glibc || preloaded_process(process)->is_heard ||
	    !probe_windows_had_gap(process))
		return;
	struct owned_memory *owned = owned_by(process);
	uint32_t open_window = probe_windows_of(process)->open[GROUP_ALLOCATIONS];
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct heap_page page = { .memory_fd = memory_fd };
	g_autoptr(GArray) dead = g_array_new(FALSE, FALSE, sizeof(struct span));
	for (int ranges = 0, blocks = 0; ranges < RANGES_PER_CHECK && blocks < BLOCKS_PER_CHECK;
	     ranges++) {
		struct range *range = ledger_next(owned->ledger, owned->check_from);
		owned->check_from = range ? range->span.end : 0;
		if (!range)
			break;
		if (range->claim.evidence != HEAP_BLOCK || range->claim.window == open_window ||
		    !is_due_for_check(&range->claim))
			continue;
		blocks++;
		if (!chunk_is_in_use(&page, range->span.start, range->claim.chunk_bytes))
			g_array_append_val(dead, range->span);
	}

	/* What goes as the interpreter shuts down or dies was held to the end. */
	if (!process_shows_interpreter_up(process, memory_fd))
		return;
	for (guint i = 0; i < dead->len; i++) {
		ledger_release(owned->ledger, g_array_index(dead, struct span, i));
		heap_extent_watch(process, g_array_index(dead, struct span, i));
	}
}

void owned_memory_check_mappings(struct process *process)
{
	g_autoptr(GArray) mappings = process->context->host->mappings(process->pid);
	earlier_memory_doubt(process, MISSED_UNMAPS);
	uint64_t from = 0;
	for (guint i = 0; i < mappings->len; i++) {
		struct span mapped = g_array_index(mappings, struct mapping, i).span;
		owned_memory_release(process, (struct span){ from, mapped.start }, CAUSE_GONE);
		heap_extent_shrink(process, (struct span){ from, mapped.start });
		sharing_unmap(process, (struct span){ from, mapped.start });
		from = mapped.end;
	}
}
