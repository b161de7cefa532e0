/* What blocks, mappings and page faults mean for the ledger. */
#include "capture/preloaded.h"
#include "capture/probe_load.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/heap_audit.h"
#include "capture/sources/heap_evidence.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/owned_memory.h"
#include "capture/sources/pools.h"
#include "capture/sources/resident.h"
#include "capture/sources/sharing.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"
#include "capture/sources/workers.h"

/* From 3.11 the frame stack is mapped in pieces of this size. Like a thread's stack, it is not
 * counted. */
#define FRAME_CHUNK_BYTES (16 << 10)
/* Below this share of all allocation, estimated parts do not make the totals estimates. */
#define NEGLIGIBLE_SHARE 0.01

/* A thread's latest calls. */
struct calls {
	struct mapping_stacks {
		struct tally *tally;
		struct libc_caller caller;
	} mappings[MAPPING_SLOTS];
	uint64_t resized_bytes; /* the old size of the block that realloc is working on */
};

struct misses {
	uint64_t untracked_blocks; /* the ledger had no room for them */
	bool frees;                /* memory was held across a gap */
	bool stacks;               /* a mapping went to that of an earlier one */
};

static struct calls *calls_of(struct thread *thread)
{
	static const struct state_type type = { .size = sizeof(struct calls) };
	return states_get(&thread->states, &type);
}

static struct misses *misses_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct misses), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

static struct claim new_claim(const struct process *process, struct tally *tally,
			      enum evidence evidence)
{
	return (struct claim){ .owner = tally,
			       .evidence = evidence,
			       .born_ms = (uint32_t)(process_run_ns(process) / NS_PER_MS) };
}

static void add_claim(struct process *process, struct span span, struct claim claim)
{
	if (!owned_memory_claim(process, span, claim))
		misses_of(process->context)->untracked_blocks++;
}

static void add_volume(struct claim claim, uint64_t bytes, bool for_python)
{
	tally_add_bytes(claim.owner, MALLOC_MB, bytes);
	tally_add(claim.owner, MALLOCS, 1);
	if (for_python)
		tally_add_bytes(claim.owner, PYTHON_MALLOC_MB, bytes);
	if (claim.evidence == HEAP_GROWTH || claim.evidence == PAGES || claim.evidence == ARENA)
		tally_add_bytes(claim.owner, ESTIMATED_MALLOC_MB, bytes);
}

/* For an event that takes memory. Returns its tally, or NULL if the process has ended. */
static struct tally *taker_of(struct process *process, const struct event *event)
{
	if (process->ended_ns)
		return NULL;
	/* Such an event has no frames, whichever thread it is from. */
	struct tally *tally = event->flags & FLAG_SAME_STACKS ? stacks_resolve(process, event)
							      : workers_resolve(process, event);
	tally_add_bytes(tally, RESIDENT_MB, event->memory.resident_growth);
	return tally;
}

/* Its blocks and mappings then come from there, and BPF adds only the pages that it touches. */
static bool has_library(struct process *process)
{
	return preloaded_is_expected(process, process->clock_ns);
}

/* Whether touches of reserved memory may be of blocks that the library has counted. */
static bool library_sees_reservations(struct process *process)
{
	return process->runtime.has_own_malloc || process->context->was_off ||
	       preloaded_process(process)->object_view == OBJECTS_FROM_MIMALLOC;
}

static int64_t heap_bytes_of(const struct event *event)
{
	uint64_t header = event->memory.chunk_header;
	return header & CHUNK_IS_MAPPED ? 0 : (int64_t)(uint32_t)(header & ~CHUNK_FLAGS);
}

/* Returns the block's size, as far as it is known. `freer` may be NULL. */
static uint64_t release_block(struct process *process, uint64_t pointer, uint64_t chunk_header,
			      const struct tally *freer)
{
	struct ledger *ledger = owned_memory_ledger(process);
	const struct range *found = ledger_find(ledger, pointer);
	bool known = found && found->span.start == pointer &&
		     found->claim.evidence != HEAP_GROWTH && !is_cell(found->claim.evidence);
	uint64_t known_bytes = known ? found->span.end - pointer : 0;
	uint64_t chunk_bytes = chunk_header & ~CHUNK_FLAGS;
	if (!chunk_bytes) {
		earlier_memory_free(process, pointer);
		return ledger_release(ledger, span_of(pointer, known_bytes));
	}

	/* By the whole chunk, since a block from when the probes were off is part of a larger
	 * range. */
	bool mapped = chunk_header & CHUNK_IS_MAPPED;
	struct span chunk = span_of(pointer - (mapped ? 16 : 8), chunk_bytes);
	bool is_that_block = known && (mapped || found->claim.chunk_bytes == chunk_bytes);
	if (!is_that_block && !mapped &&
	    probe_windows_of(process)->last_for_allocations != FIRST_WINDOW) {
		heap_evidence_unknown_free(process, chunk_bytes);
		heap_evidence_add_free(process->context, freer ? freer->stack->line : NULL,
				       chunk_bytes);
	}
	owned_memory_release(process, chunk, is_that_block ? CAUSE_FREED : CAUSE_GONE);
	return is_that_block ? known_bytes : chunk.end - pointer;
}

static void on_free(struct process *process, const struct event *event)
{
	probe_load_add_block(process, -heap_bytes_of(event));
	if (process->ended_ns || has_library(process))
		return;
	uint64_t bytes = release_block(process, event->memory.address, event->memory.chunk_header,
				       event->depth ? stacks_resolve(process, event) : NULL);
	if (event->flags & FLAG_REALLOC)
		calls_of(process_thread(process, event->tid))->resized_bytes = bytes;
}

static void on_unmap(struct process *process, const struct event *event)
{
	resident_observe(process, event);
	struct span pages = pages_of(event->memory.address, event->memory.size);
	if (has_library(process) && !preloaded_process(process)->is_by_probes)
		owned_memory_release_pages(process, pages);
	else
		owned_memory_release(process, pages, CAUSE_GONE);
	/* A thread's heap is trimmed from its top, so this tells its size even if no touch did. */
	if (event->flags & FLAG_RESERVATION)
		heap_extent_touch(process, pages.start);
	heap_extent_shrink(process, pages);
	sharing_unmap(process, pages);
}

static void on_alloc(struct process *process, const struct event *event)
{
	probe_load_add_block(process, heap_bytes_of(event));
	struct tally *tally = taker_of(process, event);
	if (!tally || has_library(process))
		return;
	uint64_t size = event->memory.size;
	uint64_t old_size = event->flags & FLAG_REALLOC
				    ? calls_of(process_thread(process, event->tid))->resized_bytes
				    : 0;
	uint64_t header = event->memory.chunk_header;
	struct claim claim =
		new_claim(process, tally, header & CHUNK_IS_MAPPED ? MAPPING : HEAP_BLOCK);
	claim.chunk_bytes = (uint32_t)(header & ~CHUNK_FLAGS);
	claim.window = probe_windows_of(process)->last_for_allocations;
	if (claim.window != FIRST_WINDOW)
		heap_evidence_add_block(process->context, tally->stack->line, size);

	if (!event->memory.address) { /* a realloc that failed leaves the old block */
		add_claim(process, span_of(event->memory.old_address, old_size), claim);
		return;
	}
	add_volume(claim, size > old_size ? size - old_size : 0,
		   span_has(process->runtime.module.code, event->user.ip));
	add_claim(process, span_of(event->memory.address, size), claim);
}

/* Reserved memory has no calls to watch, so the first touch stands for the allocation. */
static void on_touch(struct process *process, const struct event *event)
{
	resident_observe(process, event);
	struct tally *tally = taker_of(process, event);
	uint64_t address = event->memory.address;
	if (!tally || !(event->flags & FLAG_RESERVATION))
		return;
	/* A thread's heap that has shrunk grows back with no system call. */
	bool in_heap = heap_extent_touch(process, address);
	if (has_library(process) && (in_heap || library_sees_reservations(process)))
		return;
	/* The fault that brought a huge page may itself have been reported, as a granule. */
	const struct range *owned = ledger_find(owned_memory_ledger(process), address);
	if (event->flags & FLAG_IN_ALLOCATOR ||
	    (owned && (owned->claim.evidence != PAGES || event->memory.size < HUGE_PAGE_BYTES)))
		return;
	struct span granule = span_of(address & ~(event->memory.size - 1), event->memory.size);
	struct claim claim = new_claim(process, tally, in_heap ? HEAP_GROWTH : PAGES);
	uint64_t bytes = ledger_claim_unowned(owned_memory_ledger(process), granule, claim);
	pools_add_touched(process, in_heap ? 0 : bytes);
	add_volume(claim, bytes, !runtime_is_foreign(&process->runtime, event->user.ip));
}

static struct libc_caller find_caller(const struct process *process, const struct event *event)
{
	if (!(event->flags & FLAG_NATIVE_STACK))
		return (struct libc_caller){ 0 };
	const __u64 *native_stack = (const __u64 *)(event + 1) + event->depth;
	return libc_find_caller(&process->runtime.libc, event->user, native_stack);
}

/* Another's allocator tells only of blocks, and so of what it maps itself. */
static bool library_counts_mapping(struct process *process, struct libc_caller caller)
{
	return has_library(process) && (process->runtime.preload.end || caller.frames > 1 ||
					span_has(process->runtime.own_malloc_code, caller.address));
}

static void add_mapping(struct process *process, const struct event *event, struct tally *tally)
{
	struct mapping_stacks *stacks =
		&calls_of(process_thread(process, event->tid))->mappings[MAPPING_SLOT(event->kind)];
	if (!(event->flags & FLAG_SAME_STACKS) || !stacks->tally)
		*stacks = (struct mapping_stacks){ tally, find_caller(process, event) };
	tally = stacks->tally;
	struct libc_caller caller = stacks->caller;
	bool for_python = span_has(process->runtime.module.code, caller.address);
	bool for_malloc = caller.frames > 1;
	uint64_t size = event->memory.size;
	uint64_t growth = size;
	enum evidence evidence = MAPPING;

	if (event->kind == EVENT_HEAP_GROWTH) {
		/* Other allocators commit far ahead of their use: their touches are counted
		 * instead. */
		if (event->flags & FLAG_RESERVATION && !for_malloc)
			return;
		evidence = HEAP_GROWTH;
		heap_extent_grow(process, span_of(event->memory.address, size));
		if (!(event->flags & FLAG_RESERVATION) && heap_extent_was_behind(process))
			return;
	}
	if (library_counts_mapping(process, caller))
		return;
	if (event->kind == EVENT_REMAP) {
		uint64_t old_size = event->memory.old_size;
		if (!owned_memory_release(process, pages_of(event->memory.old_address, old_size),
					  CAUSE_GONE) &&
		    !for_malloc)
			return; /* it may well be a file's */
		growth = size > old_size ? size - old_size : 0;
	} else if (event->kind == EVENT_MAP && for_python && !for_malloc) {
		if (size == FRAME_CHUNK_BYTES)
			return;
		/* An arena of small objects goes to the line that happened to fill the last one. */
		if (size ==
		    (process->runtime.interpreter->version->minor < 10 ? 256 << 10 : 1 << 20))
			evidence = ARENA;
	}
	misses_of(process->context)->stacks |= (event->flags & FLAG_SAME_STACKS) != 0;
	struct claim claim = new_claim(process, tally, evidence);
	add_volume(claim, growth, for_python);
	add_claim(process, span_of(event->memory.address, size), claim);
}

static void on_mapping(struct process *process, const struct event *event)
{
	resident_observe(process, event);
	struct tally *tally = taker_of(process, event);
	if (tally && event->flags & FLAG_IN_ALLOCATOR) /* only heap growth is sent from there */
		heap_extent_grow(process, span_of(event->memory.address, event->memory.size));
	else if (tally)
		add_mapping(process, event, tally);
}

static void after_gap(struct process *process)
{
	bool holds = ledger_next(owned_memory_ledger(process), 0);
	if (!holds && !ledger_next(earlier_memory_ledger(process), 0))
		return;
	misses_of(process->context)->frees |= holds && !has_library(process);
	owned_memory_check_mappings(process);
}

static void carry(struct process *process)
{
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		struct mapping_stacks *last = calls_of(thread)->mappings;
		for (int i = 0; i < MAPPING_SLOTS; i++)
			last[i].tally = process_carry_tally(process, thread, last[i].tally);
	}
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	const struct runtime *runtime = &process->runtime;
	if (!process->context->has_memory || process->context->from_user_space ||
	    has_library(process))
		return;
	heap_audit(process, corrections);
	if (process->context->attached)
		heap_audit_arenas(process, remarks, corrections);
	if (runtime->libc.module.file && !runtime->libc.is_glibc)
		profile_add_note(
			remarks,
			"The C library is not glibc, so blocks that are freed while the malloc "
			"probes are off cannot be checked, and may still count as held.");
	if (runtime->interpreter->version->free_threaded || runtime->has_own_malloc) {
		remarks->trust.is_lower_bound[MALLOC_MB] = true;
		profile_add_note(
			remarks,
			"%s Its memory is estimated from the pages that it touches: untouched "
			"and reused memory is not seen.",
			runtime->has_own_malloc ? "The program replaces the C library's malloc."
						: "A free-threaded build has its own allocator for "
						  "Python objects.");
	}
}

static void end(struct process *process)
{
	ledger_release_for(owned_memory_ledger(process), (struct span){ 0, UINT64_MAX },
			   CAUSE_OUTLIVED);
}

static void describe(struct context *context, struct profile *profile)
{
	const struct misses *misses = misses_of(context);
	if (!context->from_user_space)
		profile_add_loss(profile, "blocks_untracked", misses->untracked_blocks);
	if (!context->has_memory)
		return;
	if (misses->stacks)
		profile_add_note(profile, "Memory was mapped too often to read each stack. Every "
					  "mapping was counted, but some of up to 1 MB went to a "
					  "recent stack with the same six innermost frames.");
	struct trust *trust = &profile->trust;
	bool missed_blocks = trust->is_lower_bound[MALLOC_MB];
	bool inferred = profile->totals.of[ESTIMATED_MALLOC_MB] >
			NEGLIGIBLE_SHARE * profile->totals.of[MALLOC_MB];
	trust->is_lower_bound[MALLOCS] = missed_blocks;
	trust->is_estimate[MALLOC_MB] = inferred;
	trust->is_estimate[PEAK_MB] = trust->is_estimate[AT_PEAK_MB] =
		trust->is_estimate[AVERAGE_MB] = trust->is_estimate[HELD_MB] =
			missed_blocks || inferred || misses->frees || misses->untracked_blocks;
	trust->is_estimate[RESIDENT_MB] = true;
	trust->is_estimate[UNTOUCHED_MB] = profile->totals.of[UNTOUCHED_MB] > 0;
}

const struct source memory_source = {
	.on = {
		[EVENT_MAP] = on_mapping,
		[EVENT_REMAP] = on_mapping,
		[EVENT_HEAP_GROWTH] = on_mapping,
		[EVENT_UNMAP] = on_unmap,
		[EVENT_TOUCH] = on_touch,
		[EVENT_ALLOC] = on_alloc,
		[EVENT_FREE] = on_free,
	},
	.after_gap = after_gap,
	.carry = carry,
	.tidy = owned_memory_check_blocks,
	.conclude = conclude,
	.end = end,
	.describe = describe,
};
