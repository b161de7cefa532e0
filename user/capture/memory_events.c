#include "capture/memory_events.h"

#include <unistd.h>

/* From 3.11 the frame stack is mapped in pieces of this size. Like a thread's stack, it is not
 * counted. */
#define FRAME_CHUNK_BYTES (16 << 10)

static struct span span_of(uint64_t address, uint64_t size)
{
	return (struct span){ address, size > UINT64_MAX - address ? UINT64_MAX : address + size };
}

static struct span pages_of(uint64_t address, uint64_t size)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	return span_of(address, (size + page_mask) & ~page_mask);
}

static int64_t run_time_ns(const struct image *image)
{
	return recording_time(image->recording, image->clock_ns);
}

static struct claim new_claim(const struct image *image, struct tally *tally, enum source source)
{
	return (struct claim){ .owner = tally,
			       .source = source,
			       .born_ms = (uint32_t)(run_time_ns(image) / NS_PER_MS) };
}

static void add_volume(struct claim claim, uint64_t bytes, bool for_python)
{
	double mb = (double)bytes / BYTES_PER_MB;
	double *of = ((struct tally *)claim.owner)->figures.of;
	of[MALLOC_MB] += mb;
	of[PYTHON_MALLOC_MB] += for_python ? mb : 0;
	of[ESTIMATED_MALLOC_MB] += claim.source == HEAP_GROWTH || claim.source == PAGES ? mb : 0;
	of[MALLOCS] += 1;
}

/* Returns the block's size, as far as it is known. */
static uint64_t release_block(struct image *image, uint64_t pointer, uint64_t chunk_header,
			      struct tally *freer)
{
	const struct range *found = ledger_find(image->ledger, pointer);
	bool known = found && found->span.start == pointer && found->claim.source != HEAP_GROWTH;
	uint64_t known_bytes = known ? found->span.end - pointer : 0;
	uint64_t chunk_bytes = chunk_header & ~CHUNK_FLAGS;
	if (!chunk_bytes)
		return ledger_release(image->ledger, span_of(pointer, known_bytes));

	/* By the whole chunk, since a block from when the probes were off is part of a larger
	 * range. */
	bool mapped = chunk_header & CHUNK_IS_MAPPED;
	struct span chunk = span_of(pointer - (mapped ? 16 : 8), chunk_bytes);
	image->freeing = known && (mapped || found->claim.chunk_bytes == chunk_bytes);
	if (!image->freeing && !mapped && image->last_window != FIRST_WINDOW) {
		heap_audit_unknown_free(image->heap_audit, chunk_bytes);
		heap_audit_blame_free(freer, chunk_bytes);
	}
	ledger_release(image->ledger, chunk);
	uint64_t bytes = image->freeing ? known_bytes : chunk.end - pointer;
	image->freeing = false;
	return bytes;
}

void memory_release(struct image *image, const struct event *event, struct tally *tally)
{
	if (event->kind == EVENT_UNMAP) {
		struct span pages = pages_of(event->memory.address, event->memory.size);
		ledger_release(image->ledger, pages);
		heap_audit_shrink(image->heap_audit, pages, run_time_ns(image));
		return;
	}
	uint64_t bytes =
		release_block(image, event->memory.address, event->memory.chunk_header, tally);
	if (event->flags & FLAG_REALLOC)
		image_thread(image, event->tid)->resized_bytes = bytes;
}

static bool add_block(struct image *image, const struct event *event, struct tally *tally)
{
	uint64_t size = event->memory.size;
	uint64_t old_size =
		event->flags & FLAG_REALLOC ? image_thread(image, event->tid)->resized_bytes : 0;
	uint64_t header = event->memory.chunk_header;
	struct claim claim =
		new_claim(image, tally, header & CHUNK_IS_MAPPED ? MAPPING : HEAP_BLOCK);
	claim.chunk_bytes = (uint32_t)(header & ~CHUNK_FLAGS);
	claim.window = image->last_window;
	if (tally->stack->line && claim.window != FIRST_WINDOW)
		tally->stack->line->later_window_bytes += (double)size;

	if (!event->memory.address) /* a realloc that failed leaves the old block */
		return ledger_claim(image->ledger, span_of(event->memory.old_address, old_size),
				    claim);
	add_volume(claim, size > old_size ? size - old_size : 0,
		   span_has(image->runtime.module.code, event->user.ip));
	return ledger_claim(image->ledger, span_of(event->memory.address, size), claim);
}

/* Reserved memory has no calls to watch, so the first touch stands for the allocation. */
static void add_touch(struct image *image, const struct event *event, struct tally *tally)
{
	uint64_t address = event->memory.address;
	if (!(event->flags & FLAG_RESERVATION))
		return;
	/* A thread's heap that has shrunk grows back with no system call. */
	bool in_heap = heap_audit_touch(image, address, run_time_ns(image));
	/* The fault that brought a huge page may itself have been reported, as a granule. */
	const struct range *owned = ledger_find(image->ledger, address);
	if (event->flags & FLAG_IN_ALLOCATOR ||
	    (owned && (owned->claim.source != PAGES || event->memory.size < HUGE_PAGE_BYTES)))
		return;
	struct span granule = span_of(address & ~(event->memory.size - 1), event->memory.size);
	struct claim claim = new_claim(image, tally, in_heap ? HEAP_GROWTH : PAGES);
	add_volume(claim, ledger_claim_unowned(image->ledger, granule, claim),
		   !runtime_is_foreign(&image->runtime, event->user.ip));
}

static struct libc_caller find_caller(const struct image *image, const struct event *event)
{
	if (!(event->flags & FLAG_NATIVE_STACK))
		return (struct libc_caller){ 0 };
	const __u64 *native_stack = (const __u64 *)(event + 1) + event->depth;
	return libc_find_caller(&image->runtime.libc, event->user, native_stack);
}

static bool add_mapping(struct image *image, const struct event *event, struct tally *tally)
{
	struct mapping_stacks *stacks =
		&image_thread(image, event->tid)->mappings[MAPPING_SLOT(event->kind)];
	if (!(event->flags & FLAG_SAME_STACKS) || !stacks->tally)
		*stacks = (struct mapping_stacks){ tally, find_caller(image, event) };
	tally = stacks->tally;
	struct libc_caller caller = stacks->caller;
	bool for_python = span_has(image->runtime.module.code, caller.address);
	bool for_malloc = caller.frames > 1;
	uint64_t size = event->memory.size;
	uint64_t growth = size;
	enum source source = MAPPING;

	if (event->kind == EVENT_HEAP_GROWTH) {
		/* Other allocators commit far ahead of their use: their touches are counted
		 * instead. */
		if (event->flags & FLAG_RESERVATION && !for_malloc)
			return true;
		source = HEAP_GROWTH;
		heap_audit_grow(image->heap_audit, span_of(event->memory.address, size),
				run_time_ns(image));
	} else if (event->kind == EVENT_REMAP) {
		uint64_t old_size = event->memory.old_size;
		if (!ledger_release(image->ledger, pages_of(event->memory.old_address, old_size)) &&
		    !for_malloc)
			return true; /* it may well be a file's */
		growth = size > old_size ? size - old_size : 0;
	} else if (for_python && !for_malloc) {
		if (size == FRAME_CHUNK_BYTES)
			return true;
		/* An arena of small objects goes to the line that happened to fill the last one. */
		if (size == (image->runtime.interpreter->version->minor < 10 ? 256 << 10 : 1 << 20))
			source = PAGES;
	}
	struct claim claim = new_claim(image, tally, source);
	add_volume(claim, growth, for_python);
	return ledger_claim(image->ledger, span_of(event->memory.address, size), claim);
}

bool memory_acquire(struct image *image, const struct event *event, struct tally *tally)
{
	tally->figures.of[RESIDENT_MB] += (double)event->memory.resident_growth / BYTES_PER_MB;
	if (event->kind == EVENT_ALLOC)
		return add_block(image, event, tally);
	if (event->kind == EVENT_TOUCH)
		add_touch(image, event, tally);
	else if (event->flags & FLAG_IN_ALLOCATOR) /* only heap growth is sent from there */
		heap_audit_grow(image->heap_audit,
				span_of(event->memory.address, event->memory.size),
				run_time_ns(image));
	else
		return add_mapping(image, event, tally);
	return true;
}
