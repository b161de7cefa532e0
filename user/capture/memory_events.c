#include "capture/memory_events.h"

#include <unistd.h>

#define CHUNK_FLAGS 7ULL
#define CHUNK_IS_MAPPED 2ULL

/* From 3.11 the frame stack is mapped in pieces of this size. Like a thread's stack, it is not
 * counted. */
#define FRAME_CHUNK_BYTES (16 << 10)

enum certainty {
	MEASURED,
	ESTIMATED
};

static struct span span_of(uint64_t address, uint64_t size)
{
	return (struct span){ address, size > UINT64_MAX - address ? UINT64_MAX : address + size };
}

static struct span pages_of(uint64_t address, uint64_t size)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	return span_of(address, (size + page_mask) & ~page_mask);
}

static void add_volume(struct tally *tally, uint64_t bytes, bool for_python,
		       enum certainty certainty)
{
	double mb = (double)bytes / BYTES_PER_MB;
	double *of = tally->figures.of;
	of[MALLOC_MB] += mb;
	of[PYTHON_MALLOC_MB] += for_python ? mb : 0;
	of[ESTIMATED_MALLOC_MB] += certainty == ESTIMATED ? mb : 0;
	of[MALLOCS] += 1;
}

/* Returns the block's size, as far as it is known. */
static uint64_t release_block(struct image *image, uint64_t pointer, uint64_t chunk_header)
{
	struct span block = ledger_find(image->ledger, pointer);
	uint64_t chunk_bytes = chunk_header & ~CHUNK_FLAGS;
	if (!chunk_bytes)
		return block.start == pointer ? ledger_release(image->ledger, block) : 0;

	/* By the whole chunk, since a block from when the probes were off is part of a larger
	 * range. */
	uint64_t header_bytes = chunk_header & CHUNK_IS_MAPPED ? 16 : 8;
	struct span chunk = span_of(pointer - header_bytes, chunk_bytes);
	ledger_release(image->ledger, chunk);
	return (block.start == pointer ? MIN(block.end, chunk.end) : chunk.end) - pointer;
}

void memory_release(struct image *image, const struct event *event)
{
	if (event->kind == EVENT_UNMAP) {
		ledger_release(image->ledger, pages_of(event->memory.address, event->memory.size));
		return;
	}
	uint64_t bytes = release_block(image, event->memory.address, event->memory.size);
	if (event->flags & FLAG_REALLOC)
		image_thread(image, event->tid)->resized_bytes = bytes;
}

static bool add_block(struct image *image, const struct event *event, struct tally *tally)
{
	uint64_t size = event->memory.size;
	uint64_t old_size =
		event->flags & FLAG_REALLOC ? image_thread(image, event->tid)->resized_bytes : 0;
	if (!event->memory.address) /* a realloc that failed leaves the old block */
		return ledger_claim(image->ledger, span_of(event->memory.old_address, old_size),
				    tally);
	add_volume(tally, size > old_size ? size - old_size : 0,
		   span_has(image->runtime.module.code, event->memory.user.ip), MEASURED);
	return ledger_claim(image->ledger, span_of(event->memory.address, size), tally);
}

/* Reserved memory has no calls to watch, so the first touch stands for the allocation. */
static void add_touch(struct image *image, const struct event *event, struct tally *tally)
{
	uint64_t address = event->memory.address;
	if (!(event->flags & FLAG_RESERVATION) || ledger_find(image->ledger, address).end)
		return;
	struct span granule = span_of(address & ~(event->memory.size - 1), event->memory.size);
	add_volume(tally, ledger_claim_unowned(image->ledger, granule, tally),
		   !runtime_is_foreign(&image->runtime, event->memory.user.ip), ESTIMATED);
}

static struct libc_caller find_caller(const struct image *image, const struct event *event)
{
	if (!(event->flags & FLAG_NATIVE_STACK))
		return (struct libc_caller){ 0 };
	const __u64 *native_stack = (const __u64 *)(event + 1) + event->depth;
	return libc_find_caller(&image->runtime.libc, event->memory.user, native_stack);
}

static bool add_mapping(struct image *image, const struct event *event, struct tally *tally)
{
	struct libc_caller caller = find_caller(image, event);
	bool for_python = span_has(image->runtime.module.code, caller.address);
	bool for_malloc = caller.frames > 1;
	uint64_t size = event->memory.size;
	uint64_t growth = size;
	enum certainty certainty = MEASURED;

	if (event->kind == EVENT_HEAP_GROWTH) {
		/* Other allocators commit far ahead of their use: their touches are counted
		 * instead. */
		if (event->flags & FLAG_RESERVATION && !for_malloc)
			return true;
		certainty = ESTIMATED;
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
			certainty = ESTIMATED;
	}
	add_volume(tally, growth, for_python, certainty);
	return ledger_claim(image->ledger, span_of(event->memory.address, size), tally);
}

bool memory_acquire(struct image *image, const struct event *event, struct tally *tally)
{
	tally->figures.of[RESIDENT_MB] += (double)event->memory.resident_growth / BYTES_PER_MB;
	if (event->kind == EVENT_ALLOC)
		return add_block(image, event, tally);
	if (event->kind != EVENT_TOUCH)
		return add_mapping(image, event, tally);
	add_touch(image, event, tally);
	return true;
}
