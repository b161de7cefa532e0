#include "heap/blocks.h"

/* A position counts steps of BLOCK_ALIGNMENT through the resident pages, laid end to end. */
#define PAGE_POSITIONS (PAGE_BYTES / BLOCK_ALIGNMENT)
#define MAX_BLOCKS ((1U << BLOCK_NUMBER_BITS) - 1)

struct blocks {
	struct pages *pages;
	struct budget *budget;
	uint64_t end;            /* of the positions */
	uint64_t last;           /* the position of the last block */
	uint64_t *starts;        /* a bit for each position */
	uint32_t *starts_before; /* each word of those */
	GByteArray *kinds;
};

struct blocks *blocks_create(struct pages *pages, struct budget *budget)
{
	struct blocks *blocks = g_new0(struct blocks, 1);
	blocks->pages = pages;
	blocks->budget = budget;
	blocks->end = pages_count(pages) * PAGE_POSITIONS;
	blocks->starts = g_new0(uint64_t, blocks->end / 64 + 1);
	blocks->starts_before = g_new0(uint32_t, blocks->end / 64 + 1);
	blocks->kinds = g_byte_array_new();
	blocks_start(blocks, 0, BLOCK_UNKNOWN);
	return blocks;
}

void blocks_destroy(struct blocks *blocks)
{
	g_free(blocks->starts);
	g_free(blocks->starts_before);
	g_byte_array_unref(blocks->kinds);
	g_free(blocks);
}

static uint64_t position_in(uint32_t page, uint64_t address)
{
	return page * PAGE_POSITIONS + address % PAGE_BYTES / BLOCK_ALIGNMENT;
}

static uint64_t address_of(const struct blocks *blocks, uint64_t position)
{
	return pages_at(blocks->pages, (uint32_t)(position / PAGE_POSITIONS))->address +
	       position % PAGE_POSITIONS * BLOCK_ALIGNMENT;
}

void blocks_start(struct blocks *blocks, uint64_t address, enum block_kind kind)
{
	GByteArray *kinds = blocks->kinds;
	uint32_t page = pages_from(blocks->pages, address);
	if (page == pages_count(blocks->pages))
		return;
	uint64_t position = position_in(page, MAX(address, pages_at(blocks->pages, page)->address));
	uint8_t byte = (uint8_t)kind;
	if (kinds->len && position == blocks->last)
		kinds->data[kinds->len - 1] = byte;
	if (kinds->len && (position <= blocks->last ||
			   (kind != BLOCK_USED && kinds->data[kinds->len - 1] == byte)))
		return;
	if (kinds->len == MAX_BLOCKS) {
		budget_exhaust(blocks->budget, TOO_MANY_BLOCKS);
		return;
	}
	blocks->starts[position / 64] |= UINT64_C(1) << position % 64;
	blocks->last = position;
	g_byte_array_append(kinds, &byte, 1);
}

void blocks_finish(struct blocks *blocks)
{
	for (uint64_t i = 0; i < blocks->end / 64; i++)
		blocks->starts_before[i + 1] = blocks->starts_before[i] +
					       (uint32_t)__builtin_popcountll(blocks->starts[i]);
}

uint32_t blocks_count(const struct blocks *blocks)
{
	return blocks->kinds->len;
}

enum block_kind blocks_kind(const struct blocks *blocks, uint32_t number)
{
	return blocks->kinds->data[number];
}

static struct block describe(const struct blocks *blocks, uint32_t number, uint64_t position)
{
	uint64_t word = position / 64;
	uint64_t later = blocks->starts[word] & ~UINT64_C(1) << position % 64;
	while (!later && word < blocks->end / 64)
		later = blocks->starts[++word];
	uint64_t next = later ? word * 64 + (uint64_t)__builtin_ctzll(later) : blocks->end;
	return (struct block){
		number,
		blocks_kind(blocks, number),
		{ address_of(blocks, position),
		  next < blocks->end ? address_of(blocks, next)
				     : address_of(blocks, next - 1) + BLOCK_ALIGNMENT },
		(next - position) * BLOCK_ALIGNMENT,
		next,
	};
}

bool blocks_next(const struct blocks *blocks, struct block *block)
{
	if (block->next_position == blocks->end)
		return false;
	*block = describe(blocks, block->next_position ? block->number + 1 : 0,
			  block->next_position);
	return true;
}

struct block blocks_at(const struct blocks *blocks, uint32_t number)
{
	uint64_t word = 0;
	for (uint64_t after = blocks->end / 64; word + 1 < after;) {
		uint64_t middle = word + (after - word) / 2;
		if (blocks->starts_before[middle] <= number)
			word = middle;
		else
			after = middle;
	}
	uint64_t bits = blocks->starts[word];
	for (uint32_t i = blocks->starts_before[word]; i < number; i++)
		bits &= bits - 1;
	return describe(blocks, number, word * 64 + (uint64_t)__builtin_ctzll(bits));
}

static uint64_t starts_up_to(const struct blocks *blocks, uint64_t position)
{
	return blocks->starts[position / 64] & UINT64_MAX >> (63 - position % 64);
}

static uint32_t number_at(const struct blocks *blocks, uint64_t position)
{
	return blocks->starts_before[position / 64] +
	       (uint32_t)__builtin_popcountll(starts_up_to(blocks, position)) - 1;
}

uint32_t blocks_around(const struct blocks *blocks, uint64_t address)
{
	uint32_t page = pages_find(blocks->pages, address);
	return page == NO_PAGE ? NO_BLOCK : number_at(blocks, position_in(page, address));
}

uint32_t blocks_used_at(const struct blocks *blocks, uint64_t address, uint64_t slack,
			uint64_t *offset)
{
	uint32_t page = pages_find(blocks->pages, address);
	if (page == NO_PAGE)
		return NO_BLOCK;
	uint64_t position = position_in(page, address);
	uint64_t word = position / 64;
	uint64_t earlier = starts_up_to(blocks, position);
	/* The first position starts a block, so this ends. */
	while (!earlier && (position - word * 64) * BLOCK_ALIGNMENT < slack)
		earlier = blocks->starts[--word];
	if (!earlier)
		return NO_BLOCK;
	uint64_t start = word * 64 + 63 - (uint64_t)__builtin_clzll(earlier);
	*offset = address - address_of(blocks, start);
	uint32_t number = number_at(blocks, start);
	return *offset <= slack && blocks_kind(blocks, number) == BLOCK_USED ? number : NO_BLOCK;
}

struct block blocks_starting_at(const struct blocks *blocks, uint32_t number, uint64_t address)
{
	return describe(blocks, number, position_in(pages_find(blocks->pages, address), address));
}
