#include "target/chunks.h"

#include "target/elf/libc.h"

#define PIECE_BYTES 4096
#define ALIGNMENT 16
#define MIN_CHUNK_BYTES 32
#define MAX_CHUNK_BYTES (UINT64_C(64) << 20)
/* Data seldom passes for so many chunks in a row. */
#define CHUNKS_TO_TRUST 6
/* The target could fill its heap with false headers. */
#define MAX_CANDIDATES 32

/* The first word is the size of the chunk before, if that is free. */
struct header {
	uint64_t previous_bytes, word;
};

/* Returns 0 if it is no header. */
static uint64_t size_in(struct header header)
{
	uint64_t bytes = header.word & ~CHUNK_FLAGS;
	return header.word & CHUNK_IS_MAPPED || bytes % ALIGNMENT || bytes < MIN_CHUNK_BYTES ||
			       bytes > MAX_CHUNK_BYTES
		       ? 0
		       : bytes;
}

static struct found_chunk check_chain(int memory_fd, uint64_t address, uint64_t bytes)
{
	struct found_chunk first = { .bytes = bytes };
	for (int i = 0; i < CHUNKS_TO_TRUST; i++) {
		struct header next;
		address += bytes;
		/* The last chunk is free, and runs up to the end of the heap. */
		if (!memory_read(memory_fd, address, &next, sizeof(next)))
			return address % PIECE_BYTES
				       ? (struct found_chunk){ 0 }
				       : (struct found_chunk){ first.bytes,
							       first.is_free || i == 0 };
		bool is_free = !(next.word & CHUNK_FOLLOWS_ONE_IN_USE);
		if (!size_in(next) || (is_free && next.previous_bytes != bytes))
			return (struct found_chunk){ 0 };
		first.is_free |= is_free && i == 0;
		bytes = size_in(next);
	}
	return first;
}

struct found_chunk chunk_around(int memory_fd, uint64_t address)
{
	struct header headers[PIECE_BYTES / ALIGNMENT];
	unsigned candidates = 0;
	for (uint64_t piece = address - address % PIECE_BYTES;
	     address - piece < MAX_FOUND_CHUNK_BYTES &&
	     memory_read(memory_fd, piece, headers, sizeof(headers));
	     piece -= PIECE_BYTES) {
		for (size_t i = G_N_ELEMENTS(headers); i-- > 0;) {
			uint64_t start = piece + i * ALIGNMENT;
			if (address - start >= size_in(headers[i]))
				continue;
			struct found_chunk chunk =
				check_chain(memory_fd, start, size_in(headers[i]));
			if (chunk.bytes || ++candidates == MAX_CANDIDATES)
				return chunk;
		}
	}
	return (struct found_chunk){ 0 };
}

/* Returns 0 if it cannot be read. */
static uint64_t heap_word(struct heap_page *page, uint64_t address)
{
	uint64_t offset = address % sizeof(page->words);
	if (page->address != address - offset) {
		page->address = address - offset;
		if (!memory_read(page->memory_fd, page->address, page->words, sizeof(page->words)))
			memset(page->words, 0, sizeof(page->words));
	}
	return page->words[offset / sizeof(*page->words)];
}

/* glibc marks a chunk as in use in the header of the one after it. */
bool chunk_is_in_use(struct heap_page *page, uint64_t block, uint64_t chunk_bytes)
{
	uint64_t address = block - sizeof(uint64_t);
	return (heap_word(page, address) & ~CHUNK_FLAGS) == chunk_bytes &&
	       heap_word(page, address + chunk_bytes) & CHUNK_FOLLOWS_ONE_IN_USE;
}
