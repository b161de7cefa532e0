#include "heap/allocators/glibc.h"

#include "target/elf/libc.h"

/* A chunk starts with the size of the one before, if that is free, and then its own. */
#define HEADER_BYTES UINT64_C(16)
#define MIN_CHUNK_BYTES 32
#define MAX_CACHED_CHUNK_BYTES 1040
/* The heaps of threads' arenas are aligned to this, and no larger. */
#define ARENA_HEAP_BYTES (UINT64_C(64) << 20)
/* Data seldom passes for so many chunks in a row. */
#define CHUNKS_TO_TRUST 6

struct chunk {
	uint64_t size;
	bool is_free, is_top;
};

static bool read_chunk(struct pages *pages, uint64_t address, uint64_t end, struct chunk *chunk)
{
	uint64_t word = pages_word(pages, address + 8);
	uint64_t size = word & ~CHUNK_FLAGS;
	if (word & CHUNK_IS_MAPPED || size < MIN_CHUNK_BYTES || size % BLOCK_ALIGNMENT ||
	    size > end - address)
		return false;
	/* A full heap ends with a header or two that fence it off. */
	*chunk = (struct chunk){ size, true, end - address - size <= MIN_CHUNK_BYTES };
	uint64_t next[2];
	if (end - address == size)
		return true;
	if (!pages_read(pages, address + size, next, sizeof(next)))
		return false;
	chunk->is_free = !(next[1] & CHUNK_FOLLOWS_ONE_IN_USE);
	return !chunk->is_free || next[0] == size;
}

static bool starts_chain(struct pages *pages, uint64_t address, uint64_t end)
{
	struct chunk chunk = { 0 };
	for (int i = 0; i < CHUNKS_TO_TRUST && !chunk.is_top; i++, address += chunk.size)
		if (!read_chunk(pages, address, end, &chunk))
			return false;
	return true;
}

/* Returns `before` if there is none. */
static uint64_t find_chain(const struct survey *survey, uint64_t address, uint64_t before,
			   uint64_t end)
{
	struct pages *pages = survey->pages;
	for (; address < before && budget_holds(survey->budget); address += BLOCK_ALIGNMENT) {
		uint32_t page = pages_from(pages, address);
		if (page == pages_count(pages))
			break;
		address = MAX(address, pages_at(pages, page)->address);
		if (address < before && starts_chain(pages, address, end))
			return address;
	}
	return before;
}

static uint64_t size_at(struct pages *pages, uint64_t chunk)
{
	return pages_word(pages, chunk + 8) & ~CHUNK_FLAGS;
}

/*
 * A chunk in a thread's cache or a fast bin looks used to its neighbours. But from glibc 2.32 its
 * link to the next is mixed with its own address, and data does not make such a list.
 */
static bool is_cached(struct pages *pages, uint64_t data, uint64_t size)
{
	if (size > MAX_CACHED_CHUNK_BYTES)
		return false;
	for (int i = 0; i < CHUNKS_TO_TRUST; i++) {
		uint64_t next = pages_word(pages, data) ^ data >> 12;
		if (!next)
			return true;
		/* A cache links the data of its chunks, and a fast bin their headers. */
		data = size_at(pages, next - HEADER_BYTES) == size ? next : next + HEADER_BYTES;
		if (next % BLOCK_ALIGNMENT || size_at(pages, data - HEADER_BYTES) != size)
			return false;
	}
	return true;
}

static void walk(const struct survey *survey, uint64_t address, uint64_t end)
{
	while (address < end && budget_holds(survey->budget)) {
		struct chunk chunk;
		uint64_t data = address + HEADER_BYTES;
		if (!read_chunk(survey->pages, address, end, &chunk)) {
			/* It was split or joined while we read. */
			blocks_start(survey->blocks, data, BLOCK_UNKNOWN);
			address = find_chain(survey, data, end, end);
			continue;
		}
		bool is_free = chunk.is_free || is_cached(survey->pages, data, chunk.size);
		blocks_start(survey->blocks, data, is_free ? BLOCK_FREE_IN_C : BLOCK_USED);
		if (chunk.is_top)
			return;
		address += chunk.size;
	}
}

/* Returns the span that its chunks may be in, which is empty if it is no heap. */
static struct span find_heap(struct pages *pages, const struct region *region, uint64_t address)
{
	if (region->area == AREA_BREAK && address == region->span.start)
		return region->span;
	struct {
		uint64_t arena, previous, size, writable_size;
	} heap;
	if (address % ARENA_HEAP_BYTES || !pages_read(pages, address, &heap, sizeof(heap)) ||
	    !heap.arena || heap.arena % ARENA_HEAP_BYTES >= PAGE_BYTES ||
	    heap.previous % ARENA_HEAP_BYTES || !heap.size || heap.size % PAGE_BYTES ||
	    heap.size > heap.writable_size || heap.writable_size > ARENA_HEAP_BYTES)
		return (struct span){ 0 };
	return (struct span){ address + sizeof(heap), address + heap.size };
}

uint64_t glibc_read_heap(const struct survey *survey, const struct region *region, uint64_t address)
{
	struct span heap = find_heap(survey->pages, region, address);
	if (!heap.end)
		return 0;
	/* An arena's own state may come first. Its size varies with the release. */
	uint64_t first = find_chain(survey, heap.start, address + PAGE_BYTES, heap.end);
	if (first == address + PAGE_BYTES)
		return 0;
	blocks_start(survey->blocks, address, BLOCK_OVERHEAD);
	walk(survey, first, heap.end);
	return heap.end;
}

uint64_t glibc_read_mapped_chunk(const struct survey *survey, const struct region *region,
				 uint64_t address)
{
	uint64_t word = pages_word(survey->pages, address + 8);
	uint64_t size = word - CHUNK_IS_MAPPED;
	if (pages_word(survey->pages, address) || !size || size % PAGE_BYTES ||
	    size > region->span.end - address)
		return 0;
	blocks_start(survey->blocks, address, BLOCK_OVERHEAD);
	blocks_start(survey->blocks, address + HEADER_BYTES, BLOCK_USED);
	return address + size;
}
