/*
 * Cuts the resident pages into blocks, which are numbered in order of address. A block ends where
 * the next starts. It takes one bit for every 16 bytes, and a byte a block.
 */
#ifndef SCALENE_HEAP_BLOCKS_H
#define SCALENE_HEAP_BLOCKS_H

#include "heap/budget.h"
#include "heap/pages.h"

#define BLOCK_ALIGNMENT UINT64_C(16)
#define BLOCK_NUMBER_BITS 28
#define NO_BLOCK UINT32_MAX

enum block_kind {
	BLOCK_USED,
	/* Neighbours of one of these kinds are one block. */
	BLOCK_FREE_IN_PYTHON,
	BLOCK_FREE_IN_C,
	BLOCK_OVERHEAD,
	BLOCK_STATIC, /* and stacks */
	BLOCK_UNKNOWN,
	BLOCK_KINDS,
};

struct block {
	uint32_t number;
	enum block_kind kind;
	struct span span;        /* it may have pages that are not in RAM */
	uint64_t resident_bytes; /* whatever their shares */
	uint64_t next_position;
};

struct blocks;

/* The pages must be complete. Both arguments must outlast the result. */
struct blocks *blocks_create(struct pages *pages, struct budget *budget);
void blocks_destroy(struct blocks *blocks);

/* Starts a block, in place of any that starts there. One before the last is ignored. */
void blocks_start(struct blocks *blocks, uint64_t address, enum block_kind kind);
/* Call this between starting blocks and finding them. */
void blocks_finish(struct blocks *blocks);

uint32_t blocks_count(const struct blocks *blocks);
enum block_kind blocks_kind(const struct blocks *blocks, uint32_t number);
/* Moves to the next block, or from a zeroed one to the first. Returns false at the end. */
bool blocks_next(const struct blocks *blocks, struct block *block);
struct block blocks_at(const struct blocks *blocks, uint32_t number);

/* The block with this address in it, or NO_BLOCK. */
uint32_t blocks_around(const struct blocks *blocks, uint64_t address);
/* The same for a used block that starts at most `slack` bytes before. It says how many. */
uint32_t blocks_used_at(const struct blocks *blocks, uint64_t address, uint64_t slack,
			uint64_t *offset);
/* The whole of a block that was found that way. */
struct block blocks_starting_at(const struct blocks *blocks, uint32_t number, uint64_t address);

#endif
