#include "capture/sources/heap_extent.h"

/* glibc reserves this much for a heap, at a multiple of it. */
#define THREAD_HEAP_BYTES (64ULL << 20)

struct extent {
	struct process *process;
	struct ledger *ranges, *watched, *fresh;
	struct holding size;
	GHashTable *reservations; /* address of a THREAD_HEAP_BYTES -> whether it is a heap */
	bool is_behind;
};

static void on_change(void *context, const struct range *part, int64_t change,
		      enum ledger_cause cause)
{
	struct extent *extent = context;
	holding_change(&extent->size, change, process_run_ns(extent->process));
}

static void ignore_change(void *context, const struct range *part, int64_t change,
			  enum ledger_cause cause)
{
}

static void extent_clear(void *state)
{
	struct extent *extent = state;
	ledger_destroy(extent->ranges);
	ledger_destroy(extent->watched);
	ledger_destroy(extent->fresh);
	holding_clear(&extent->size);
	g_hash_table_unref(extent->reservations);
}

static struct extent *extent_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct extent), extent_clear, AT_ROTATION };
	struct extent *extent = states_get(&process->states, &type);
	if (!extent->process)
		*extent = (struct extent){ .process = process,
					   .ranges = ledger_create(on_change, extent),
					   .watched = ledger_create(ignore_change, NULL),
					   .fresh = ledger_create(ignore_change, NULL),
					   .reservations = g_hash_table_new(NULL, NULL) };
	return extent;
}

static void earlier_clear(void *state)
{
	ledger_destroy(*(struct ledger **)state);
}

static struct ledger *earlier_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct ledger *), earlier_clear, 0 };
	struct ledger **ledger = states_get(&process->states, &type);
	if (!*ledger)
		*ledger = ledger_create(ignore_change, NULL);
	return *ledger;
}

const struct ledger *heap_extent_earlier(struct process *process)
{
	return earlier_of(process);
}

void heap_extent_hand_on(struct process *process)
{
	struct ledger *earlier = earlier_of(process);
	FOR_EACH_RANGE (grown, extent_of(process)->ranges) {
		/* Joined to its neighbours, a heap stays one range however it grows. */
		const struct range *below = ledger_find(earlier, grown->span.start - 1);
		const struct range *above = ledger_find(earlier, grown->span.end);
		struct span span = { below ? below->span.start : grown->span.start,
				     above ? above->span.end : grown->span.end };
		ledger_claim(earlier, span, (struct claim){ .owner = process });
	}
}

void heap_extent_watch(struct process *process, struct span span)
{
	ledger_claim_unowned(extent_of(process)->watched, span, (struct claim){ 0 });
	ledger_claim_unowned(extent_of(process)->fresh, span, (struct claim){ 0 });
}

void heap_extent_grow(struct process *process, struct span span)
{
	ledger_claim_unowned(extent_of(process)->ranges, span, (struct claim){ 0 });
	heap_extent_watch(process, span);
}

void heap_extent_shrink(struct process *process, struct span span)
{
	ledger_release(earlier_of(process), span);
	ledger_release(extent_of(process)->ranges, span);
	ledger_release(extent_of(process)->watched, span);
	ledger_release(extent_of(process)->fresh, span);
}

const struct holding *heap_extent_size(struct process *process)
{
	return &extent_of(process)->size;
}

struct span heap_extent_next(struct process *process, uint64_t address)
{
	const struct range *range = ledger_next(extent_of(process)->watched, address);
	return range ? range->span : (struct span){ 0 };
}

bool heap_extent_take_fresh(struct process *process, uint64_t piece_bytes, uint64_t *start)
{
	struct ledger *fresh = extent_of(process)->fresh;
	const struct range *range = ledger_next(fresh, 0);
	if (!range)
		return false;
	*start = range->span.start - range->span.start % piece_bytes;
	ledger_release(fresh, (struct span){ *start, *start + piece_bytes });
	return true;
}

/* Returns 0 unless a thread's heap starts there. */
static uint64_t thread_heap_bytes(const struct process *process, uint64_t address)
{
	struct {
		uint64_t arena, previous, size, accessible_size;
	} header;
	SCOPED_FD int memory_fd = process_open_memory(process);
	bool is_heap = process->runtime.libc.is_glibc &&
		       memory_read(memory_fd, address, &header, sizeof(header)) && header.arena &&
		       header.previous % THREAD_HEAP_BYTES == 0 && header.size &&
		       header.size <= header.accessible_size &&
		       header.accessible_size <= THREAD_HEAP_BYTES &&
		       header.accessible_size % 4096 == 0;
	return is_heap ? header.size : 0;
}

bool heap_extent_touch(struct process *process, uint64_t address)
{
	const struct extent *extent = extent_of(process);
	uint64_t start = address & ~(THREAD_HEAP_BYTES - 1);
	void *is_heap = NULL;
	if (!g_hash_table_lookup_extended(extent->reservations, (void *)start, NULL, &is_heap)) {
		is_heap = GINT_TO_POINTER(ledger_find(extent->ranges, start) ||
					  thread_heap_bytes(process, start));
		g_hash_table_insert(extent->reservations, (void *)start, is_heap);
	}
	if (is_heap) {
		const struct range *below = ledger_previous(extent->ranges, address);
		heap_extent_grow(process,
				 (struct span){ MAX(start, below ? below->span.end : 0), address });
	}
	return is_heap != NULL;
}

void heap_extent_fall_behind(struct process *process)
{
	extent_of(process)->is_behind = true;
}

bool heap_extent_was_behind(struct process *process)
{
	bool was_behind = extent_of(process)->is_behind;
	extent_of(process)->is_behind = false;
	return was_behind;
}

/* A heap has no holes, so all is heap from the first part that is known to its end. */
static void fill_gaps(struct process *process, struct span heap)
{
	const struct ledger *ranges = extent_of(process)->ranges;
	const struct range *known = ledger_next(ranges, heap.start);
	for (uint64_t at = known ? known->span.end : heap.end; at < heap.end;) {
		known = ledger_next(ranges, at);
		struct span gap = { at, known ? MIN(known->span.start, heap.end) : heap.end };
		at = known ? known->span.end : heap.end;
		if (gap.start < gap.end)
			heap_extent_grow(process, gap);
	}
}

void heap_extent_catch_up(struct process *process)
{
	/* What came while the capture was off would be a gap too. */
	if (!ledger_next(extent_of(process)->ranges, 0) || process->context->was_off)
		return;
	g_autoptr(GArray) mappings = process->context->host->mappings(process->pid);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		uint64_t start = mapping->span.start;
		if (strcmp(mapping->path, "[heap]") == 0)
			fill_gaps(process, mapping->span);
		else if (g_hash_table_lookup(extent_of(process)->reservations, (void *)start))
			fill_gaps(process, (struct span){ start, start + thread_heap_bytes(
										 process, start) });
	}
}
