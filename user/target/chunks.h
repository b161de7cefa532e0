/* Finds the chunk of glibc's heap around an address, in a process that keeps running. */
#ifndef SCALENE_TARGET_CHUNKS_H
#define SCALENE_TARGET_CHUNKS_H

#include "target/proc.h"

#define MAX_FOUND_CHUNK_BYTES (512 << 10)

struct found_chunk {
	uint64_t bytes; /* 0 if none was found */
	bool is_free;
};

struct found_chunk chunk_around(int memory_fd, uint64_t address);

/* Blocks are checked in the order of their addresses, so one read serves many. Starts zeroed. */
struct heap_page {
	int memory_fd;
	uint64_t address;
	uint64_t words[512];
};
/* Whether a block is there, with a chunk of that size, and has not been freed. */
bool chunk_is_in_use(struct heap_page *page, uint64_t block, uint64_t chunk_bytes);

#endif
